package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// Kernels is the named kernels of one tree.
type Kernels = kernel.Set[*Interpreter]

// Interpreter is a kernel in a sandbox, with the pipes that its output comes through. Between
// cells, they fill the logs of the next cell. It keeps its instance acquired until it is closed.
type Interpreter struct {
	kernel   *kernel.Kernel
	instance *sandbox.Instance
	budget   *stream.Budget
	pipes    [2]*stream.Pipe
	mark     uint64
	ctx      context.Context
	cancel   context.CancelFunc
	// env is what the kernel has been given. It changes during a turn.
	env *Environment
	// logUsers counts who needs the pipes' current logs: the interpreter itself, and a running cell.
	logUsers atomic.Int32
}

// StartInterpreter starts a kernel in dir, or if that is empty, in the working directory. The caller must Close it.
func (t *Table) StartInterpreter(ctx context.Context, place Place, language, dir string) (*Interpreter, error) {
	instance := place.Instance
	command := supervisor.Command{Argv: kernel.Command(instance.View.Support, language, dir), Env: place.Env.of(Command{}), NoInput: true, Limits: place.Rlimits}
	in := &Interpreter{instance: instance, budget: t.config.Budget, env: place.Env}
	return in.open(func(stdout, stderr *os.File) (*kernel.Kernel, error) {
		host := kernel.Host{Sockets: supervisor.SocketPair, Clock: instance.Clock, SaveDir: instance.View.State, EnforceMemoryLimit: place.EnforceMemoryLimit}
		return kernel.Start(ctx, language, host, func(control *os.File) (kernel.Process, error) {
			child, err := spawnUnlisted(ctx, instance, command, stdout, stderr, control)
			if err != nil {
				return nil, err
			}
			in.mark = child.Mark()
			return driverProcess{child}, nil
		})
	})
}

// Fork implements kernel.Interpreter.
func (in *Interpreter) Fork() (*Interpreter, error) {
	forked := &Interpreter{instance: in.instance, budget: in.budget, env: in.env, mark: in.instance.NewMark()}
	return forked.open(func(stdout, stderr *os.File) (*kernel.Kernel, error) {
		return in.kernel.Fork(stdout, stderr, forked.mark)
	})
}

// open makes the pipes, and lets start make the kernel that writes to them.
func (in *Interpreter) open(start func(stdout, stderr *os.File) (*kernel.Kernel, error)) (_ *Interpreter, err error) {
	if err := in.instance.Acquire(); err != nil {
		return nil, err
	}
	in.ctx, in.cancel = context.WithCancel(in.instance.Context())
	in.logUsers.Store(1)
	var commandEnds [2]*os.File
	defer func() {
		closeAll(commandEnds[:]...)
		if err != nil {
			in.Close()
		}
	}()
	for i, log := range newLogs(in.budget) {
		hubEnd, commandEnd, err := in.instance.OutputPipe()
		if err != nil {
			return nil, err
		}
		commandEnds[i] = commandEnd
		in.pipes[i] = in.instance.CopyOutput(hubEnd, log, nil)
	}
	in.kernel, err = start(commandEnds[0], commandEnds[1])
	if errors.Is(err, kernel.ErrNotReady) {
		err = fmt.Errorf("%w: %s", err, cmp.Or(in.earlyOutput(), "it printed nothing"))
	}
	if err != nil {
		return nil, in.instance.Explain(err)
	}
	in.instance.SetStderr(in.mark, in.pipes[1], false)
	return in, nil
}

func (in *Interpreter) earlyOutput() string {
	var output []byte
	for _, pipe := range in.pipes {
		pipe.Drain()
		output = append(output, pipe.Log().Excerpt(stream.Limits{Bytes: 4 << 10}).Bytes()...)
	}
	return string(bytes.TrimSpace(output))
}

// Mark identifies the interpreter and its descendants to the supervisor.
func (in *Interpreter) Mark() uint64 { return in.mark }

// Kernel implements kernel.Interpreter.
func (in *Interpreter) Kernel() *kernel.Kernel { return in.kernel }

// Context implements kernel.Interpreter.
func (in *Interpreter) Context() context.Context { return in.ctx }

// Close implements kernel.Interpreter.
func (in *Interpreter) Close() {
	if in.kernel != nil {
		in.kernel.Kill()
	}
	in.instance.ForgetStderr(in.mark)
	in.removeLogUser()
	in.cancel()
	in.instance.Release()
}

// removeLogUser frees, after the last user, the output that no cell will collect any more.
func (in *Interpreter) removeLogUser() {
	if in.logUsers.Add(-1) > 0 {
		return
	}
	for _, pipe := range in.pipes {
		if pipe != nil {
			pipe.Log().Free()
		}
	}
}

// driverProcess implements kernel.Process.
type driverProcess struct{ *child }

func (p driverProcess) Interrupt() { p.Signal(syscall.SIGINT, supervisor.Group) }

func (p driverProcess) Kill(family bool) {
	scope := supervisor.Self
	if family {
		scope = supervisor.Family
	}
	p.Signal(syscall.SIGKILL, scope)
}

// Wait blames memory only if the driver itself was killed. A driver does not exit because its child has.
func (p driverProcess) Wait() (wire.Ending, error) {
	ending, err := p.child.Wait()
	ending.OOM = ending.OOM && ending.ExitCode == supervisor.KilledBy(syscall.SIGKILL).ExitCode
	return ending, err
}

func (p driverProcess) Adopt(pid int, mark uint64) (kernel.Process, error) {
	adopted, err := p.instance.Adopt(pid, cmp.Or(mark, p.Mark()))
	if err != nil {
		return nil, err
	}
	c := &child{Child: adopted, instance: p.instance}
	c.ResetOOM()
	return driverProcess{c}, nil
}
