package workspace

import (
	"cmp"
	"context"
	"maps"
	"time"

	"sandhub/hub/process"
	"sandhub/session/wire"
)

// Inherit returns the settings of a copy: those of its source, with the given ones on top, variable by variable.
func Inherit(source, given wire.Settings) wire.Settings {
	settings := merge(source, given)
	settings.Env = map[string]string{}
	maps.Copy(settings.Env, source.Env)
	maps.Copy(settings.Env, given.Env)
	return settings
}

// merge returns the settings of base, with those that changes has on top.
func merge(base, changes wire.Settings) wire.Settings {
	if changes.Env != nil {
		base.Env = changes.Env
	}
	base.IdleTimeoutMS = cmp.Or(changes.IdleTimeoutMS, base.IdleTimeoutMS)
	base.Network = cmp.Or(changes.Network, base.Network)
	if changes.Limits != nil {
		base.Limits = new(firstLimits(changes.Limits, base.Limits))
	}
	return base
}

// CheckSettings refuses settings that are invalid, or that this hub cannot enforce.
func (s *Services) CheckSettings(settings wire.Settings) error {
	return cmp.Or(process.CheckEnv(settings.Env), CheckLimits(settings.Limits), s.checkNetwork(settings.Network))
}

// Settings returns the workspace's own choices. What is nil follows the Defaults. The caller must not change what they point to.
func (w *Workspace) Settings() wire.Settings { return *w.settings.Load() }

func (w *Workspace) idleTimeout() time.Duration {
	if w.pooled.Load() {
		return 0
	}
	if own := w.Settings().IdleTimeoutMS; own != nil {
		return time.Duration(*own) * time.Millisecond
	}
	return w.services.Defaults.IdleTimeout
}

// Update changes the settings. Running commands keep their environment, and get the new limits and
// hosts at once. A move to or from the host's network stops the workspace. A new env leaves the variables in keepEnv as they are.
func (w *Workspace) Update(ctx context.Context, changes wire.Settings, keepEnv []string) error {
	if err := w.services.CheckSettings(changes); err != nil {
		return err
	}
	if err := w.lock(ctx); err != nil {
		return err
	}
	defer w.unlock()
	changes.Env = maps.Clone(changes.Env)
	for _, name := range keepEnv {
		if value, isSet := w.Settings().Env[name]; isSet && changes.Env != nil {
			changes.Env[name] = value
		}
	}
	settings := merge(w.Settings(), changes)
	if err := w.services.Store.SetSettings(w.ID, encodeSettings(settings)); err != nil {
		return err
	}
	hadHostNetwork := w.Network().Mode == HostNetwork
	w.memory.updating.Store(true)
	defer w.memory.updating.Store(false)
	w.settings.Store(&settings)
	w.machine.setTimeout(w.idleTimeout())

	usesTooMuch := w.applyLimits()
	if usesTooMuch || hadHostNetwork != (w.Network().Mode == HostNetwork) {
		w.stop(always, errStopped)
	}
	if changes.Network != nil {
		w.network.setRules(rulesOf(w.Network()))
	}
	return nil
}
