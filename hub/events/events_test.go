package events

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"testing"

	"sandhub/session/wire"
)

func TestSegmentsGiveABlobWholeOrNotAtAll(t *testing.T) {
	const limit = 4096
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		log := &segments{dir: t.TempDir(), limit: limit}
		blobs := map[int64][]byte{}
		for step := range 200 {
			blob := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(limit/4))
			offset, err := log.add(blob)
			if err != nil || log.write() != nil || blobs[*offset] != nil || !bytes.Equal(log.read(offset), blob) {
				t.Fatalf("seed %d, step %d: the newest blob is not at an offset of its own: %v", seed, step, err)
			}
			blobs[*offset] = blob
			if random.IntN(10) == 0 { // a crash cuts the last file
				last := log.files[len(log.files)-1]
				if err := os.Truncate(log.path(last), random.Int64N(last.size)); err != nil {
					t.Fatal(err)
				}
				log = &segments{dir: log.dir, limit: limit}
			}
			kept := 0
			for offset, want := range blobs {
				got := log.read(&offset)
				kept += len(got)
				if got != nil && !bytes.Equal(got, want) || kept > limit {
					t.Fatalf("seed %d, step %d: a blob is wrong, or %d bytes are kept", seed, step, kept)
				}
			}
		}
	}
}

func TestAStoredReplayAccountsForEachByteOnce(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		replay := &Replay{}
		written := map[string]int64{}
		for range 100 {
			name := []string{"stdout", "stderr"}[random.IntN(2)]
			data := bytes.Repeat([]byte(name[3:4]), 1+random.IntN(500))
			next := written[name] + int64(len(data))
			if _, err := replay.Add(t.Context(), wire.Output{Stream: name, Offset: written[name], Next: next, Data: data}); err != nil {
				t.Fatal(err)
			}
			written[name] = next
		}
		stored := &Replay{ended: true}
		_, stored.recent = decodeOutcome(encodeOutcome(Outcome{}, replay, 100+random.IntN(60_000)))
		last := 0
		read := map[string]int64{}
		err := stored.Follow(t.Context(), CursorAt(0), func(_ context.Context, event wire.Event, seq int) error {
			span, isGap := event.(wire.Gap)
			if output, _ := event.(wire.Output); !isGap {
				span = wire.Gap{Stream: output.Stream, From: output.Offset, To: output.Offset + int64(bytes.Count(output.Data, []byte(output.Stream[3:4])))}
			}
			if seq <= last || span.From != read[span.Stream] {
				t.Fatalf("seed %d: the event %d is %+v, after %d and %v", seed, seq, span, last, read)
			}
			last = seq
			read[span.Stream] = span.To
			return nil
		})
		if err != nil || read["stdout"] != written["stdout"] || read["stderr"] != written["stderr"] {
			t.Fatalf("seed %d: read %v of %v: %v", seed, read, written, err)
		}
	}
}
