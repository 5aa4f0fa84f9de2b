package kernel

import (
	"context"
	"errors"

	"sandhub/session/wire"
)

// use is takeTurn, and also starts the kernel's interpreter if it has none that is alive.
func (s *Set[I]) use(ctx context.Context, spawn Spawner[I], name, language string) (k *namedKernel[I], in I, err error) {
	k, err = s.takeTurn(ctx, name, language)
	if err != nil {
		return nil, in, err
	}
	in, err = s.ensureAlive(ctx, spawn, k)
	if err != nil {
		k.turn.Release(1)
	}
	return k, in, err
}

// useExisting is use, but without a language it adds no kernel other than a built-in language's own.
func (s *Set[I]) useExisting(ctx context.Context, spawn Spawner[I], name, language string) (k *namedKernel[I], in I, err error) {
	if _, err := s.find(name); err != nil && language == "" {
		return nil, in, err
	}
	return s.use(ctx, spawn, name, language)
}

// ensureAlive returns the kernel's interpreter, and replaces one that has died. It needs the turn.
func (s *Set[I]) ensureAlive(ctx context.Context, spawn Spawner[I], k *namedKernel[I]) (I, error) {
	old, found := s.interpreter(k)
	if found && old.Kernel().Alive() {
		return old, nil
	}
	if found {
		s.reportDeath(k, old)
		s.discard(k, old)
	}
	in, err := s.start(ctx, spawn, k)
	if err != nil {
		s.removeIfUnused(k)
		return in, err
	}
	s.observer.Started(k.name, k.language)
	go s.watch(k, in)
	s.forgetOneDead()
	return in, nil
}

