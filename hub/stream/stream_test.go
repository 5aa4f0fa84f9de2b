package stream

import (
	"bytes"
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed=0 tries others
	goleak.VerifyTestMain(m)
}

var noise = func() []byte {
	data := make([]byte, 3*MaxKept)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func TestALogIsTheEndOfAllThatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := NewBudget(1 << 30)
		first := rapid.Int64Range(0, 1<<40).Draw(t, "first")
		log := budget.NewLog(first)
		size := 0
		for _, step := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 100, pageSize - 1, pageSize, MaxKept / 3, MaxKept}), 0, 12).Draw(t, "writes") {
			step = min(step, len(noise)-size)
			_, _ = log.Write(noise[size : size+step])
			size += step
			offset := rapid.IntRange(0, size).Draw(t, "offset")
			limit := rapid.IntRange(0, 3*pageSize).Draw(t, "limit")
			from := max(offset, size-MaxKept)
			if got := log.Read(nil, first+int64(offset), limit); got.Offset != first+int64(from) || !bytes.Equal(got.Data, noise[from:min(size, from+limit)]) {
				t.Fatalf("read %d bytes at %d, want those at %d", len(got.Data), got.Offset-first, from)
			}
			if budget.Used() > MaxKept+MaxUncut+pageSize {
				t.Fatalf("it holds %d bytes", budget.Used())
			}
		}
		if log.Free(); budget.Used() != 0 {
			t.Fatalf("%d bytes are still charged", budget.Used())
		}
	})
}

func TestASpentBudgetTakesEndedLogsFirst(t *testing.T) {
	budget := NewBudget(8 << 20)
	ended := budget.NewLog(0)
	_, _ = ended.Write(noise[:MaxUncut])
	ended.Retire()
	live := []*Log{budget.NewLog(0), budget.NewLog(0), budget.NewLog(0)}
	for _, log := range live {
		for page := range slices.Chunk(noise[:MaxKept], pageSize) {
			_, _ = log.Write(page)
		}
	}
	kept := func(log *Log) int { return len(log.Read(nil, 0, MaxKept).Data) }
	if kept(ended) != 0 || kept(live[0]) != MaxKept || kept(live[2]) < MaxUncut || budget.Used() > 8<<20+4*MaxUncut {
		t.Fatal(kept(ended), kept(live[0]), kept(live[2]), budget.Used())
	}
}

var prose = rapid.StringOfN(rapid.RuneFrom([]rune("ab\n\né日🙂")), 0, 60, -1)

func logOf(text string) *Log {
	log := NewBudget(1 << 30).NewLog(0)
	_, _ = log.Write([]byte(text))
	return log
}

func TestAnExcerptIsAHeadAndATail(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := prose.Draw(t, "text")
		limits := Limits{rapid.IntRange(1, 200).Draw(t, "bytes"), rapid.Bool().Draw(t, "by lines"), rapid.IntRange(0, 5).Draw(t, "head"), rapid.IntRange(0, 5).Draw(t, "tail"), 0}
		e := logOf(text).Excerpt(limits)
		head := text
		tail := text
		if lines := slices.Collect(strings.Lines(text)); limits.ByLines && limits.Head+limits.Tail < len(lines) {
			head = strings.Join(lines[:limits.Head], "")
			tail = strings.Join(lines[len(lines)-limits.Tail:], "")
		} else if len(text) <= limits.Bytes {
			tail = ""
		}
		kept := len(e.Head) + len(e.Tail)
		switch {
		case !strings.HasPrefix(head, string(e.Head)) || !strings.HasSuffix(tail, string(e.Tail)) || !utf8.Valid(e.Bytes()):
			t.Fatalf("%q is not cut from %q and %q", e.Bytes(), head, tail)
		case kept > limits.Bytes || kept+int(e.To-e.From) != len(text) || e.Cut() && int(e.From) != len(e.Head):
			t.Fatalf("%+v does not add up", e)
		case len(head)+len(tail) <= limits.Bytes && kept != len(head)+len(tail), kept < min(len(head)+len(tail), limits.Bytes)-2*utf8.UTFMax:
			t.Fatalf("%q keeps too little", e.Bytes())
		case !limits.ByLines && e.Cut() && len(e.Head) > limits.Bytes/5:
			t.Fatalf("the head of %q is above its share", e.Bytes())
		}
	})
}

func TestReadingTextSplitsNoCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := prose.Draw(t, "text")
		log := logOf("")
		seen := ""
		for rest := text; seen != text; {
			n := rapid.IntRange(min(1, len(rest)), min(5, len(rest))).Draw(t, "write")
			_, _ = log.Write([]byte(rest[:n]))
			rest = rest[n:]
			chunk := log.ReadText(nil, int64(len(seen)), rapid.IntRange(1, 9).Draw(t, "limit"))
			if seen += string(chunk.Data); !utf8.Valid(chunk.Data) || !strings.HasPrefix(text, seen) || rest == "" && seen != text && len(chunk.Data) == 0 {
				t.Fatalf("read %q of %q", seen, text)
			}
		}
	})
}

func TestAHeldFollowerMissesNothingEvenOnASpentBudget(t *testing.T) {
	budget := NewBudget(0)
	logs := Pair{budget.NewLog(0), budget.NewLog(0)}
	logs[0].Hold(0)
	logs[1].Close()
	in, out, _ := os.Pipe()
	go func() { _, _ = out.Write(noise); out.Close() }()
	go func() { NewPipe(in, logs[0], nil).Run(context.Background()); logs[0].Close() }()
	var seen []byte
	follower := Follower{Logs: logs, Held: true, Emit: func(_ int, _ int64, chunk Chunk) error {
		seen = append(seen, chunk.Data...)
		return nil
	}}
	if err := follower.Run(t.Context()); err != nil || !bytes.Equal(seen, noise) {
		t.Fatalf("got %d of %d bytes, %v", len(seen), len(noise), err)
	}
}

func TestCleanLeavesWhatATerminalWould(t *testing.T) {
	for raw, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\r\n": "red\n", "12345\rab": "ab345", "12345\r\x1b[Kab": "ab", "a\bb\tc": "b\tc", "x\xffy": "x\uFFFDy",
		"a 1%\nb 1%\n\x1b[2Aa 9%\n\x1b[2Kdone\n": "a 9%\ndone\n", "\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\": "link", "\x1b]0;日本✜\aok": "ok",
	} {
		if got := string(Clean([]byte(raw))); got != want {
			t.Errorf("%q gave %q, want %q", raw, got, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add([]byte("a\x1b[99999999999C\x1b[1Kb\x1b[5A\x1b[J\r\n"))
	f.Add(bytes.Repeat([]byte("\x1b[200Cx\n"), 20_000))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if text := Clean(raw); !utf8.Valid(text) || bytes.ContainsAny(text, "\x1b\r") || len(text) > freePadding+5*len(raw) {
			t.Fatalf("%q gave %q", raw, text)
		}
	})
}
