package kernel

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"sandhub/session/wire"
)

// maxNames bounds the kernels that a set remembers. Beyond it, the set forgets those that have died.
const maxNames = 256

// Interpreter is a Kernel together with what its sandbox provides for it. I is the implementing type.
type Interpreter[I any] interface {
	comparable
	Kernel() *Kernel
	// Fork returns an interpreter with a copy of this one's state.
	Fork() (I, error)
	// Context ends when the interpreter is closed, or its sandbox has ended.
	Context() context.Context
	// Close kills the kernel and frees the rest. It is called once.
	Close()
}

// Spawner starts an interpreter for a language.
type Spawner[I any] func(ctx context.Context, language string) (I, error)

// Observer learns what happens to the kernels of a set.
type Observer interface {
	// Started and Died are about the interpreter behind a name.
	Started(name, language string)
	Died(name, language string)
	// Stopped says that a client has ended a kernel. forgotten says that no new kernel has taken its name.
	Stopped(name, language string, forgotten bool) error
	// Saved says that a kernel has a new save.
	Saved(name, language string, save Save)
	// DiscardSave makes sure that the save with a name is never restored, by this hub or a later one.
	DiscardSave(save string) error
}

// Set is the named kernels of one tree. It is safe for concurrent use.
//
// A kernel's turn is taken before mu. mu is never held while an interpreter starts, runs or ends.
type Set[I Interpreter[I]] struct {
	quota    *Quota
	observer Observer

	mu     sync.Mutex
	byName map[string]*namedKernel[I]
}

// namedKernel is a name, and whichever interpreter is behind it at the moment.
type namedKernel[I Interpreter[I]] struct {
	name, language string
	// turn is held to use the interpreter, or to replace it. Waiters get it in order.
	turn *semaphore.Weighted

	// The set's mu guards the rest.
	current I
	// cancelStart is not nil while an interpreter is starting.
	cancelStart context.CancelCauseFunc
	// inCell says that a cell has the turn. A query can have it too, but no client hears when that ends.
	inCell bool
	// interrupted says that an interrupt has arrived during this turn.
	interrupted bool
	// restart is what no client has been told yet.
	restart Restart
	// save is nil unless a file holds the kernel's present state. A restore keeps it, and the next cell discards it.
	save          *Save
	deathReported bool
	removed       bool
	count         int
}

// NewSet returns an empty set, whose kernels count against a quota.
func NewSet[I Interpreter[I]](quota *Quota, observer Observer) *Set[I] {
	return &Set[I]{quota: quota, observer: observer, byName: map[string]*namedKernel[I]{}}
}

// Remember adds a kernel that ran under an earlier hub. If save is nil, it has lost its state.
func (s *Set[I]) Remember(name, language string, save *Save) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.add(name, language)
	k.restart = Restart{Restarted: true}
	k.save = save
	if save != nil {
		k.count = save.Count
	}
}

// add needs mu.
func (s *Set[I]) add(name, language string) *namedKernel[I] {
	k := &namedKernel[I]{name: name, language: language, turn: semaphore.NewWeighted(1)}
	s.byName[name] = k
	return k
}

// remove needs mu.
func (s *Set[I]) remove(k *namedKernel[I]) {
	k.removed = true
	if s.byName[k.name] == k {
		delete(s.byName, k.name)
	}
}

// interpreter returns the kernel's interpreter, which may have died.
func (s *Set[I]) interpreter(k *namedKernel[I]) (in I, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return k.current, k.hasInterpreter()
}

// hasInterpreter needs the set's mu.
func (k *namedKernel[I]) hasInterpreter() bool {
	var none I
	return k.current != none
}

// state needs the set's mu.
func (k *namedKernel[I]) state() string {
	switch {
	case k.cancelStart != nil:
		return "starting"
	case !k.hasInterpreter() || !k.current.Kernel().Alive():
		return "dead"
	case k.inCell:
		return "busy"
	}
	return "idle"
}

// List describes the kernels, in the order of their names.
func (s *Set[I]) List() []wire.Kernel {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []wire.Kernel{}
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		k := s.byName[name]
		state := k.state()
		list = append(list, wire.Kernel{Name: name, Language: k.language, State: state, Saved: state == "dead" && k.save != nil, Count: k.count})
	}
	return list
}

// Processes returns how many processes the running kernels themselves consist of.
func (s *Set[I]) Processes() (count int) {
	for _, listed := range s.List() {
		if listed.State == "dead" {
			continue
		}
		count++
		if !slices.Contains(BuiltIn, listed.Language) { // a Jupyter kernel also has a relay
			count++
		}
	}
	return count
}

func defaultLanguage(name string) string {
	if slices.Contains(BuiltIn, name) {
		return name
	}
	return Python
}

// LanguageOf returns the language that a kernel has, or would get.
func (s *Set[I]) LanguageOf(name string) string {
	if k, _ := s.find(name); k != nil {
		return k.language
	}
	return defaultLanguage(name)
}

// find returns nil and no error for a built-in language's own kernel that has not started yet.
func (s *Set[I]) find(name string) (*namedKernel[I], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.byName[name]
	if k == nil && !slices.Contains(BuiltIn, name) {
		return nil, wire.NotFound.Errorf("no kernel %.100q in this tree; see kernel_list, or start one with kernel_run", name)
	}
	return k, nil
}

// takeTurn returns the named kernel, which it adds if necessary. The caller must release its turn.
func (s *Set[I]) takeTurn(ctx context.Context, name, language string) (*namedKernel[I], error) {
	if !wire.PrintableName(name) {
		return nil, wire.Invalid.Errorf("%.100q cannot be a kernel's name; use up to 64 printable characters", name)
	}
	for {
		s.mu.Lock()
		k := s.byName[name]
		if k == nil {
			k = s.add(name, cmp.Or(language, defaultLanguage(name)))
		}
		s.mu.Unlock()
		if language != "" && language != k.language {
			return nil, wire.Conflict.Errorf("the kernel %q runs %s, not %.100s; choose another name, or end it with kernel_stop", name, k.language, language)
		}
		if k.turn.Acquire(ctx, 1) != nil {
			s.removeIfUnused(k)
			return nil, context.Cause(ctx)
		}
		s.mu.Lock()
		removed := k.removed
		k.interrupted = false
		s.mu.Unlock()
		if !removed {
			return k, nil
		}
		k.turn.Release(1)
	}
}

// removeIfUnused removes a kernel that has never had an interpreter.
func (s *Set[I]) removeIfUnused(k *namedKernel[I]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !k.hasInterpreter() && k.cancelStart == nil && !k.restart.Restarted {
		s.remove(k)
	}
}
