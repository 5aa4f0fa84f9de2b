package tool

import (
	"cmp"
	"context"
	"encoding/base64"

	"sandhub/hub/process"
	"sandhub/hub/stream"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	// answerRoom is how much of a message the two streams may fill, as JSON.
	answerRoom = wire.MaxMessage - 1<<20
	quietLines = 20
)

// outputFormat is how one call wants its output.
type outputFormat struct {
	wire.OutputOptions
	budget int
	// from holds the offsets before which the streams have been cleared.
	from [2]int64
}

func newFormat(c *call.Call, options wire.OutputOptions) outputFormat {
	options.Stream = options.Stream && c.Sink != nil // without events, the output goes into the result
	return outputFormat{OutputOptions: options, budget: min(cmp.Or(options.MaxBytes, stream.MaxUncut), stream.MaxKept)}
}

func (f outputFormat) capture() process.Capture {
	return process.Capture{Head: f.budget, Lossless: f.Stream}
}

// keepOutput gives the record of a call that has failed what its job or its cell has printed so far.
func (f outputFormat) keepOutput(c *call.Call, p *process.Process, failure error) {
	if failure != nil {
		c.KeepOutput(f.printed(p, false, answerRoom))
	}
}

// printed returns the output of a job or a cell, in at most room bytes of JSON.
func (f outputFormat) printed(p *process.Process, success bool, room int) (printed wire.Printed) {
	limits := stream.Limits{Bytes: f.budget, ByLines: f.Quiet || f.Head != nil || f.Tail != nil, Head: valueOr(f.Head, 0), Tail: valueOr(f.Tail, 0)}
	if f.Quiet && success {
		limits.Head = 0
		limits.Tail = 0
	} else if f.Quiet {
		limits.Tail = valueOr(f.Tail, quietLines)
	}
	for ; ; limits.Bytes /= 2 {
		var texts [2][]byte
		printed = wire.Printed{}
		for i, log := range p.Logs {
			limits.From = f.from[i]
			excerpt := f.excerpt(log, limits)
			if !f.Quiet || !success {
				texts[i] = encode(f.Form, excerpt.Bytes())
			}
			if excerpt.Cut() {
				if printed.Cut == nil {
					printed = wire.Printed{Truncated: true, ID: p.ID, Cut: map[string]wire.Span{}}
				}
				printed.Cut[wire.Streams[i]] = wire.Span{From: excerpt.From, To: excerpt.To}
			}
		}
		if fits(texts, room) {
			printed.Stdout = string(texts[0])
			printed.Stderr = string(texts[1])
			return printed
		}
	}
}

func (f outputFormat) excerpt(log *stream.Log, limits stream.Limits) stream.Excerpt {
	excerpt := log.Excerpt(limits)
	if !f.Clean {
		return excerpt
	}
	if excerpt.Cut() && !limits.ByLines { // a long run of progress lines may clean to little
		if whole := log.Read(nil, limits.From, stream.MaxKept); whole.Offset == limits.From {
			if cleaned := stream.Clean(whole.Data); len(cleaned) <= limits.Bytes {
				return stream.Excerpt{Head: cleaned}
			}
		}
	}
	excerpt.Head = stream.Clean(excerpt.Head)
	excerpt.Tail = stream.Clean(excerpt.Tail)
	return excerpt
}

func fits(texts [2][]byte, room int) bool {
	const worstEscape = 6
	return worstEscape*(len(texts[0])+len(texts[1])) <= room || wire.TextSize(texts[0])+wire.TextSize(texts[1]) <= room
}

func encode(form wire.Form, data []byte) []byte {
	if form.Encoding == "base64" {
		return base64.StdEncoding.AppendEncode(nil, data)
	}
	return data
}

// relay sends a process's output as events, until it ends.
func relay(ctx context.Context, c *call.Call, follower stream.Follower, form wire.Form) error {
	exact := form.Encoding == "base64"
	follower.Text = form.Clean || !exact && !c.Sink.Raw
	var cleaners [2]*stream.Cleaner
	unsent := follower.Offsets
	read := follower.Offsets
	send := func(i int, data []byte) error {
		if len(data) == 0 {
			return nil
		}
		output := wire.Output{Stream: wire.Streams[i], Offset: unsent[i], Next: read[i], Data: data, Base64: exact}
		unsent[i] = read[i]
		return c.Emit(ctx, output)
	}
	follower.Emit = func(i int, from int64, chunk stream.Chunk) error {
		if from < chunk.Offset {
			unsent[i] = chunk.Offset
			if err := c.Emit(ctx, wire.Gap{Stream: wire.Streams[i], From: from, To: chunk.Offset}); err != nil {
				return err
			}
		}
		read[i] = chunk.Next()
		if !form.Clean {
			return send(i, chunk.Data)
		}
		if cleaners[i] == nil {
			cleaners[i] = stream.NewCleaner()
		}
		cleaners[i].Feed(chunk.Data)
		return send(i, cleaners[i].Lines())
	}
	err := follower.Run(ctx)
	for i, cleaner := range cleaners {
		if cleaner != nil && err == nil {
			err = send(i, cleaner.Rest())
		}
	}
	return err
}

func valueOr[T any](pointer *T, fallback T) T {
	if pointer != nil {
		return *pointer
	}
	return fallback
}
