package workspace

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"sandhub/hub/egress"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// The modes of a network. A network with no mode has a list of hosts.
const (
	NoNetwork     = "none"
	PublicNetwork = "public"
	HostNetwork   = "host"
)

const (
	// proxyPort is where a sandbox finds the hub's proxy, on its own loopback.
	proxyPort = 47128
	maxHosts  = 1000
)

// IsNetworkMode reports whether a word is one of the modes.
func IsNetworkMode(word string) bool {
	return slices.Contains([]string{NoNetwork, PublicNetwork, HostNetwork}, word)
}

func (w *Workspace) rules() egress.Rules {
	n := w.Network()
	rules := egress.Rules{Public: n.Mode == PublicNetwork, Hosts: n.Hosts, Secrets: w.secretsForProxy()}
	if filter := w.Settings().Filter(); filter != nil {
		rules.Filter, _ = egress.ParseFilter(filter.Deny, filter.Exempt) // checkFilter has accepted it
	}
	return rules
}

// Filter returns nil unless the settings have a filter that denies something.
func (s Settings) Filter() *wire.NetworkFilter {
	if s.NetworkFilter == nil || len(s.NetworkFilter.Deny) == 0 {
		return nil
	}
	return s.NetworkFilter
}

func checkFilter(filter *wire.NetworkFilter) error {
	if filter == nil {
		return nil
	}
	if len(filter.Deny) == 0 && len(filter.Exempt) > 0 {
		return wire.Invalid.Errorf(`network_filter has exempt but no deny; to allow only some destinations, deny "0.0.0.0/0" and "::/0"`)
	}
	if _, err := egress.ParseFilter(filter.Deny, filter.Exempt); err != nil {
		return wire.Invalid.Errorf("network_filter: %v", err)
	}
	return nil
}

func (s *Services) checkFilterApplies(settings Settings) error {
	if settings.Filter() != nil && s.networkOf(settings).Mode == HostNetwork {
		return wire.Invalid.Errorf(`a network filter needs the hub's proxy, which the network "host" does not use; choose another network, or give "network_filter": {}`)
	}
	return nil
}

// enforceable returns the network that the backend gives in place of n.
func (s *Services) enforceable(n wire.Network) wire.Network {
	switch {
	case s.Launcher.Promises(sandbox.OwnNetwork) || n.Mode == HostNetwork:
		return n
	case s.Launcher.Promises(sandbox.CutsNetwork):
		return wire.Network{Mode: NoNetwork}
	}
	return wire.Network{Mode: HostNetwork}
}

func (s *Services) checkNetwork(n *wire.Network) error {
	if n == nil {
		return nil
	}
	isList := n.Mode == "" && n.Hosts != nil
	if !IsNetworkMode(n.Mode) && !isList || len(n.Hosts) > maxHosts {
		return wire.Invalid.Errorf(`network is %.100q; use "none", "public", "host", or a list of up to %d hosts`, n.Mode, maxHosts)
	}
	for _, host := range n.Hosts {
		if err := egress.CheckHost(host); err != nil {
			return wire.Invalid.Errorf("network: %v", err)
		}
	}
	if instead := s.enforceable(*n); instead.Mode != n.Mode {
		return wire.Invalid.Errorf("the sandbox %s cannot enforce that network; use %q, or run the hub with bwrap", s.Launcher.Backend().Kind(), instead.Mode)
	}
	return nil
}

// Network is the network in force.
func (w *Workspace) Network() wire.Network { return w.services.networkOf(w.Settings()) }

func (s *Services) networkOf(settings Settings) wire.Network {
	network := *cmp.Or(settings.Network, s.Defaults.Network, &wire.Network{Mode: PublicNetwork})
	if settings.Network == nil && network.Mode == HostNetwork && settings.Filter() != nil { // the default must not undo a filter
		network.Mode = PublicNetwork
	}
	return s.enforceable(network)
}

// proxied reports whether the workspace has a network namespace of its own, with the proxy in it.
// A workspace with no network has one too, so that the proxy can tell its commands why they fail.
func (w *Workspace) proxied() bool { return w.services.isProxied(w.Settings()) }

func (s *Services) isProxied(settings Settings) bool {
	return s.Launcher.Promises(sandbox.OwnNetwork) && s.networkOf(settings).Mode != HostNetwork
}

func (w *Workspace) proxyHooks() egress.Hooks {
	return egress.Hooks{Refused: w.reportRefusal, Certificate: w.services.issueCertificate, UsedSecrets: w.reportSecrets}
}

func (w *Workspace) uplink() egress.Uplink {
	uplink := w.services.Uplink
	uplink.DialLoopback = w.dialLoopback
	return uplink
}

// reportRefusal tells the watchers, and the command that asked. Most clients show only the status of
// a proxy's answer, and not its text.
func (w *Workspace) reportRefusal(refusal *egress.Refusal, clientPort int) {
	w.services.Refusals.Add(1)
	w.Feed.Publish(wire.Activity{Kind: "network", State: "refused", Call: wire.Call{Summary: refusal.Error(), Error: wire.Refused}})
	for _, in := range w.liveInstances() {
		in.Notify(in.Owner(clientPort), refusal.Error())
	}
}

func proxyEnvironment() []string {
	address := fmt.Sprintf("=http://127.0.0.1:%d", proxyPort)
	const local = "=localhost,127.0.0.1,127.0.0.0/8,::1,0.0.0.0,sandbox"
	return []string{
		"http_proxy" + address, "https_proxy" + address, "HTTP_PROXY" + address, "HTTPS_PROXY" + address,
		"no_proxy" + local, "NO_PROXY" + local, "NODE_USE_ENV_PROXY=1",
	}
}

// network is the namespace that a workspace's sandboxes share, and the proxy in it. Both are nil while it is closed.
type network struct {
	namespace *os.File
	proxy     *egress.Proxy
}

// open keeps the namespace of a first sandbox for the later ones, and serves the proxy in it. It does nothing if the network is open.
func (n *network) open(box *sandbox.Sandbox, rules egress.Rules, uplink egress.Uplink, hooks egress.Hooks) error {
	if n.namespace != nil {
		return nil
	}
	listener, err := box.Listen(proxyPort)
	if err != nil {
		return err
	}
	n.namespace, err = box.Network()
	if err != nil {
		listener.Close()
		return err
	}
	n.proxy = egress.Serve(listener, rules, uplink, hooks)
	return nil
}

func (n *network) setRules(rules egress.Rules) {
	if n.proxy != nil {
		n.proxy.SetRules(rules)
	}
}

func (n *network) close() {
	if n.namespace != nil {
		n.proxy.Close()
		n.namespace.Close()
		*n = network{}
	}
}
