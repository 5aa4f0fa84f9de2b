package hub

import (
	"cmp"
	"context"

	"sandhub/kernel"
	"sandhub/session/wire"
)

// InterruptKernel interrupts the kernel's running cell, if it has one, or the one that waits for it to start.
func (t *Tree) InterruptKernel(name string) error {
	k, err := t.findKernel(name)
	if k == nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	k.interrupted = true
	if k.current != nil {
		k.current.Interrupt()
	}
	return nil
}

// AnswerKernel gives a line of input to the kernel's running cell.
func (t *Tree) AnswerKernel(name, text string) error {
	in, err := t.interpreterOf(name)
	if in == nil {
		return cmp.Or[error](err, kernel.ErrNoPrompt)
	}
	return in.Input(text)
}

func (t *Tree) interpreterOf(name string) (*interpreter, error) {
	k, err := t.findKernel(name)
	if k == nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return k.current, nil
}

// StopKernel ends a kernel and forgets it. A running cell ends as died.
func (t *Tree) StopKernel(name string) error {
	k, err := t.findKernel(name)
	if k == nil {
		return err
	}
	t.mu.Lock()
	k.remove()
	in := k.current
	if k.starting != nil {
		k.starting(wire.Conflict.Errorf("the kernel %q was stopped while it started", name))
	}
	t.mu.Unlock()
	if in != nil {
		in.Kill()
	}
	// Whoever has the turn is about to give it up, and may have started an interpreter meanwhile.
	_ = k.turn.enter(context.Background())
	defer k.turn.leave()
	t.mu.Lock()
	in = k.current
	k.current = nil
	replaced := t.kernels[name] != nil
	t.mu.Unlock()
	if in != nil {
		in.close()
	}
	k.announce("stopped")
	if replaced {
		return nil
	}
	return t.workspace.hub.store.DeleteKernel(t.workspace.ID, t.Name, name)
}

// RestartKernel replaces a kernel with a new one of the same language.
func (t *Tree) RestartKernel(ctx context.Context, name string) error {
	old, err := t.findKernel(name)
	language := name
	if old != nil {
		language = old.language
		err = t.StopKernel(name)
	}
	if err != nil {
		return err
	}
	k, _, err := t.useKernel(ctx, name, language)
	if err == nil {
		k.turn.leave()
	}
	return err
}

// ForkKernel makes the kernel to, with a copy of the state of the kernel from.
func (t *Tree) ForkKernel(ctx context.Context, from, to string) error {
	taken := wire.Conflict.Errorf("the kernel %q exists; fork to another name, or end it with kernel_stop", to)
	if existing, _ := t.interpreterOf(to); from == to || existing != nil && existing.Alive() {
		return taken
	}
	source, original, err := t.useKernel(ctx, from, "")
	if err != nil {
		return err
	}
	defer source.turn.leave()
	t.mu.Lock()
	count := source.count
	lost := source.lost
	t.mu.Unlock()
	// Two forks in opposite directions must not wait for each other's turn.
	waiting, cancel := context.WithTimeoutCause(ctx, kernel.ReadyLimit, taken)
	defer cancel()
	k, err := t.takeKernel(waiting, to, source.language)
	if err != nil {
		return err
	}
	defer k.turn.leave()
	forked := false
	_, err = k.ensure(ctx, func(context.Context) (*interpreter, error) {
		forked = true
		return original.fork()
	})
	if err != nil || !forked {
		return cmp.Or[error](err, taken)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	k.count = count
	k.lost = lost
	return nil
}

// AskKernel puts a question to a kernel, once it has finished the cells before it.
func (t *Tree) AskKernel(ctx context.Context, name, language string, question kernel.Question, answer any) error {
	k, in, err := t.useKernel(ctx, name, language)
	if err != nil {
		return err
	}
	defer k.turn.leave()
	return in.Ask(question, answer)
}

// AskLiveKernel is AskKernel, but starts nothing. If the kernel is not running, it leaves answer alone.
func (t *Tree) AskLiveKernel(ctx context.Context, name string, question kernel.Question, answer any) error {
	k, err := t.findKernel(name)
	if k == nil {
		return err
	}
	if err := k.turn.enter(ctx); err != nil {
		return err
	}
	defer k.turn.leave()
	t.mu.Lock()
	in := k.current
	t.mu.Unlock()
	if in == nil || !in.Alive() {
		return nil
	}
	return in.Ask(question, answer)
}
