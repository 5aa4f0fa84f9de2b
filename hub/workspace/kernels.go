package workspace

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sandhub/hub/events"
	"sandhub/hub/files"
	"sandhub/hub/process"
	"sandhub/hub/store"
	"sandhub/hub/volume"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// saveKernels saves the kernels of an instance that is stopping. The tree's other processes stay frozen meanwhile.
func (w *Workspace) saveKernels(tree *Tree, in *instance) {
	err := tree.Kernels.SaveAll(w.services.Data.Space().RoomForSaves(), func(saving []*process.Interpreter) {
		var marks []uint64
		for _, interpreter := range saving {
			marks = append(marks, interpreter.Mark())
		}
		in.Freeze(marks...)
	})
	if err != nil {
		w.services.Log.Warn("a kernel could not be saved", "workspace", w.ID, "tree", tree.Name, "error", err)
	}
}

// makeRoomForSaves doubles the memory of a workspace that is stopping. A kernel near its limit would otherwise be killed while it saves.
func (w *Workspace) makeRoomForSaves() {
	limits := cgroupLimits(w.limits())
	if group := w.group.Load(); group != nil && limits.MemoryBytes > 0 {
		limits.MemoryBytes = 2 * max(limits.MemoryBytes, group.Usage().MemoryBytes)
		w.services.Warn("raising a limit for a save", group.Limit(limits))
	}
}

// lendRoomForSaves is makeRoomForSaves for a workspace that goes on. It needs the lock.
func (w *Workspace) lendRoomForSaves() {
	w.memory.updating.Store(true)
	w.makeRoomForSaves()
}

// takeBackRoomForSaves does nothing unless room has been lent. It needs the lock.
func (w *Workspace) takeBackRoomForSaves() {
	if !w.memory.updating.Load() {
		return
	}
	defer w.memory.updating.Store(false)
	if w.applyLimits() {
		w.stop(always, ErrStopped)
	}
}

// saveBytes returns the size of the kernels' saves on disk.
func (w *Workspace) saveBytes() (size int64) {
	for _, tree := range w.Trees() {
		entries, _ := os.ReadDir(tree.layout.State) // a new tree has no such directory
		for _, entry := range entries {
			if entry.IsDir() && strings.HasPrefix(entry.Name(), kernel.SavePrefix) {
				size += volume.Size(w.services.Life, filepath.Join(tree.layout.State, entry.Name()))
			}
		}
	}
	return size
}

// removeUnknownSaves removes what a crash has left of saves. The tree must have no instance.
func (w *Workspace) removeUnknownSaves(tree *Tree) {
	known := tree.Kernels.SaveNames()
	entries, _ := os.ReadDir(tree.layout.State) // a new tree has no such directory
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), kernel.SavePrefix) && !slices.Contains(known, entry.Name()) {
			w.services.Data.Discard(filepath.Join(tree.layout.State, entry.Name()))
		}
	}
}

// saveOf returns the save in a kernel's row, or nil.
func saveOf(row store.Kernel) *kernel.Save {
	if row.Save == "" {
		return nil
	}
	save := &kernel.Save{Name: row.Save, Count: row.Count}
	_ = json.Unmarshal([]byte(row.Lost), &save.Lost) // Saved has written it
	return save
}

// kernelObserver writes what happens to a tree's kernels to the database and the feed.
type kernelObserver struct {
	workspace, tree string
	// stateDir is the host's path of the directory that holds the saves.
	stateDir string
	services *Services
	feed     *events.Feed
}

func (o kernelObserver) Started(name, language string) {
	row := store.Kernel{Workspace: o.workspace, Tree: o.tree, Name: name, Language: language}
	o.services.Warn("recording a kernel", o.services.Store.AddKernel(row))
	o.publish("started", name, language)
}

func (o kernelObserver) Died(name, language string) { o.publish("died", name, language) }

func (o kernelObserver) Stopped(name, language string, forgotten bool) error {
	o.publish("stopped", name, language)
	if !forgotten {
		return nil
	}
	return o.services.Store.DeleteKernel(o.workspace, o.tree, name)
}

func (o kernelObserver) Saved(name, language string, save kernel.Save) {
	lost, _ := json.Marshal(save.Lost) // it holds only strings
	row := store.Kernel{Workspace: o.workspace, Tree: o.tree, Name: name, Language: language, Save: save.Name, Count: save.Count, Lost: string(lost)}
	o.services.Warn("recording a kernel's save", o.services.Store.SetKernelSave(row)) // this hub can use the save even so
}

// DiscardSave needs only one of its two steps to work, so a full disk does not stop it.
func (o kernelObserver) DiscardSave(save string) error {
	path := filepath.Join(o.stateDir, save)
	if o.services.Store.ClearKernelSave(o.workspace, o.tree, save) != nil {
		return files.RemoveAll(path)
	}
	o.services.Tasks.Go(func() { o.services.Data.Discard(path) })
	return nil
}

func (o kernelObserver) publish(state, name, language string) {
	o.feed.Publish(wire.Activity{Kind: "kernel", State: state, Kernel: name, Call: wire.Call{Tree: o.tree, Summary: language}})
}
