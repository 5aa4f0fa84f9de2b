package kernel

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"sandhub/session/wire"
)

// captureWait is how long a capture waits for a running cell, which it never interrupts.
const captureWait = 5 * time.Second

// Captured is a kernel as a snapshot has it.
type Captured struct {
	Name, Language string
	// Save is nil if the snapshot has none of its state. Why then says what is lost, unless the kernel had nothing.
	Save *Save
	Why  string
}

// Capture saves the kernels, and leaves them running. Until release is called, they run no cell and their saves stay.
// Each new save may take room bytes. It calls beforeSaving unless there is none to make.
func (s *Set[I]) Capture(ctx context.Context, room int64, beforeSaving func()) (kernels []Captured, release func(), _ error) {
	s.mu.Lock()
	names := slices.Sorted(maps.Keys(s.byName))
	named := maps.Clone(s.byName)
	s.mu.Unlock()

	kernels = make([]Captured, len(names))
	releases := make([]func(), len(names))
	failures := make([]error, len(names))
	beforeSaving = sync.OnceFunc(beforeSaving)
	var captures sync.WaitGroup
	for i, name := range names {
		captures.Go(func() { kernels[i], releases[i], failures[i] = s.captureOne(ctx, named[name], room, beforeSaving) })
	}
	captures.Wait()
	release = func() {
		for _, release := range releases {
			release()
		}
	}
	if err := errors.Join(append(failures, context.Cause(ctx))...); err != nil {
		release()
		return nil, nil, err
	}
	return kernels, release, nil
}

func (s *Set[I]) captureOne(ctx context.Context, k *namedKernel[I], room int64, beforeSaving func()) (result Captured, release func(), _ error) {
	result = Captured{Name: k.name, Language: k.language}
	if k.language != Python && k.language != Bash {
		if in, found := s.interpreter(k); found && in.Kernel().Alive() {
			result.Why = "its language cannot be saved"
		}
		return result, func() {}, nil
	}
	waiting, cancel := context.WithTimeout(ctx, captureWait)
	defer cancel()
	if k.turn.Acquire(waiting, 1) != nil {
		result.Why = "it is running a cell"
		return result, func() {}, nil
	}
	release = func() { k.turn.Release(1) }
	s.mu.Lock()
	result.Save = k.save
	unreported := k.restart.Lost
	s.mu.Unlock()
	in, found := s.interpreter(k)
	if result.Save != nil || !found || !s.needsSaving(k, in) {
		return result, release, nil
	}

	beforeSaving()
	save, err := in.Kernel().save(context.WithoutCancel(ctx), "capture", room) // the driver must have answered before it gets a cell
	release = func() {
		_ = s.observer.DiscardSave(save.Name) // no record names it, so the next start removes it too
		k.turn.Release(1)
	}
	switch {
	case errors.Is(err, errNoRoom):
		return result, release, wire.Limit.Errorf("the variables of the kernel %q do not fit on the disk or in disk_mb, so no snapshot was taken; free some space", k.name)
	case errors.Is(err, context.DeadlineExceeded):
		in.Kernel().Kill()
		fallthrough
	case err != nil:
		result.Why = "it could not be saved"
		return result, release, nil
	}
	save.Lost = joinLost(save.Lost, unreported)
	result.Save = &save
	return result, release, nil
}

// Replace forgets all kernels of a sandbox that has ended, and remembers others. It tells the observer nothing.
func (s *Set[I]) Replace(kernels []Captured) {
	s.mu.Lock()
	for _, k := range s.byName {
		k.save = nil // a call that still has its turn must not discard a save with the same name
		s.remove(k)
	}
	s.mu.Unlock()
	for _, k := range kernels {
		s.Remember(k.Name, k.Language, k.Save)
	}
}

// RestoreAll starts the kernels that have a save.
func (s *Set[I]) RestoreAll(ctx context.Context, spawn Spawner[I]) error {
	for _, listed := range s.List() {
		if !listed.Saved {
			continue
		}
		k, _, err := s.use(ctx, spawn, listed.Name, "")
		if err != nil {
			return err
		}
		k.turn.Release(1)
	}
	return nil
}
