package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"sandhub/session/wire"
)

// Settings are a workspace's own choices, as they are stored. What is nil follows the hub's Config.
type Settings struct {
	Env           map[string]string `json:"env,omitempty"`
	IdleTimeoutMS *int64            `json:"idle_timeout_ms,omitempty"`
	Network       *Network          `json:"network,omitempty"`
	Limits        Limits            `json:"limits,omitzero"`
}

func (h *Hub) checkSettings(s Settings) error {
	return cmp.Or(checkEnv(s.Env), s.Limits.check(), h.checkNetwork(s.Network))
}

func (s Settings) encode() string {
	encoded, _ := json.Marshal(s) // it holds only strings and numbers
	return string(encoded)
}

func checkEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return wire.Invalid.Errorf("env %.100q: a name cannot be empty or hold =, and neither a name nor a value can hold a NUL byte", name)
		}
		if len(name)+len(value) >= maxArgument {
			return wire.Limit.Errorf("env %.100q is above Linux's limit of 128 KiB; pass large data as stdin or in a file", name)
		}
	}
	return nil
}

// Settings returns the workspace's settings. The caller must not change what they point to.
func (w *Workspace) Settings() Settings {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.settings
}

// IdleTimeout is how long the workspace runs without activity. Zero is for ever.
func (w *Workspace) IdleTimeout() time.Duration { return w.hub.idleTimeout(w.Settings()) }

func (h *Hub) idleTimeout(s Settings) time.Duration {
	if s.IdleTimeoutMS != nil {
		return time.Duration(*s.IdleTimeoutMS) * time.Millisecond
	}
	return h.config.IdleTimeout
}

// Update changes the settings. Commands that are running keep the environment that they have, and
// get the new limits and hosts at once. A move to or from the host's network stops the workspace.
func (w *Workspace) Update(ctx context.Context, change func(*Settings)) error {
	if err := w.enterGate(ctx); err != nil {
		return err
	}
	defer w.gate.leave()
	h := w.hub
	before := w.Settings()
	settings := before
	change(&settings)
	checked := settings
	moves := settings.Network != before.Network
	if !moves { // it may date from another backend
		checked.Network = nil
	}
	if err := h.checkSettings(checked); err != nil {
		return err
	}
	if err := h.store.SetSettings(w.ID, settings.encode()); err != nil {
		return err
	}
	w.mu.Lock()
	w.settings = settings
	w.armIdleTimer()
	w.mu.Unlock()
	restart := (h.networkOf(before).Mode == HostNetwork) != (h.networkOf(settings).Mode == HostNetwork)
	if group := w.group.Load(); group != nil && group.Limit(w.Limits().forGroup()) != nil {
		restart = true // it uses more than it now may
	}
	w.halt(errStopped, func() bool { return restart })
	if moves && w.proxy != nil {
		w.proxy.SetRules(w.Network().rules())
	}
	return nil
}
