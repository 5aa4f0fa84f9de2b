package process

import (
	"bytes"
	"context"
	"slices"
	"time"

	"sandhub/hub/pattern"
	"sandhub/hub/stream"
)

const (
	// matchSpan is the longest match that is sure to be found across two writes.
	matchSpan = 16 << 10
	// afterMatch is how much output, from the start of a match, counts as waited for.
	afterMatch = 2 << 10
	portPoll   = 20 * time.Millisecond
)

// errFound ends a search.
type errFound struct{}

func (errFound) Error() string { return "found" }

// AwaitPattern waits until one of the streams matches after its offset, or the process ends. until holds the offsets up to which it has searched.
func (p *Process) AwaitPattern(ctx context.Context, wanted *pattern.Regexp, since [2]int64) (found bool, until [2]int64, err error) {
	until = since
	var windows [2][]byte
	follower := stream.Follower{Logs: p.Logs, Offsets: since, Text: true, Emit: func(i int, from int64, chunk stream.Chunk) error {
		window := windows[i]
		if from < chunk.Offset {
			window = window[:0]
		}
		window = append(window, chunk.Data...)
		until[i] = chunk.Next()
		if wanted.Match(ctx, window) || matchesOnScreen(ctx, wanted, window) {
			if at := wanted.Index(ctx, window); at >= 0 { // the output that follows must not push the match out of the answer
				until[i] = min(until[i], until[i]-int64(len(window)-at)+afterMatch)
			}
			return errFound{}
		}
		if excess := len(window) - matchSpan; excess > 0 { // start at a line, so that ^ stays true
			window = append(window[:0], window[excess+bytes.IndexByte(window[excess:], '\n')+1:]...)
		}
		windows[i] = window
		return nil
	}}
	err = follower.Run(ctx)
	if err == (errFound{}) { //nolint:errorlint // Run returns it as it is
		return true, until, nil
	}
	return false, until, err
}

// matchesOnScreen tries output as a person sees it, without colours and carriage returns.
func matchesOnScreen(ctx context.Context, wanted *pattern.Regexp, output []byte) bool {
	return bytes.ContainsAny(output, "\r\x1b") && wanted.Match(ctx, stream.Clean(output))
}

// AwaitPort waits until a port is among those that listening returns, or the process ends. It makes no
// connection, since a server might take that for its only client.
func (p *Process) AwaitPort(ctx context.Context, port int, listening func() ([]int, error)) (found bool, err error) {
	for {
		ports, err := listening()
		if err != nil || slices.Contains(ports, port) {
			return err == nil, err
		}
		select {
		case <-time.After(portPoll):
		case <-p.done:
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}
