package workspace

import (
	"context"
	"maps"
	"time"

	"sandhub/kernel"
	"sandhub/session/wire"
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
func (w *Workspace) CanTake(settings wire.Settings) bool {
	s := w.services
	now, next := w.limits(), s.limitsOf(settings)
	if *now.MemoryMB != *next.MemoryMB || *now.CPUs != *next.CPUs || *now.PIDs != *next.PIDs { // a kernel's variables and limits follow from these
		return false
	}
	if (w.Network().Mode == HostNetwork) != (s.networkOf(settings).Mode == HostNetwork) {
		return false
	}
	for name := range w.newVariables(settings) {
		if !kernel.CanSetLive(name) && w.Main().Kernels.Processes() > 0 {
			return false
		}
	}
	return true
}

func (w *Workspace) newVariables(settings wire.Settings) map[string]string {
	env := maps.Clone(settings.Env)
	maps.DeleteFunc(env, func(name, value string) bool {
		present, isSet := w.Settings().Env[name]
		return isSet && present == value
	})
	return env
}

// Take gives a pooled workspace settings for which CanTake is true. After an error, it must be deleted.
func (w *Workspace) Take(ctx context.Context, settings wire.Settings) error {
	if env := w.newVariables(settings); len(env) > 0 {
		if err := w.Main().Kernels.SetEnvironment(ctx, env); err != nil {
			return err
		}
	}
	if err := w.lock(ctx); err != nil {
		return err
	}
	defer w.unlock()
	w.settings.Store(&settings)
	w.network.setRules(rulesOf(w.Network()))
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
	w.machine.setTimeout(w.idleTimeout())
	return nil
}
