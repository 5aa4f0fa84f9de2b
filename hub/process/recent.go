package process

import (
	"context"
	"unicode/utf8"

	"sandhub/hub/stream"
	"sandhub/session/wire"
)

const (
	// maxRecent keeps two streams within a message, however they are escaped.
	maxRecent = 1 << 20
	// maxKeptCells bounds the results that wait for a process_wait. One can hold megabytes.
	maxKeptCells = 8
)

// Ends returns the offsets after the output so far.
func (p *Process) Ends() [2]int64 { return [2]int64{p.Logs[0].End(), p.Logs[1].End()} }

// Recent returns the last bytes, up to a limit, of each stream between two offsets.
func (p *Process) Recent(since, until [2]int64, limit int, clean bool) wire.Recent {
	var texts [2]string
	var next [2]int64
	var omitted int64
	for i, log := range p.Logs {
		from := max(since[i], until[i]-int64(min(limit, maxRecent)))
		chunk := stream.Chunk{Offset: from}
		if from < until[i] {
			chunk = log.ReadText(nil, from, int(until[i]-from))
		}
		for len(chunk.Data) > 0 && from > since[i] && !utf8.RuneStart(chunk.Data[0]) { // the cut has split a character
			chunk.Data = chunk.Data[1:]
			chunk.Offset++
		}
		omitted += chunk.Offset - since[i]
		next[i] = chunk.Next()
		texts[i] = string(chunk.Data)
		if clean {
			texts[i] = string(stream.Clean(chunk.Data))
		}
	}
	return wire.Recent{Stdout: texts[0], Stderr: texts[1], Next: next[0], NextErr: next[1], Omitted: omitted}
}

// Conclude must be called once by the cell's caller. Unless result is nil, it is kept for KeptResult.
func (c *Cell) Conclude(result *wire.Cell) {
	defer close(c.concluded)
	if result == nil {
		return
	}
	t := c.table
	t.mu.Lock()
	defer t.mu.Unlock()
	c.kept.Store(result)
	t.keptCells = append(t.keptCells, c.Process)
	if len(t.keptCells) > maxKeptCells {
		t.keptCells[0].kept.Store(nil)
		t.keptCells = t.keptCells[1:]
	}
}

// KeptResult returns the result of a cell that has ended, if its call answered before that. Otherwise it returns nil.
func (p *Process) KeptResult(ctx context.Context) *wire.Cell {
	if p.concluded != nil {
		select {
		case <-p.concluded:
		case <-ctx.Done():
		}
	}
	return p.kept.Load()
}
