package hub

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"sandhub/hub/store"
	"sandhub/kernel"
	"sandhub/session/wire"
)

const (
	// MaxKernels is how many kernels can run in a workspace.
	MaxKernels = 16
	// maxSlots bounds the kernels that a tree remembers, most of which have then lost their state.
	maxSlots = 256
)

// slot is a kernel's name, and whichever interpreter stands behind it at the moment.
type slot struct {
	tree           *Tree
	name, language string
	turn           gate // held to use the interpreter, or to replace it

	// The tree's lock guards the rest.
	current  *interpreter
	starting context.CancelCauseFunc // not nil while an interpreter is on its way
	// inCell says that the turn is a cell's. A query holds it too, but nobody hears when that ends.
	inCell bool
	// interrupted says that an interrupt has come during this turn.
	interrupted bool
	// lost says that there was state which no client has yet been told is gone.
	lost    bool
	removed bool
	count   int
}

// KernelInfo describes a kernel.
type KernelInfo struct {
	Name, Language, State string
	Count                 int
}

// addSlot needs the tree's lock.
func (t *Tree) addSlot(name, language string) *slot {
	k := &slot{tree: t, name: name, language: language, turn: newGate()}
	t.kernels[name] = k
	return k
}

// alive needs the tree's lock.
func (k *slot) alive() bool { return k.starting != nil || k.current != nil && k.current.Alive() }

// Kernels lists the tree's kernels by name.
func (t *Tree) Kernels() (kernels []KernelInfo) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.kernels)) {
		k := t.kernels[name]
		state := "idle"
		switch {
		case k.starting != nil:
			state = "starting"
		case !k.alive():
			state = "dead"
		case k.inCell:
			state = "busy"
		}
		kernels = append(kernels, KernelInfo{name, k.language, state, k.count})
	}
	return kernels
}

// Languages lists the languages that can run in the tree, with installed Jupyter kernels.
func (t *Tree) Languages(ctx context.Context) ([]string, error) {
	out, _, err := t.Run(ctx, Command{Argv: kernel.LanguagesCommand(t.View().Support)})
	var languages []string
	for _, name := range strings.Fields(string(out)) {
		if !slices.Contains(languages, name) {
			languages = append(languages, name)
		}
	}
	return languages, err
}

func defaultLanguage(name string) string {
	if slices.Contains(kernel.BuiltIn, name) {
		return name
	}
	return kernel.Python
}

// LanguageOf returns the language that a kernel has, or would get.
func (t *Tree) LanguageOf(name string) string {
	if k, _ := t.findKernel(name); k != nil {
		return k.language
	}
	return defaultLanguage(name)
}

// findKernel returns nil and no error for a language's own kernel that has yet to start.
func (t *Tree) findKernel(name string) (*slot, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := t.kernels[name]
	if k == nil && !slices.Contains(kernel.BuiltIn, name) {
		return nil, wire.NotFound.Errorf("no kernel %.100q in this tree; see kernel_list, or start one with kernel_run", name)
	}
	return k, nil
}

// takeKernel returns the named slot, made if need be, with its turn held.
func (t *Tree) takeKernel(ctx context.Context, name, language string) (*slot, error) {
	if !PrintableName(name) {
		return nil, wire.Invalid.Errorf("%.100q cannot be a kernel's name; use up to 64 printable characters", name)
	}
	for {
		t.mu.Lock()
		k := t.kernels[name]
		if k == nil {
			k = t.addSlot(name, cmp.Or(language, defaultLanguage(name)))
		}
		t.mu.Unlock()
		if language != "" && language != k.language {
			return nil, wire.Conflict.Errorf("the kernel %q runs %s, not %.100s; choose another name, or end it with kernel_stop", name, k.language, language)
		}
		if err := k.turn.enter(ctx); err != nil {
			k.forgetIfUnused()
			return nil, err
		}
		t.mu.Lock()
		removed := k.removed
		k.interrupted = false
		t.mu.Unlock()
		if !removed {
			return k, nil
		}
		k.turn.leave()
	}
}

// useKernel is takeKernel with the interpreter started. Without a language, the kernel must exist.
func (t *Tree) useKernel(ctx context.Context, name, language string) (*slot, *interpreter, error) {
	if _, err := t.findKernel(name); err != nil && language == "" {
		return nil, nil, err
	}
	k, err := t.takeKernel(ctx, name, language)
	if err != nil {
		return nil, nil, err
	}
	in, err := k.ensure(ctx, k.launch)
	if err != nil {
		k.turn.leave()
		return nil, nil, err
	}
	return k, in, nil
}