// start needs the turn.
func (s *Set[I]) start(ctx context.Context, spawn Spawner[I], k *namedKernel[I]) (in I, err error) {
	if err := s.quota.reserve(); err != nil {
		return in, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s.mu.Lock()
	k.cancelStart = cancel
	save := k.save
	if k.removed {
		cancel(errStoppedAtStart(k.name))
	}
	s.mu.Unlock()

	var restart Restart
	if save == nil {
		in, err = spawn(ctx, k.language)
	} else {
		in, restart, err = s.restore(ctx, spawn, k, *save)
	}

	s.mu.Lock()
	if restart.Restored {
		k.restart = restart
	} else if k.save == nil {
		k.count = 0
	}
	k.cancelStart = nil
	k.current = in
	k.deathReported = false
	s.mu.Unlock()
	if err != nil {
		s.quota.cancel()
	} else {
		s.quota.fill(in.Kernel())
	}
	return in, err
}

func errStoppedAtStart(name string) error {
	return wire.Conflict.Errorf("the kernel %q was stopped while it started", name)
}

// watch reports a death between cells. It discards the interpreter only when its sandbox ends, so what
// the kernel has started in the background runs on until the kernel is next used.
func (s *Set[I]) watch(k *namedKernel[I], in I) {
	for alive := true; alive && in.Kernel().awaitExit() == nil; {
		// A running atomic cell may still replace the process, so only the holder of the turn can tell.
		if k.turn.Acquire(in.Context(), 1) != nil {
			break
		}
		alive = in.Kernel().Alive()
		if !alive {
			s.reportDeath(k, in)
		}
		k.turn.Release(1)
	}
	<-in.Context().Done()
	s.discard(k, in)
}

// reportDeath tells the observer once, unless a client or the end of the sandbox has ended the kernel.
func (s *Set[I]) reportDeath(k *namedKernel[I], in I) {
	if in.Kernel().awaitExit() != nil {
		return
	}
	s.mu.Lock()
	report := k.current == in && !k.removed && !k.deathReported
	if report {
		k.deathReported = true
	}
	s.mu.Unlock()
	if report {
		s.observer.Died(k.name, k.language)
	}
}

// discard closes an interpreter, unless that has been done.
func (s *Set[I]) discard(k *namedKernel[I], in I) {
	var none I
	s.mu.Lock()
	if k.current != in {
		s.mu.Unlock()
		return
	}
	k.current = none
	k.restart = Restart{Restarted: true}
	s.mu.Unlock()
	in.Close()
}

// forgetOneDead keeps the set within maxNames. Its caller has a turn, so it must wait for none.
func (s *Set[I]) forgetOneDead() {
	kernels := s.List()
	if len(kernels) <= maxNames {
		return
	}
	for _, listed := range kernels {
		k, _ := s.find(listed.Name)
		if listed.State == "dead" && !listed.Saved && k != nil && k.turn.TryAcquire(1) {
			defer k.turn.Release(1)
			_ = s.forget(k) // at worst, the next hub remembers the name
			return
		}
	}
}

// forget removes a kernel and closes its interpreter. It needs the turn.
func (s *Set[I]) forget(k *namedKernel[I]) error {
	s.mu.Lock()
	s.remove(k)
	s.mu.Unlock()
	if in, found := s.interpreter(k); found {
		s.discard(k, in)
	}
	err := s.discardSave(k)
	successor, _ := s.find(k.name)
	return errors.Join(err, s.observer.Stopped(k.name, k.language, successor == nil))
}

// Stop ends a kernel and forgets it, with its save. A running cell ends as died.
func (s *Set[I]) Stop(name string) error {
	k, err := s.find(name)
	if k == nil {
		return err
	}
	s.mu.Lock()
	s.remove(k)
	if k.cancelStart != nil {
		k.cancelStart(errStoppedAtStart(name))
	}
	s.mu.Unlock()
	if in, found := s.interpreter(k); found {
		in.Kernel().Kill()
	}
	// Whoever has the turn is about to release it, and may have started an interpreter meanwhile.
	_ = k.turn.Acquire(context.Background(), 1)
	defer k.turn.Release(1)
	return s.forget(k)
}

// Restart replaces a kernel with a new one of the same language.
func (s *Set[I]) Restart(ctx context.Context, spawn Spawner[I], name string) error {
	old, err := s.find(name)
	language := name
	if old != nil {
		language = old.language
		err = s.Stop(name)
	}
	if err != nil {
		return err
	}
	k, _, err := s.use(ctx, spawn, name, language)
	if err == nil {
		k.turn.Release(1)
	}
	return err
}

// Fork makes the kernel to, with a copy of the state of the kernel from.
func (s *Set[I]) Fork(ctx context.Context, spawn Spawner[I], from, to string) error {
	_, err := untilCancelled(ctx, func() (struct{}, error) { return struct{}{}, s.fork(ctx, spawn, from, to) })
	return err
}

func (s *Set[I]) fork(ctx context.Context, spawn Spawner[I], from, to string) error {
	errTaken := wire.Conflict.Errorf("the kernel %q exists; fork to another name, or end it with kernel_stop", to)
	if existing, _ := s.kernelNamed(to); from == to || s.IsSaved(to) || existing != nil && existing.Alive() {
		return errTaken
	}
	source, original, err := s.useExisting(ctx, spawn, from, "")
	if err != nil {
		return err
	}
	defer source.turn.Release(1)
	// Two forks in opposite directions must not wait for each other's turn for ever.
	waiting, cancel := context.WithTimeoutCause(ctx, ReadyLimit, errTaken)
	defer cancel()
	target, err := s.takeTurn(waiting, to, source.language)
	if err != nil {
		return err
	}
	defer target.turn.Release(1)
	if s.IsSaved(to) {
		return errTaken
	}
	forked := false
	fork := func(context.Context, string) (I, error) {
		forked = true
		return original.Fork()
	}
	if _, err := s.ensureAlive(ctx, fork, target); err != nil {
		return err
	}
	if !forked {
		return errTaken
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	target.count = source.count
	if target.hasInterpreter() { // otherwise the copy has already lost its state
		target.restart = source.restart
	}
	return nil
}
