package workspace

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"sandhub/hub/process"
)

const (
	// wakeGrace is how long a server that has just been started again may take to listen.
	wakeGrace = 15 * time.Second
	dialPause = 20 * time.Millisecond
)

func (w *Workspace) liveInstances() (live []*instance) {
	for _, tree := range w.Trees() {
		if in := tree.liveInstance(); in != nil {
			live = append(live, in)
		}
	}
	return live
}

// Ports lists the TCP ports that accept connections in the workspace.
func (w *Workspace) Ports() (ports []int, _ error) {
	for _, in := range w.liveInstances() {
		found, err := in.Ports()
		if err != nil {
			return nil, in.Explain(err)
		}
		ports = append(ports, found...)
	}
	slices.Sort(ports)
	return slices.DeleteFunc(slices.Compact(ports), func(port int) bool { return port == proxyPort && w.proxied() }), nil
}

// Dial connects to a port of a running workspace. It waits for a server that a wake has just started.
func (w *Workspace) Dial(ctx context.Context, port int) (conn net.Conn, err error) {
	justRestarted := func(p *process.Process) bool {
		return p.Running() && p.Restarts > 0 && time.Since(p.StartedAt) < wakeGrace
	}
	for {
		err = ErrStopped
		for _, in := range w.liveInstances() {
			conn, err = in.Dial(netip.Addr{}, port)
			if err == nil {
				return conn, nil
			}
		}
		if !slices.ContainsFunc(w.Processes.Detached(), justRestarted) {
			return nil, err
		}
		select {
		case <-time.After(dialPause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// dialLoopback connects to an address of the workspace's own loopback, for its proxy.
func (w *Workspace) dialLoopback(address netip.AddrPort) (net.Conn, error) {
	live := w.liveInstances()
	if len(live) == 0 {
		return nil, ErrStopped
	}
	if address.Port() == proxyPort {
		return nil, errors.New("it is the proxy itself")
	}
	return live[0].Dial(address.Addr(), int(address.Port()))
}

// Owns reports whether whatever listens on a port is one of the workspace's commands.
func (w *Workspace) Owns(port int) bool {
	if w.proxied() {
		return port != proxyPort
	}
	ports, _ := w.Ports()
	return slices.Contains(ports, port)
}
