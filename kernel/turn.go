package kernel

import (
	"context"
	"encoding/json"
	"fmt"
)

// Restart is what a cell's result says of the kernel's earlier state.
type Restart struct {
	// Restarted says that the interpreter is a new one, and Restored that it got the state from a save.
	Restarted, Restored bool
	// Lost names what that state lacks.
	Lost []string
}

// Turn is the right to run one cell in a kernel.
type Turn[I any] struct {
	Interpreter I
	Restart     Restart
	// Interrupted says that an interrupt arrived while the kernel started.
	Interrupted bool
	// DiscardSave must succeed before the cell runs, since the cell makes the kernel's save stale.
	DiscardSave func() error
	// End gives up the turn. count is the cell's number, or 0 if the cell did not run. Unless a
	// client gets the result, the next cell reports the Restart again.
	End func(count int, reported bool)
}

// BeginCell waits for the kernel's turn, and starts the kernel if necessary. An empty language stands
// for the kernel's own. The caller must End the turn.
func (s *Set[I]) BeginCell(ctx context.Context, spawn Spawner[I], name, language string) (Turn[I], error) {
	k, in, err := s.use(ctx, spawn, name, language)
	if err != nil {
		return Turn[I]{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	restart := k.restart
	k.restart = Restart{Restarted: !k.hasInterpreter()} // its sandbox may have ended already
	k.inCell = true
	end := func(count int, reported bool) {
		s.mu.Lock()
		k.inCell = false
		k.count = max(k.count, count)
		if !reported && !k.restart.Restarted {
			k.restart = restart
		}
		s.mu.Unlock()
		if !in.Kernel().Alive() {
			s.reportDeath(k, in)
		}
		k.turn.Release(1)
	}
	discardSave := func() error { return s.discardSave(k) }
	return Turn[I]{Interpreter: in, Restart: restart, Interrupted: k.interrupted, DiscardSave: discardSave, End: end}, nil
}

// Interrupt interrupts the kernel's running cell, or the cell that waits for the kernel to start.
func (s *Set[I]) Interrupt(name string) error {
	k, err := s.find(name)
	if k == nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k.interrupted = true
	if k.hasInterpreter() {
		k.current.Kernel().Interrupt()
	}
	return nil
}

// Input gives a line of input to the kernel's running cell.
func (s *Set[I]) Input(name, text string) error {
	kernel, err := s.kernelNamed(name)
	if err != nil {
		return err
	}
	if kernel == nil {
		return ErrNoPrompt
	}
	return kernel.Input(text)
}

// kernelNamed returns nil and no error if the name has no interpreter.
func (s *Set[I]) kernelNamed(name string) (*Kernel, error) {
	k, err := s.find(name)
	if k == nil {
		return nil, err
	}
	if in, found := s.interpreter(k); found {
		return in.Kernel(), nil
	}
	return nil, nil
}

// Ask asks a kernel a question, after the cells that are waiting for it.
func (s *Set[I]) Ask(ctx context.Context, spawn Spawner[I], name, language string, question Question, answer any) error {
	k, in, err := s.useExisting(ctx, spawn, name, language)
	if err != nil {
		return err
	}
	return s.askAndRelease(ctx, k, in, question, answer)
}

// AskIfAlive is Ask, but starts nothing. If the kernel is not running, it leaves answer unchanged.
func (s *Set[I]) AskIfAlive(ctx context.Context, name string, question Question, answer any) error {
	k, err := s.find(name)
	if k == nil {
		return err
	}
	if k.turn.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	in, found := s.interpreter(k)
	if !found || !in.Kernel().Alive() {
		k.turn.Release(1)
		return nil
	}
	return s.askAndRelease(ctx, k, in, question, answer)
}

// askAndRelease needs the turn, and releases it once the driver has answered.
func (s *Set[I]) askAndRelease(ctx context.Context, k *namedKernel[I], in I, question Question, answer any) error {
	encoded, err := untilCancelled(ctx, func() (json.RawMessage, error) {
		defer k.turn.Release(1)
		return in.Kernel().Ask(question)
	})
	if err == nil && json.Unmarshal(encoded, answer) != nil {
		return fmt.Errorf("%w with valid JSON", ErrNoAnswer)
	}
	return err
}

// untilCancelled returns the result of work, unless ctx ends first. The work then finishes in the
// background, which in a paused sandbox can take any time.
func untilCancelled[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
