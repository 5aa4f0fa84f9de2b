package workspace

import (
	"context"
	"time"

	"sandhub/kernel"
)

// WarmUp starts a pooled workspace's sandbox and restores its kernels, but starts none of its processes.
func (w *Workspace) WarmUp(ctx context.Context) error {
	lease, err := w.Use(ctx, w.Main(), WakePaused)
	if err != nil {
		return err
	}
	defer lease.Release()
	return w.Main().Kernels.RestoreAll(ctx, lease.Spawn)
}

// IsWarm is false once a pooled workspace has had to make room for others.
func (w *Workspace) IsWarm() bool {
	current := w.machine.current()
	return current == running || current == paused
}

// CanTake reports whether a pooled workspace would, with other settings, be as one that had started with them.
func (w *Workspace) CanTake(settings Settings) bool {
	s := w.services
	now, next := w.limits(), s.limitsOf(settings)
	if *now.MemoryMB != *next.MemoryMB || *now.CPUs != *next.CPUs || *now.PIDs != *next.PIDs { // a kernel's variables and limits follow from these
		return false
	}
	if (w.Network().Mode == HostNetwork) != (s.networkOf(settings).Mode == HostNetwork) {
		return false
	}
	present := w.Settings().variables()
	for name, value := range settings.variables() {
		old, isSet := present[name]
		if (!isSet || old != value) && !kernel.CanSetLive(name) && w.Main().Kernels.Processes() > 0 {
			return false
		}
	}
	return true
}

// Take gives a pooled workspace settings for which CanTake is true. After an error, it must be deleted.
func (w *Workspace) Take(ctx context.Context, settings Settings) error {
	if err := w.lock(ctx); err != nil {
		return err
	}
	defer w.unlock()
	w.settings.Store(&settings)
	w.network.setRules(w.rules())
	return nil
}

// HandOut makes a pooled workspace an ordinary one, with a name. No client may know it yet.
func (w *Workspace) HandOut(name string) error {
	now := time.Now()
	if err := w.services.Store.HandOut(w.ID, name, encodeSettings(w.Settings()), now.UnixNano()); err != nil {
		return err
	}
	w.Name = name
	w.CreatedAt = now
	w.pooled.Store(false)
	w.machine.touch()
	w.machine.setTimeout(w.idleTimeout())
	return nil
}
