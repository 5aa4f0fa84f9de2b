package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections limits one workspace's open connections. Further ones wait.
const maxConnections = 256

var discardLog = log.New(io.Discard, "", 0)

// Hooks are what a proxy needs of its workspace.
type Hooks struct {
	// Refused is called for each refusal, before the client gets its answer.
	Refused func(refusal *Refusal, clientPort int)
	// Certificate returns one for a host of a secret, which the sandbox trusts.
	Certificate func(host string) (tls.Certificate, error)
	// UsedSecrets is called before a request with their values is sent.
	UsedSecrets func(names []string, method, host string)
}

// Proxy is an HTTP and CONNECT proxy for one workspace.
type Proxy struct {
	uplink Uplink
	hooks  Hooks
	server *http.Server
	tasks  sync.WaitGroup

	mu    sync.Mutex
	rules Rules
	// epoch is cancelled when the rules change, which closes the open connections. It is nil after Close.
	epoch       context.Context
	cancelEpoch context.CancelFunc
}

// Serve serves listener until Close.
func Serve(listener net.Listener, rules Rules, uplink Uplink, hooks Hooks) *Proxy {
	p := &Proxy{uplink: uplink, hooks: hooks, rules: rules}
	p.epoch, p.cancelEpoch = context.WithCancel(context.Background())
	p.server = &http.Server{Handler: p, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: discardLog}
	p.tasks.Go(func() { _ = p.server.Serve(netutil.LimitListener(listener, maxConnections)) })
	return p
}

// SetRules replaces the rules. If that changes any hosts, it closes the connections that were opened under the old ones.
func (p *Proxy) SetRules(rules Rules) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.rules.reachSameHosts(rules) {
		p.cancelEpoch()
		p.epoch, p.cancelEpoch = context.WithCancel(context.Background())
	}
	p.rules = rules
}

func (p *Proxy) currentRules() Rules {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rules
}

// Close closes every connection, and waits for their handlers to return.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.cancelEpoch()
	p.epoch = nil
	p.mu.Unlock()
	p.server.Close()
	p.tasks.Wait()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	rules := p.rules
	epoch := p.epoch
	if epoch != nil {
		p.tasks.Add(1)
		defer p.tasks.Done()
	}
	p.mu.Unlock()
	tunnel := r.Method == http.MethodConnect
	if epoch == nil || !tunnel && r.URL.Scheme != "http" {
		http.Error(w, "sandhub: this is a proxy, for http:// addresses and CONNECT", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(epoch, cancel)()
	r = r.WithContext(ctx)

	target := r.URL
	if tunnel {
		target = &url.URL{Scheme: "https", Host: r.URL.Host}
	}
	allowed, err := p.resolveRoute(r, rules, target)
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case refused:
		client, _ := netip.ParseAddrPort(r.RemoteAddr)
		p.hooks.Refused(refusal, int(client.Port()))
		http.Error(w, refusal.Error(), http.StatusForbidden)
	case err != nil:
		unreachable(w, r, err)
	case tunnel && rules.secretsFor(target.Hostname(), portOf(target)) != nil:
		p.intercept(epoch, w, r, allowed)
	case tunnel:
		p.tunnel(epoch, w, r, allowed)
	default:
		p.forward(w, r, allowed)
	}
}

func unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New(lookup.Err) // hide the address of the host's resolver
	}
	http.Error(w, fmt.Sprintf("sandhub: %.260q cannot be reached: %v", r.URL.Host, err), http.StatusBadGateway)
}

// keepRequest puts back what httputil.ReverseProxy takes out of a request, for the sake of servers behind it.
func keepRequest(request *httputil.ProxyRequest) {
	request.Out.URL.RawQuery = request.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := request.In.Header[name]; values != nil {
			request.Out.Header[name] = values
		}
	}
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, allowed route) {
	transport := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, Proxy: http.ProxyURL(allowed.upstream),
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			if allowed.upstream != nil {
				return p.uplink.Dial(ctx, address)
			}
			return p.dialDirect(ctx, allowed)
		},
	}
	(&httputil.ReverseProxy{Rewrite: keepRequest, Transport: transport, ErrorHandler: unreachable, ErrorLog: discardLog}).ServeHTTP(w, r)
}

// acceptTunnel answers a CONNECT, and returns its connection. That closes when epoch ends, or at release.
func acceptTunnel(epoch context.Context, w http.ResponseWriter) (_ net.Conn, release func(), _ error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	unhook := context.AfterFunc(epoch, func() { conn.Close() })
	release = func() {
		unhook()
		conn.Close()
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	return bufferedConn{conn, buffered.Reader}, release, nil
}

func (p *Proxy) tunnel(epoch context.Context, w http.ResponseWriter, r *http.Request, allowed route) {
	remote, err := p.dial(r.Context(), allowed, r.URL.Host)
	if err != nil {
		unreachable(w, r, err)
		return
	}
	defer remote.Close()
	defer context.AfterFunc(epoch, func() { remote.Close() })()
	client, release, err := acceptTunnel(epoch, w)
	if err != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(remote, client)
		_ = closeWrite(remote)
	})
	_, _ = io.Copy(client, remote)
	release()
	remote.Close()
	sending.Wait()
}