// forgetIfUnused drops a slot that never had an interpreter.
func (k *slot) forgetIfUnused() {
	k.tree.mu.Lock()
	defer k.tree.mu.Unlock()
	if k.current == nil && k.starting == nil && !k.lost {
		k.remove()
	}
}

// remove needs the tree's lock.
func (k *slot) remove() {
	k.removed = true
	if k.tree.kernels[k.name] == k {
		delete(k.tree.kernels, k.name)
	}
}

// ensure returns the slot's interpreter, from start if it has none that lives. It needs the turn.
func (k *slot) ensure(ctx context.Context, start func(context.Context) (*interpreter, error)) (*interpreter, error) {
	t := k.tree
	w := k.tree.workspace
	t.mu.Lock()
	old := k.current
	if old != nil && old.Alive() {
		t.mu.Unlock()
		return old, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	k.current = nil
	k.lost = k.lost || old != nil
	k.count = 0
	t.mu.Unlock()
	if old != nil {
		old.close()
	}

	var in *interpreter
	err := k.admit(cancel)
	if err == nil {
		in, err = start(ctx)
	}
	if err == nil {
		w.hub.warn("recording a kernel", w.hub.store.SaveKernel(store.Kernel{Workspace: w.ID, Tree: t.Name, Name: k.name, Language: k.language}))
	}
	t.mu.Lock()
	k.current = in
	k.starting = nil
	t.mu.Unlock()
	if err != nil {
		k.forgetIfUnused()
		return nil, err
	}
	in.site.tasks.Done() // only now can the end of the site find the interpreter
	if !in.site.usable() {
		t.dropKernels(in.site)
	}
	k.announce("started")
	go k.watch(in)
	t.forgetDeadKernels()
	return in, nil
}

// admit marks the slot as starting, if the workspace has room for another kernel.
func (k *slot) admit(cancel context.CancelCauseFunc) error {
	w := k.tree.workspace
	w.admitting.Lock()
	defer w.admitting.Unlock()
	alive := 0
	for _, t := range w.Trees() {
		t.mu.Lock()
		for _, other := range t.kernels {
			if other.alive() {
				alive++
			}
		}
		t.mu.Unlock()
	}
	if alive >= MaxKernels {
		return wire.Limit.Errorf("%d kernels are running in this workspace, which is the limit; end one with kernel_stop", MaxKernels)
	}
	k.tree.mu.Lock()
	defer k.tree.mu.Unlock()
	k.starting = cancel
	return nil
}

func (t *Tree) forgetDeadKernels() {
	if kernels := t.Kernels(); len(kernels) > maxSlots {
		if i := slices.IndexFunc(kernels, func(k KernelInfo) bool { return k.State == "dead" }); i >= 0 {
			t.workspace.hub.warn("forgetting a kernel", t.StopKernel(kernels[i].Name))
		}
	}
}

// dropKernels closes the interpreters of a site that has ended.
func (t *Tree) dropKernels(s *site) {
	var dropped []*interpreter
	t.mu.Lock()
	for _, k := range t.kernels {
		if k.current != nil && k.current.site == s {
			dropped = append(dropped, k.current)
			k.current = nil
			k.lost = true
		}
	}
	t.mu.Unlock()
	for _, in := range dropped {
		in.close()
	}
}

func (k *slot) announce(state string) {
	k.tree.workspace.feed.note(Activity{Kind: "kernel", State: state, Kernel: k.name, Call: store.Call{Tree: k.tree.Name, Summary: k.language}})
}

func (k *slot) announceDeath(in *interpreter) { in.death.Do(func() { k.announce("died") }) }

// watch announces a death between cells. It ends with the interpreter.
func (k *slot) watch(in *interpreter) {
	for alive := true; alive && in.AwaitExit() == nil; {
		_ = k.turn.enter(context.Background()) // after any rollback
		k.tree.mu.Lock()
		inUse := k.current == in && !k.removed
		k.tree.mu.Unlock()
		alive = in.Alive()
		if !alive && inUse {
			k.announceDeath(in)
		}
		k.turn.leave()
	}
}
