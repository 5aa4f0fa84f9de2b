package workspace

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"
	"unicode"

	"sandhub/hub/process"
	"sandhub/session/wire"
)

const (
	maxLabels     = 64
	maxLabelName  = 128
	maxLabelValue = 1024
)

// Settings are a workspace's own choices. What is nil follows the Defaults. Nobody changes what they point to.
type Settings struct {
	Env           map[string]string
	IdleTimeoutMS *int64
	Network       *wire.Network
	NetworkFilter *wire.NetworkFilter
	Limits        *wire.Limits
	Secrets       map[string]Secret
	Labels        map[string]string
	DeleteAfterMS *int64
}

// ParseSettings refuses settings that are invalid, or that this hub cannot enforce. It encrypts the secrets.
func (s *Services) ParseSettings(given wire.Settings) (Settings, error) {
	if err := cmp.Or(process.CheckEnv(given.Env), CheckLimits(given.Limits), s.checkNetwork(given.Network), checkFilter(given.NetworkFilter), CheckLabels(given.Labels)); err != nil {
		return Settings{}, err
	}
	secrets, err := s.encryptSecrets(given.Secrets)
	return Settings{
		Env: given.Env, IdleTimeoutMS: given.IdleTimeoutMS, Network: given.Network, NetworkFilter: given.NetworkFilter, Limits: given.Limits,
		Secrets: secrets, Labels: given.Labels, DeleteAfterMS: given.DeleteAfterMS,
	}, err
}

// CheckSettings refuses all the settings of a workspace, if this hub cannot enforce them together.
func (s *Services) CheckSettings(settings Settings) error {
	return cmp.Or(s.checkNetwork(settings.Network), s.checkFilterApplies(settings), s.checkSecrets(settings))
}

// CheckLabels refuses labels that a workspace cannot have.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return wire.Limit.Errorf("there are %d labels, above the limit of %d; use fewer", len(labels), maxLabels)
	}
	for name, value := range labels {
		if name == "" || len(name) > maxLabelName || strings.Contains(name, "=") || strings.ContainsFunc(name, unicode.IsControl) {
			return wire.Invalid.Errorf("%.100q cannot be a label's name; use up to %d bytes, with no = and no control character", name, maxLabelName)
		}
		if len(value) > maxLabelValue {
			return wire.Limit.Errorf("the label %q has %d bytes, above the limit of %d; keep longer text in a file", name, len(value), maxLabelValue)
		}
	}
	return nil
}

// Inherit returns the settings of a copy: those of its source, with the given ones on top, variable by variable.
// Labels and expiry belong to one workspace, as its name does.
func Inherit(source, given Settings) Settings {
	settings := merge(source, given)
	settings.Env = union(source.Env, given.Env)
	settings.Secrets = union(source.Secrets, given.Secrets)
	for name := range given.Env {
		if _, isSecret := given.Secrets[name]; !isSecret {
			delete(settings.Secrets, name)
		}
	}
	settings.Labels = given.Labels
	settings.DeleteAfterMS = given.DeleteAfterMS
	return settings
}

func union[V any](base, top map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}

// merge returns the settings of base, with those that changes has on top.
func merge(base, changes Settings) Settings {
	base.Env = replace(base.Env, changes.Env, nil)
	base.Secrets = replace(base.Secrets, changes.Secrets, nil)
	base.Labels = replace(base.Labels, changes.Labels, nil)
	base.IdleTimeoutMS = cmp.Or(changes.IdleTimeoutMS, base.IdleTimeoutMS)
	base.DeleteAfterMS = cmp.Or(changes.DeleteAfterMS, base.DeleteAfterMS)
	base.Network = cmp.Or(changes.Network, base.Network)
	base.NetworkFilter = cmp.Or(changes.NetworkFilter, base.NetworkFilter)
	if changes.Limits != nil {
		base.Limits = new(firstLimits(changes.Limits, base.Limits))
	}
	return base
}

// replace returns present if given is nil, and otherwise given with the present entries of the names in keep.
func replace[V any](present, given map[string]V, keep []string) map[string]V {
	if given == nil {
		return present
	}
	replaced := maps.Clone(given)
	for _, name := range keep {
		if value, isSet := present[name]; isSet {
			replaced[name] = value
		}
	}
	return replaced
}

// Settings returns the workspace's own choices.
func (w *Workspace) Settings() Settings { return *w.settings.Load() }

func (w *Workspace) idleTimeout() time.Duration {
	if w.pooled.Load() {
		return 0
	}
	if own := w.Settings().IdleTimeoutMS; own != nil {
		return time.Duration(*own) * time.Millisecond
	}
	return w.services.Defaults.IdleTimeout
}

// Update changes the settings. Running commands get the new limits, hosts and values of secrets at once. Of
// them, only kernels get a new environment, with their next cell. A move to or from the host's network stops the workspace.
func (w *Workspace) Update(ctx context.Context, args wire.WorkspaceUpdate) error {
	changes, err := w.services.ParseSettings(args.Settings)
	if err != nil {
		return err
	}
	if err := w.lockToChange(ctx); err != nil {
		return err
	}
	defer w.unlock()
	present := w.Settings()
	changes.Env = replace(present.Env, changes.Env, args.KeepEnv)
	changes.Secrets = replace(present.Secrets, changes.Secrets, args.KeepSecrets)
	settings := merge(present, changes)
	if args.Secrets != nil || args.Network != nil || args.NetworkFilter != nil {
		if err := cmp.Or(w.services.checkFilterApplies(settings), w.services.checkSecrets(settings)); err != nil {
			return err
		}
	}
	if changes.DeleteAfterMS != nil { // it counts from now
		w.machine.touch()
	}
	if err := w.services.Store.SetSettings(w.ID, encodeSettings(settings), w.machine.lastActive().UnixNano()); err != nil {
		return err
	}
	hadHostNetwork := w.Network().Mode == HostNetwork
	w.memory.updating.Store(true)
	defer w.memory.updating.Store(false)
	w.settings.Store(&settings)
	w.machine.setTimeout(w.idleTimeout())

	usesTooMuch := w.applyLimits()
	if usesTooMuch || hadHostNetwork != (w.Network().Mode == HostNetwork) {
		w.stop(always, ErrStopped)
	}
	w.network.setRules(w.rules())
	w.Feed.Publish(wire.Activity{Kind: "workspace", State: "updated"})
	return nil
}
