package workspace

import (
	"cmp"
	"os"

	"sandhub/hub/cgroup"
	"sandhub/hub/gitguard"
	"sandhub/hub/sandbox"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// instance is a running sandbox, together with the guard on its git.
type instance struct {
	*sandbox.Instance
	// guard is nil unless the sandbox is on a host directory.
	guard     *gitguard.Guard
	cleanedUp chan struct{}
	// overlays is the result of HoldOverlays. Whoever stops the instance closes it.
	overlays *os.File
}

// cleanUp waits for the sandbox's end. Its error is that of sandbox.Instance.Wait.
func (in *instance) cleanUp() (crash error) {
	defer close(in.cleanedUp)
	crash = in.Wait()
	if in.guard != nil {
		in.guard.Close()
	}
	return crash
}

// launch starts a sandbox for a tree. The first one also makes the workspace's cgroup and network. It needs the lock.
func (w *Workspace) launch(tree *Tree) (*instance, error) {
	if err := w.finishRestore(tree); err != nil {
		return nil, err
	}
	group := w.group.Load()
	if group == nil {
		var err error
		group, err = w.services.Cgroups.New(w.ID, cgroupLimits(w.limits()))
		if err != nil {
			return nil, err
		}
		w.group.Store(group)
		w.watchMemory()
	}
	w.removeUnknownSaves(tree)
	box, guard, err := w.startSandbox(tree, group)
	if err != nil {
		return nil, wire.Unavailable.Errorf("the workspace's sandbox cannot start: %v", err)
	}
	in := sandbox.NewInstance(box, group, tree.Clock, gitAdvisor(w.HostDir, box, tree.Name, guard))
	if guard != nil {
		guard.Serve(func(pid int, reason string) { in.Notify(supervisor.MarkOf(pid), reason) })
	}
	started := &instance{Instance: in, guard: guard, cleanedUp: make(chan struct{})}
	if len(tree.layers().Lower) > 0 {
		started.overlays = box.HoldOverlays()
	}
	return started, nil
}

func (w *Workspace) startSandbox(tree *Tree, group *cgroup.Group) (*sandbox.Sandbox, *gitguard.Guard, error) {
	spec, err := w.specOf(tree)
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(w.checkSystem(), w.services.prepareTrust(w.Settings())); err != nil {
		return nil, nil, err
	}
	spec.Group = group
	spec.Memory = *w.limits().MemoryMB << 20
	spec.Network = w.network.namespace
	spec.HostNetwork = w.Network().Mode == HostNetwork
	if w.proxied() {
		spec.Env = proxyEnvironment()
	}
	if err := spec.Prepare(); err != nil {
		return nil, nil, err
	}
	guard, err := w.services.prepareGit(&spec, w.HostDir, w.services.Data.Tree(w.ID, tree.Name))
	if err != nil {
		return nil, nil, err
	}
	box, err := w.services.Launcher.Start(spec)
	if err == nil && w.proxied() {
		err = w.network.open(box, w.rules(), w.uplink(), w.proxyHooks())
		if err != nil {
			box.Stop()
		}
	}
	if err != nil && guard != nil {
		guard.Close()
	}
	return box, guard, err
}

// specOf describes a tree's sandbox. In a host directory, commands run as the directory's owner.
func (w *Workspace) specOf(tree *Tree) (sandbox.Spec, error) {
	spec := tree.layout
	w.services.mountLayers(&spec, w.services.Data.Tree(w.ID, tree.Name), tree.layers())
	if w.HostDir == "" {
		return spec, nil
	}
	if err := checkHostPath("dir", w.HostDir, w.services.Data.HostDir); err != nil {
		return spec, err
	}
	info, err := os.Stat(w.HostDir)
	if err == nil && sandbox.Self().UID == 0 {
		spec.User = sandbox.OwnerOf(info)
	}
	return spec, err
}

// unmount is for an instance that has ended. kept says that its tree keeps its directories.
func (w *Workspace) unmount(tree *Tree, in *instance, kept bool) {
	if len(tree.layers().Lower) == 0 {
		return
	}
	if !kept {
		w.services.Tasks.Go(func() { in.overlays.Close() })
		return
	}
	in.overlays.Close()
	spec, _ := w.specOf(tree) // it has the overlays in any case
	for _, overlay := range spec.Overlays() {
		w.services.Warn("recording an overlay's marks for backups", overlay.SaveMarks())
	}
}
