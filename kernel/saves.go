package kernel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sandhub/session/wire"
)

// maxRestoreCrashes is how many variables can each end a restore before the whole save is given up.
const maxRestoreCrashes = 3

// SaveAll saves the kernels of a sandbox that is about to end, and that takes no more cells. It
// interrupts the cells that are running. Once they have ended, it calls ready with the interpreters that
// are going to work, unless there are none. Each save may take room bytes.
func (s *Set[I]) SaveAll(room int64, ready func([]I)) error {
	ctx, cancel := context.WithTimeout(context.Background(), SaveLimit)
	defer cancel()
	held := s.holdAll(ctx)
	for k, in := range held {
		defer k.turn.Release(1)
		if !s.needsSaving(k, in) {
			delete(held, k)
		}
	}
	if len(held) == 0 {
		return nil
	}
	ready(slices.Collect(maps.Values(held)))
	failures := make(chan error, len(held))
	var saving sync.WaitGroup
	for k, in := range held {
		saving.Go(func() { failures <- s.saveOne(ctx, k, in, room) })
	}
	saving.Wait()
	var err error
	for range held {
		err = errors.Join(err, <-failures)
	}
	return err
}

// holdAll takes the turn of each running kernel that can be saved.
func (s *Set[I]) holdAll(ctx context.Context) map[*namedKernel[I]]I {
	held := map[*namedKernel[I]]I{}
	tried := map[*namedKernel[I]]bool{}
	for { // a fork that was under way adds a kernel
		running := s.savable()
		maps.DeleteFunc(running, func(k *namedKernel[I], _ I) bool { return tried[k] })
		if len(running) == 0 {
			return held
		}
		for k, in := range running {
			tried[k] = true
			in.Kernel().beginStop()
		}
		for k, in := range running {
			// Whoever replaces a dead interpreter keeps the turn until this stop is over, but closes the old one first.
			waiting, cancel := context.WithCancel(ctx)
			stopWatching := context.AfterFunc(in.Context(), cancel)
			if k.turn.Acquire(waiting, 1) == nil {
				held[k] = in
			}
			stopWatching()
			cancel()
		}
	}
}

func (s *Set[I]) savable() map[*namedKernel[I]]I {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := map[*namedKernel[I]]I{}
	for _, k := range s.byName {
		if k.hasInterpreter() && k.current.Kernel().canSave() {
			running[k] = k.current
		}
	}
	return running
}

// needsSaving is false for a kernel that no cell has changed since its restore. It is also false while a
// loss of all state is unreported, since a restore would hide that.
func (s *Set[I]) needsSaving(k *namedKernel[I], in I) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	lossUnreported := k.restart.Restarted && !k.restart.Restored
	return k.current == in && in.Kernel().Alive() && !k.removed && k.save == nil && !lossUnreported
}

// saveOne needs the turn.
func (s *Set[I]) saveOne(ctx context.Context, k *namedKernel[I], in I, room int64) error {
	save, err := in.Kernel().save(ctx, "save", room)
	if err != nil {
		in.Kernel().Kill()
		return errors.Join(fmt.Errorf("%s: %w", k.name, err), s.observer.DiscardSave(save.Name))
	}
	s.mu.Lock()
	save.Lost = joinLost(save.Lost, k.restart.Lost)
	k.save = &save
	s.mu.Unlock()
	s.observer.Saved(k.name, k.language, save)
	return nil
}

// restore starts an interpreter with the state of a save. If the save is of no use, it discards that,
// and starts an empty one. After an error the save stays. It needs the turn.
func (s *Set[I]) restore(ctx context.Context, spawn Spawner[I], k *namedKernel[I], save Save) (none I, _ Restart, _ error) {
	var skip []string
	for range 1 + maxRestoreCrashes {
		in, err := spawn(ctx, k.language)
		if err != nil {
			return none, Restart{}, err
		}
		lost, err := in.Kernel().restore(ctx, save, skip)
		if err == nil {
			return in, Restart{Restarted: true, Restored: true, Lost: joinLost(save.Lost, lost, skip)}, nil
		}
		in.Close()
		crash, crashed := errors.AsType[*restoreCrash](err)
		if crashed && crash.oom {
			return none, Restart{}, wire.Limit.Errorf("the saved variables of the kernel %q do not fit in the workspace's memory; "+
				"end some processes, raise memory_mb with workspace_update, or discard the variables with kernel_restart", k.name)
		}
		if !crashed && !errors.Is(err, errUnusableSave) {
			return none, Restart{}, err
		}
		if !crashed {
			break
		}
		if crash.variable != "" {
			skip = append(skip, crash.variable)
		}
	}
	if err := s.discardSave(k); err != nil {
		return none, Restart{}, err
	}
	in, err := spawn(ctx, k.language)
	return in, Restart{}, err
}

// discardSave needs the turn.
func (s *Set[I]) discardSave(k *namedKernel[I]) error {
	s.mu.Lock()
	save := k.save
	s.mu.Unlock()
	if save == nil {
		return nil
	}
	if err := s.observer.DiscardSave(save.Name); err != nil {
		return wire.Unavailable.Errorf("the kernel's save cannot be removed: %v; check the disk of the hub's data directory", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k.save = nil
	return nil
}

// IsSaved reports whether a kernel's present state is in a save.
func (s *Set[I]) IsSaved(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.byName[name]
	return k != nil && k.save != nil
}

// SaveNames lists the saves that the kernels have.
func (s *Set[I]) SaveNames() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.byName {
		if k.save != nil {
			names = append(names, k.save.Name)
		}
	}
	return names
}
