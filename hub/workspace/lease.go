package workspace

import (
	"context"
	"slices"
	"strings"
	"time"

	"sandhub/hub/files"
	"sandhub/hub/process"
	"sandhub/hub/stream"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// ownCommandTimeout bounds the commands that the hub runs for itself.
const ownCommandTimeout = 30 * time.Second

// Lease is one call's use of a tree. While it lasts, the workspace is not idle. A client can still pause
// or stop the workspace meanwhile, so each method wakes it again if necessary.
type Lease struct {
	workspace *Workspace
	tree      *Tree
	level     Wake
}

// Use starts a tree's sandbox, and wakes the workspace as far as level says. The caller must Release the lease.
func (w *Workspace) Use(ctx context.Context, tree *Tree, level Wake) (*Lease, error) {
	w.machine.addUser()
	if w.deleteAfter() > 0 { // after a crash, it must not look unused
		w.services.SaveActivity([]*Workspace{w}, false)
	}
	in, err := w.wake(ctx, tree, level)
	if err == nil {
		err = in.refreshGit(ctx)
	}
	if err != nil {
		w.machine.removeUser()
		return nil, err
	}
	tree.awaitWatches(ctx, in)
	return &Lease{workspace: w, tree: tree, level: level}, nil
}

// Release ends the lease.
func (l *Lease) Release() { l.workspace.machine.removeUser() }

// Tree is the tree that the lease is on.
func (l *Lease) Tree() *Tree { return l.tree }

// Level is how far the lease has woken the workspace.
func (l *Lease) Level() Wake { return l.level }

// Resume ends a pause, whatever the lease's level.
func (l *Lease) Resume(ctx context.Context) error {
	_, err := l.place(ctx)
	return err
}

func (l *Lease) place(ctx context.Context) (process.Place, error) {
	in, err := l.workspace.wake(ctx, l.tree, WakePaused)
	if err != nil {
		return process.Place{}, err
	}
	return l.workspace.placeIn(l.tree, in), nil
}

// StartJob is process.Table.StartJob in the tree's sandbox.
func (l *Lease) StartJob(ctx context.Context, command process.Command) (*process.Process, error) {
	place, err := l.place(ctx)
	if err != nil {
		return nil, err
	}
	return l.workspace.Processes.StartJob(ctx, place, command)
}

// Run runs one of the hub's own short commands, and returns its stdout.
func (l *Lease) Run(ctx context.Context, command process.Command) ([]byte, wire.Ending, error) {
	command.Timeout = ownCommandTimeout
	job, err := l.StartJob(ctx, command)
	if err != nil {
		return nil, wire.Ending{}, err
	}
	defer job.Release()
	ending, err := job.Wait(ctx)
	return job.Logs[0].Read(nil, 0, stream.MaxKept).Data, ending, err
}

// RunHelper is process.RunHelper in the tree's sandbox.
func (l *Lease) RunHelper(ctx context.Context, argument string, input []byte, limit int64) (output []byte, code int, err error) {
	place, err := l.place(ctx)
	if err != nil {
		return nil, 0, err
	}
	return process.RunHelper(ctx, place, argument, input, limit)
}

// Detach starts a process that belongs to the workspace, and returns once it is in the database.
func (l *Lease) Detach(ctx context.Context, command process.Command) (*process.Process, error) {
	w := l.workspace
	// The lock keeps a wake from finding the row of a process that is not in the table yet.
	if err := w.lockToChange(ctx); err != nil {
		return nil, err
	}
	defer w.unlock()
	in, err := w.wakeLocked(ctx, l.tree, WakePaused)
	if err != nil {
		return nil, err
	}
	return w.Processes.Detach(w.placeIn(l.tree, in), command)
}

// CancelRestart is process.Table.CancelRestart.
func (l *Lease) CancelRestart(ctx context.Context, id string) (*process.Process, error) {
	w := l.workspace
	if err := w.lockToChange(ctx); err != nil {
		return nil, err
	}
	defer w.unlock()
	if _, err := w.wakeLocked(ctx, l.tree, WakePaused); err != nil { // a stop may have emptied the table
		return nil, err
	}
	return w.Processes.CancelRestart(id)
}

// Files performs a file operation inside the tree's sandbox.
func (l *Lease) Files(ctx context.Context, call files.Call) error {
	in, err := l.workspace.wake(ctx, l.tree, min(l.level, WakePaused))
	if err != nil {
		return err
	}
	return in.Explain(runFiles(ctx, in.Sandbox, call))
}

// Languages lists the languages that can run in the tree, including installed Jupyter kernels.
func (l *Lease) Languages(ctx context.Context) ([]string, error) {
	out, _, err := l.Run(ctx, process.Command{Argv: kernel.LanguagesCommand(l.tree.View.Support)})
	var languages []string
	for name := range strings.FieldsSeq(string(out)) {
		if !slices.Contains(languages, name) {
			languages = append(languages, name)
		}
	}
	return languages, err
}

// Spawn is the spawner for the tree's kernels.
func (l *Lease) Spawn(ctx context.Context, language string) (*process.Interpreter, error) {
	return l.spawnIn(ctx, language, "")
}

func (l *Lease) spawnIn(ctx context.Context, language, dir string) (*process.Interpreter, error) {
	if !slices.Contains(kernel.BuiltIn, language) {
		languages, err := l.Languages(ctx)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(languages, language) {
			return nil, wire.Invalid.Errorf("no language %.100q; there are %s, and any Jupyter kernel that you install", language, strings.Join(languages, ", "))
		}
	}
	place, err := l.place(ctx)
	if err != nil {
		return nil, err
	}
	return l.workspace.Processes.StartInterpreter(ctx, place, language, dir)
}

// OpenCell waits for a kernel's turn, and is then process.Table.OpenCell. An empty language stands for the kernel's own.
// A new interpreter starts in dir, unless that is empty.
func (l *Lease) OpenCell(ctx context.Context, name, language, dir string, capture process.Capture) (*process.Cell, error) {
	spawn := func(ctx context.Context, language string) (*process.Interpreter, error) {
		return l.spawnIn(ctx, language, dir)
	}
	turn, err := l.tree.Kernels.BeginCell(ctx, spawn, name, language)
	if err != nil {
		return nil, err
	}
	turn.Interpreter.Follow(l.workspace.environment())
	return l.workspace.Processes.OpenCell(ctx, l.tree.Name, turn, capture)
}
