package kernel

import "context"

// Turn is the right to run one cell in a kernel.
type Turn[I any] struct {
	Interpreter I
	// Restarted says that the kernel's earlier state is gone.
	Restarted bool
	// Interrupted says that an interrupt arrived while the kernel started.
	Interrupted bool
	// End gives up the turn. count is the cell's number, or 0 if the cell did not run.
	End func(count int)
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
	restarted := k.stateLost
	k.stateLost = !k.hasInterpreter() // its sandbox may have ended already
	k.inCell = true
	end := func(count int) {
		s.mu.Lock()
		k.inCell = false
		k.count = max(k.count, count)
		if restarted && count == 0 { // no result has told the client
			k.stateLost = true
		}
		s.mu.Unlock()
		if !in.Kernel().Alive() {
			s.reportDeath(k, in)
		}
		k.turn.Release(1)
	}
	return Turn[I]{Interpreter: in, Restarted: restarted, Interrupted: k.interrupted, End: end}, nil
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
	defer k.turn.Release(1)
	return in.Kernel().Ask(question, answer)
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
	defer k.turn.Release(1)
	in, found := s.interpreter(k)
	if !found || !in.Kernel().Alive() {
		return nil
	}
	return in.Kernel().Ask(question, answer)
}
