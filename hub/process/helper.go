package process

import (
	"context"
	"io"
	"syscall"

	"sandhub/hub/sandbox"
	"sandhub/hub/supervisor"
)

// RunHelper runs this program in a sandbox, with an argument that makes it a helper. It returns at most
// limit bytes of the output, and the exit code. A helper is not a job, so no client sees it. The end of ctx kills it.
func RunHelper(ctx context.Context, place Place, argument string, input []byte, limit int64) (output []byte, code int, err error) {
	if err := place.Instance.Acquire(); err != nil {
		return nil, 0, err
	}
	defer place.Instance.Release()
	stdin, err := sandbox.MemoryFile("input", input)
	if err != nil {
		return nil, 0, err
	}
	defer stdin.Close()
	stdout, commandEnd, err := place.Instance.OutputPipe()
	if err != nil {
		return nil, 0, err
	}
	defer stdout.Close()
	command := supervisor.Command{Argv: append(place.Instance.Program, argument), Limits: place.Rlimits}
	child, err := spawnUnlisted(ctx, place.Instance, command, stdin, commandEnd, commandEnd)
	commandEnd.Close()
	if err != nil {
		return nil, 0, err
	}
	stop := func() {
		stdout.Close()
		child.Signal(syscall.SIGKILL, supervisor.Self)
	}
	defer context.AfterFunc(ctx, stop)()
	output, _ = io.ReadAll(io.LimitReader(stdout, limit)) // it fails only after a stop
	if int64(len(output)) == limit {
		stop()
	}
	ending, err := child.Wait()
	if ctx.Err() != nil {
		return nil, 0, context.Cause(ctx)
	}
	return output, ending.ExitCode, err
}
