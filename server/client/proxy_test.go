package client_test

import (
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy stands between a client and a hub on loopback, and fails as networks do.
type proxy struct {
	url string
	// target is the hub's URL.
	target atomic.Pointer[string]
	// While within is above 0, each new connection is cut after a random number of bytes up to that, in either direction.
	within atomic.Int64
	cuts   atomic.Int64
	// refusing closes new connections at once.
	refusing atomic.Bool

	mu    sync.Mutex
	links []*proxied
}

type proxied struct {
	client, hub net.Conn
	left        atomic.Int64
	silent      atomic.Bool
}

func newProxy(t *testing.T, hubURL string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &proxy{url: "http://" + listener.Addr().String()}
	p.target.Store(&hubURL)
	var accepting, tasks sync.WaitGroup
	t.Cleanup(func() { listener.Close(); accepting.Wait(); p.cut(); tasks.Wait() })
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			hub, err := net.Dial("tcp", strings.TrimPrefix(*p.target.Load(), "http://"))
			if err != nil {
				client.Close()
				continue
			}
			l := &proxied{client: client, hub: hub}
			if l.left.Store(1 << 60); p.refusing.Load() {
				l.close()
			} else if within := p.within.Load(); within > 0 {
				l.left.Store(1 + rand.Int64N(within))
			}
			p.mu.Lock()
			p.links = append(p.links, l)
			p.mu.Unlock()
			tasks.Go(func() { p.carry(l, client, hub) })
			tasks.Go(func() { p.carry(l, hub, client) })
		}
	})
	return p
}

func (l *proxied) close() { l.client.Close(); l.hub.Close() }

func (p *proxy) carry(l *proxied, from io.Reader, to io.Writer) {
	defer l.close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if left := l.left.Add(int64(-n)); left <= 0 {
			if part := int64(n) + left; part > 0 {
				p.cuts.Add(1)
				_, _ = to.Write(buffer[:part])
			}
			return
		}
		if !l.silent.Load() {
			_, _ = to.Write(buffer[:n]) // the other direction's read reports it
		}
	}
}

func (p *proxy) each(do func(*proxied)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		do(l)
	}
}

// cut ends the connections that are open.
func (p *proxy) cut() { p.each((*proxied).close) }

// silence drops all that the open connections carry, and tells nobody.
func (p *proxy) silence() { p.each(func(l *proxied) { l.silent.Store(true) }) }
