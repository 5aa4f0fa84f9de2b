package stream

import "context"

// followSize is what one event can carry, with room for the escapes of ordinary text.
const followSize = 56 << 10

// Pair is a command's stdout and stderr.
type Pair [2]*Log

// Follower forwards the current and future content of two logs. Each log's chunks come in order.
type Follower struct {
	Logs    Pair
	Offsets [2]int64
	// Text prevents a chunk from ending inside a UTF-8 character.
	Text bool
	// Held says that the follower owns the logs' holds (see Log.Hold), so it misses no bytes.
	Held bool
	// Emit receives a chunk of log 0 or 1, and must not keep it. If bytes were missed, from is below the
	// chunk's offset, and the chunk may be empty.
	Emit func(stream int, from int64, chunk Chunk) error
	// Events are functions to run between chunks. Each runs after the output that was logged before it arrived.
	Events <-chan func() error
}

// Run returns when both logs are closed and fully forwarded, or at the first error.
func (f *Follower) Run(ctx context.Context) error {
	for {
		changed := [2]<-chan struct{}{f.Logs[0].Changed(), f.Logs[1].Changed()}
		if err := f.catchUp(ctx); err != nil || changed[0] == nil && changed[1] == nil {
			return err
		}
		select {
		case <-changed[0]:
		case <-changed[1]:
		case event := <-f.Events:
			if err := f.catchUp(ctx); err != nil {
				return err
			}
			if err := event(); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// catchUp alternates between the logs, so that a flood on one does not hold up the other.
func (f *Follower) catchUp(ctx context.Context) error {
	buffer := buffers.Get().(*[readSize]byte)
	defer buffers.Put(buffer)
	ends := [2]int64{f.Logs[0].End(), f.Logs[1].End()}
	for moved := true; moved; {
		moved = false
		for i, log := range f.Logs {
			if f.Offsets[i] >= ends[i] {
				continue
			}
			read := log.Read
			if f.Text {
				read = log.ReadText
			}
			chunk := read(buffer[:], f.Offsets[i], followSize)
			if chunk.Next() == f.Offsets[i] {
				continue
			}
			if err := f.Emit(i, f.Offsets[i], chunk); err != nil {
				return err
			}
			f.Offsets[i] = chunk.Next()
			moved = true
			if f.Held {
				log.Hold(chunk.Next())
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}
