package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// interpreter is a kernel in a sandbox, with the pipes that its output comes through. Between
// cells they fill the logs of the next one.
type interpreter struct {
	*kernel.Kernel
	site  *site
	pipes [2]*stream.Pipe
	mark  uint64
	// users counts who needs the pipes' current logs: the interpreter until it closes, and a running cell.
	users   atomic.Int32
	closing sync.Once
	death   sync.Once // its announcement
}

// newInterpreter makes the pipes, and lets start make the kernel that writes to them. If it
// succeeds, the caller has a hold on the site.
func newInterpreter(s *site, start func(in *interpreter, stdout, stderr *os.File) (*kernel.Kernel, error)) (_ *interpreter, err error) {
	if err := s.hold(); err != nil {
		return nil, err
	}
	in := &interpreter{site: s}
	in.users.Store(1)
	var far [2]*os.File
	defer func() {
		closeAll(far[:]...)
		if err != nil {
			in.close()
			s.tasks.Done()
		}
	}()
	for i, log := range s.tree.workspace.hub.newLogs() {
		var near *os.File
		if near, far[i], err = s.pipe(false); err != nil {
			return nil, err
		}
		in.pipes[i] = s.pump(near, log, nil)
	}
	in.Kernel, err = start(in, far[0], far[1])
	if errors.Is(err, kernel.ErrNotReady) {
		var words []byte
		for _, pipe := range in.pipes {
			pipe.Drain()
			words = append(words, pipe.Log().Excerpt(stream.Limits{Bytes: 4 << 10}).Bytes()...)
		}
		err = fmt.Errorf("%w: %s", err, cmp.Or(string(bytes.TrimSpace(words)), "it printed nothing"))
	}
	if err != nil {
		return nil, s.explain(err)
	}
	s.setStderr(in.mark, stderr{pipe: in.pipes[1]})
	return in, nil
}

func (k *slot) launch(ctx context.Context) (*interpreter, error) {
	t := k.tree
	if !slices.Contains(kernel.BuiltIn, k.language) {
		languages, err := t.Languages(ctx)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(languages, k.language) {
			return nil, wire.Invalid.Errorf("no language %.100q; there are %s, and any Jupyter kernel that you install", k.language, strings.Join(languages, ", "))
		}
	}
	s, err := t.running(ctx)
	if err != nil {
		return nil, err
	}
	command := supervisor.Command{Argv: kernel.Command(s.View.Support, k.language), Env: t.workspace.environment(Command{}), NoInput: true, Limits: s.rlimits()}
	return newInterpreter(s, func(in *interpreter, stdout, stderr *os.File) (*kernel.Kernel, error) {
		return kernel.Start(ctx, k.language, supervisor.SocketPair, func(control *os.File) (kernel.Process, error) {
			child, err := s.Spawn(command, stdout, stderr, control)
			if err != nil {
				return nil, err
			}
			in.mark = child.Mark()
			return newDriverProcess(s, child), nil
		})
	})
}

func (in *interpreter) fork() (*interpreter, error) {
	return newInterpreter(in.site, func(child *interpreter, stdout, stderr *os.File) (*kernel.Kernel, error) {
		child.mark = in.site.NewMark()
		return in.Fork(stdout, stderr, child.mark)
	})
}

// close kills the kernel. It can be repeated.
func (in *interpreter) close() {
	if in.Kernel != nil {
		in.Kill()
	}
	in.site.setStderr(in.mark, stderr{})
	in.closing.Do(in.letGo)
}

// letGo drops, after the last user, the output that no cell will now collect.
func (in *interpreter) letGo() {
	if in.users.Add(-1) > 0 {
		return
	}
	for _, pipe := range in.pipes {
		if pipe != nil {
			pipe.Log().Free()
		}
	}
}

// driverProcess is a sandbox's child as a kernel needs it.
type driverProcess struct {
	site *site
	*supervisor.Child
	oomKills int64 // the workspace's, when it started
}

func newDriverProcess(s *site, child *supervisor.Child) driverProcess {
	return driverProcess{s, child, s.tree.workspace.oomKills()}
}

func (p driverProcess) Interrupt() { p.Signal(syscall.SIGINT, supervisor.Group) }

func (p driverProcess) Kill(family bool) {
	scope := supervisor.Self
	if family {
		scope = supervisor.Family
	}
	p.Signal(sigkill, scope)
}

func (p driverProcess) Wait() (kernel.Exit, error) {
	exit, err := p.Child.Wait()
	return kernel.Exit{Code: exit.Code, OOM: exit.Code == 128+int(sigkill) && p.site.tree.workspace.oomKills() > p.oomKills}, p.site.explain(err)
}

func (p driverProcess) Adopt(pid int, mark uint64) (kernel.Process, error) {
	child, err := p.site.Adopt(pid, cmp.Or(mark, p.Mark()))
	if err != nil {
		return nil, err
	}
	return newDriverProcess(p.site, child), nil
}
