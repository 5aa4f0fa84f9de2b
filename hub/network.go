package hub

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"sandhub/hub/egress"
	"sandhub/hub/sandbox"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

// The modes of a Network.
const (
	NoNetwork     = "none"
	PublicNetwork = "public"
	HostNetwork   = "host"
)

const (
	// proxyPort is where a sandbox finds the hub's proxy, on its own loopback.
	proxyPort = 47128
	maxHosts  = 1000
	// wakeGrace is how long a server that has just been started again may take to listen.
	wakeGrace = 15 * time.Second
)

// Network is what a workspace can reach: a mode, or with none, a list of hosts.
type Network struct {
	Mode  string   `json:"mode,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

func (n Network) rules() egress.Rules {
	return egress.Rules{Public: n.Mode == PublicNetwork, Hosts: n.Hosts}
}

func (h *Hub) promises(promise sandbox.Promise) bool {
	return slices.Contains(h.Backend().Promises(), promise)
}

// enforceable returns the network that is in force in place of n.
func (h *Hub) enforceable(n Network) Network {
	switch {
	case h.promises(sandbox.OwnNetwork) || n.Mode == HostNetwork:
		return n
	case h.promises(sandbox.CutsNetwork):
		return Network{Mode: NoNetwork}
	}
	return Network{Mode: HostNetwork}
}

func (h *Hub) checkNetwork(n *Network) error {
	if n == nil {
		return nil
	}
	if !slices.Contains([]string{NoNetwork, PublicNetwork, HostNetwork}, n.Mode) && (n.Mode != "" || n.Hosts == nil) || len(n.Hosts) > maxHosts {
		return wire.Invalid.Errorf(`network is %.100q; use "none", "public", "host", or a list of up to %d hosts`, n.Mode, maxHosts)
	}
	for _, host := range n.Hosts {
		if err := egress.CheckHost(host); err != nil {
			return wire.Invalid.Errorf("network: %v", err)
		}
	}
	if instead := h.enforceable(*n); instead.Mode != n.Mode {
		return wire.Invalid.Errorf("the sandbox %s cannot enforce that network; use %q, or run the hub with bwrap", h.Backend(), instead.Mode)
	}
	return nil
}

// Network is the network in force.
func (w *Workspace) Network() Network { return w.hub.networkOf(w.Settings()) }

func (h *Hub) networkOf(s Settings) Network {
	return h.enforceable(*cmp.Or(s.Network, h.config.Network, &Network{Mode: PublicNetwork}))
}

// proxied reports whether the workspace has a network namespace of its own, with the proxy in it.
// So has one with no network, so that its commands are told why they fail.
func (w *Workspace) proxied() bool {
	return w.hub.promises(sandbox.OwnNetwork) && w.Network().Mode != HostNetwork
}

func proxyEnvironment() (env []string) {
	address := fmt.Sprintf("=http://127.0.0.1:%d", proxyPort)
	const local = "=localhost,127.0.0.1,::1,0.0.0.0,sandbox"
	return []string{
		"http_proxy" + address, "https_proxy" + address, "HTTP_PROXY" + address, "HTTPS_PROXY" + address,
		"no_proxy" + local, "NO_PROXY" + local, "NODE_USE_ENV_PROXY=1",
	}
}

// openNetwork keeps the namespace of a workspace's first sandbox for its others, and serves the
// proxy in it. It needs the gate.
func (w *Workspace) openNetwork(box *sandbox.Sandbox) (err error) {
	if w.namespace != nil || !w.proxied() {
		return nil
	}
	listener, err := box.Listen(proxyPort)
	if err != nil {
		return err
	}
	if w.namespace, err = box.Network(); err != nil {
		listener.Close()
		return err
	}
	w.proxy = egress.Serve(listener, w.Network().rules(), w.hub.config.Outside, w.refused)
	return nil
}

// closeNetwork needs the gate.
func (w *Workspace) closeNetwork() {
	if w.namespace != nil {
		w.proxy.Close()
		w.namespace.Close()
		w.namespace = nil
		w.proxy = nil
	}
}

// refused tells the watchers, and the command that asked: most clients show only the status of a
// proxy's answer, and not its words.
func (w *Workspace) refused(refusal *egress.Refusal, clientPort int) {
	w.hub.refusals.Add(1)
	w.feed.note(Activity{Kind: "network", State: "refused", Call: store.Call{Summary: refusal.Error(), Error: string(wire.Refused)}})
	for _, s := range w.sites() {
		s.tell(s.Owner(clientPort), refusal.Error())
	}
}

// Ports lists the TCP ports that accept connections in the workspace.
func (w *Workspace) Ports() (ports []int, _ error) {
	for _, s := range w.sites() {
		found, err := s.Ports()
		if err != nil {
			return nil, s.explain(err)
		}
		ports = append(ports, found...)
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port int) bool { return port == proxyPort && w.proxied() }), nil
}

// Dial connects to a port of a running workspace. It waits for a server that a wake has just started.
func (w *Workspace) Dial(ctx context.Context, port int) (conn net.Conn, err error) {
	for {
		err = errStopped
		for _, s := range w.sites() {
			if conn, err = s.Dial(port); err == nil {
				return conn, nil
			}
		}
		if !slices.ContainsFunc(w.Processes(), func(p *Process) bool {
			return p.Running() && p.Restarts > 0 && time.Since(p.StartedAt) < wakeGrace
		}) {
			return nil, err
		}
		select {
		case <-time.After(portPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
