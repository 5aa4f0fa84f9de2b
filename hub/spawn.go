package hub

import (
	"context"
	"maps"
	"os"
	"time"

	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
)

func (h *Hub) newLogs() stream.Pair { return stream.Pair{h.budget.NewLog(0), h.budget.NewLog(0)} }

// StartJob starts a command that dies, with all its descendants, if ctx ends first. The caller must
// Release the job when it has read what it needs.
func (t *Tree) StartJob(ctx context.Context, command Command) (*Process, error) {
	if err := command.check(); err != nil {
		return nil, err
	}
	s, err := t.held(ctx)
	if err != nil {
		return nil, err
	}
	defer s.tasks.Done()
	p := newProcess(s, command, t.workspace.hub.newLogs())
	command.Capture.apply(p.Logs)
	outputs, err := p.spawn(command)
	if err != nil {
		return nil, err
	}
	p.ID = t.workspace.processes.nextID('j')
	p.run(ctx, outputs, [2]func(int64){})
	return p, nil
}

// Run runs one of the hub's own short commands, and returns what it printed.
func (t *Tree) Run(ctx context.Context, command Command) ([]byte, Exit, error) {
	command.Timeout = 30 * time.Second
	job, err := t.StartJob(ctx, command)
	if err != nil {
		return nil, Exit{}, err
	}
	defer job.Release()
	exit, err := job.Wait(ctx)
	return job.Logs[0].Read(nil, 0, stream.Keep).Data, exit, err
}

// environment is the workspace's own variables, with those of a command on top.
func (w *Workspace) environment(command Command) map[string]string {
	env := map[string]string{}
	if command.Cols > 0 {
		env["TERM"] = "xterm-256color"
	}
	maps.Copy(env, w.Settings().Env)
	maps.Copy(env, command.Env)
	return env
}

// spawn starts the command, and returns the files that its stdout and stderr come from. run must follow.
func (p *Process) spawn(c Command) (outputs []*os.File, err error) {
	s := p.site
	w := s.tree.workspace
	request := supervisor.Command{Argv: c.Argv, Dir: c.Dir, Env: w.environment(c), Cols: c.Cols, Rows: c.Rows, Limits: s.rlimits()}
	p.oomKills = w.oomKills()
	var stdin *os.File
	var given []*os.File
	defer func() {
		closeAll(given...)
		if err != nil {
			closeAll(append(outputs, stdin)...)
		}
	}()
	if c.Cols == 0 {
		var far *os.File
		request.NoInput = !c.OpenStdin && len(c.Stdin) == 0
		if !request.NoInput {
			if stdin, far, err = s.pipe(true); err != nil {
				return nil, err
			}
			given = append(given, far)
		}
		for i := range 2 {
			if i == 0 || !c.Merge {
				var near *os.File
				if near, far, err = s.pipe(false); err != nil {
					return outputs, err
				}
				outputs = append(outputs, near)
			}
			given = append(given, far)
		}
	}
	if c.Argv == nil {
		request.Argv = []string{w.hub.launcher.Bash(), "-c", "--", c.Script, "bash"}
	}
	if len(c.Script) > maxArgument {
		script, err := sandbox.MemoryFile("script", []byte(c.Script))
		if err != nil {
			return outputs, err
		}
		given = append(given, script)
		request.Argv[3] = `eval "exec 3<&-; $(</dev/fd/3)"`
	}
	if p.child, err = s.Spawn(request, given...); err != nil {
		return outputs, s.explain(err)
	}
	if terminal := p.child.Terminal; terminal != nil {
		stdin = terminal
		outputs = []*os.File{terminal}
		p.screen = stream.NewScreen(p.Logs[0], p.Logs[0].End(), c.Cols, c.Rows)
	}
	if stdin != nil {
		p.input = newInput(stdin, c)
	}
	return outputs, nil
}

// run makes the process known, and serves it until it ends. before is for stream.NewPipe.
func (p *Process) run(ctx context.Context, outputs []*os.File, before [2]func(int64)) {
	s := p.site
	var pipes []*stream.Pipe
	for i, file := range outputs {
		pipes = append(pipes, s.pump(file, p.Logs[i], before[i]))
	}
	s.setStderr(p.child.Mark(), stderr{pipe: pipes[len(pipes)-1], terminal: p.screen != nil})
	if p.input != nil {
		s.tasks.Go(func() { p.input.feed(p.done) })
	}
	if p.screen != nil {
		s.tasks.Go(func() { p.screen.KeepUp(s.ctx) })
	}
	s.tree.workspace.processes.add(p)
	s.tasks.Go(func() {
		exit, err := p.await(ctx)
		for _, pipe := range pipes {
			pipe.Drain()
		}
		s.explainGit(p.child.Mark(), p.Logs, "")
		s.setStderr(p.child.Mark(), stderr{})
		if p.input != nil {
			p.input.abandon()
		}
		closeAll(p.child.Slave)
		p.finish(exit, err)
	})
}

// await waits for the exit, and brings it about at the time limit or the end of ctx.
func (p *Process) await(ctx context.Context) (Exit, error) {
	var limit <-chan time.Time
	if p.Command.Timeout > 0 {
		timer := time.NewTimer(p.Command.Timeout)
		defer timer.Stop()
		limit = timer.C
	}
	timedOut := false
	select {
	case <-p.child.Done():
	case <-limit:
		timedOut = true
		p.child.Signal(sigkill, supervisor.Family)
	case <-ctx.Done():
		p.child.Signal(sigkill, supervisor.Family)
	}
	ended, err := p.child.Wait()
	exit := Exit{Code: ended.Code, Signal: ended.Signal, TimedOut: timedOut}
	if timedOut {
		exit.Code = -1
	} else if exit.Code != 0 && !p.killed.Load() { // a build fails in its own way when its compiler is killed
		exit.OOM = p.Tree.workspace.oomKills() > p.oomKills
	}
	return exit, p.site.explain(err)
}
