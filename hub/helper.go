package hub

import (
	"context"
	"io"

	"sandhub/hub/sandbox"
	"sandhub/hub/supervisor"
)

// RunHelper runs this program in the sandbox, under the workspace's limits, with an argument that
// makes it a helper. It returns at most limit bytes of the output, and the exit code. A helper is
// no job, so no client sees it. The end of ctx kills it.
func (t *Tree) RunHelper(ctx context.Context, argument string, input []byte, limit int64) (output []byte, code int, err error) {
	s, err := t.held(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer s.tasks.Done()
	stdin, err := sandbox.MemoryFile("input", input)
	if err != nil {
		return nil, 0, err
	}
	defer stdin.Close()
	stdout, far, err := s.pipe(false)
	if err != nil {
		return nil, 0, err
	}
	defer stdout.Close()
	child, err := s.Spawn(supervisor.Command{Argv: []string{"/proc/self/exe", argument}, Limits: s.rlimits()}, stdin, far, far)
	far.Close()
	if err != nil {
		return nil, 0, s.explain(err)
	}
	stop := func() {
		stdout.Close()
		child.Signal(sigkill, supervisor.Self)
	}
	defer context.AfterFunc(ctx, stop)()
	output, _ = io.ReadAll(io.LimitReader(stdout, limit)) // it fails only after a stop
	if int64(len(output)) == limit {
		stop()
	}
	exit, err := child.Wait()
	if ctx.Err() != nil {
		return nil, 0, context.Cause(ctx)
	}
	return output, exit.Code, s.explain(err)
}
