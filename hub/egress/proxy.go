package egress

import (
	"context"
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

// Proxy is an HTTP and CONNECT proxy for one workspace.
type Proxy struct {
	uplink  Uplink
	refused func(refusal *Refusal, clientPort int)
	server  *http.Server
	tasks   sync.WaitGroup

	mu    sync.Mutex
	rules Rules
	// epoch is cancelled when the rules change, which closes the open connections. It is nil after Close.
	epoch       context.Context
	cancelEpoch context.CancelFunc
}

// Serve serves listener until Close. It calls refused for each refusal, before it answers the client.
func Serve(listener net.Listener, rules Rules, uplink Uplink, refused func(refusal *Refusal, clientPort int)) *Proxy {
	p := &Proxy{uplink: uplink, refused: refused, rules: rules}
	p.epoch, p.cancelEpoch = context.WithCancel(context.Background())
	p.server = &http.Server{Handler: p, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: discardLog}
	p.tasks.Go(func() { _ = p.server.Serve(netutil.LimitListener(listener, maxConnections)) })
	return p
}

// SetRules replaces the rules, and closes the connections that were opened under the old ones.
func (p *Proxy) SetRules(rules Rules) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cancelEpoch()
	p.rules = rules
	p.epoch, p.cancelEpoch = context.WithCancel(context.Background())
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
		p.refused(refusal, int(client.Port()))
		http.Error(w, refusal.Error(), http.StatusForbidden)
	case err != nil:
		unreachable(w, r, err)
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
	keepQuery := func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery }
	(&httputil.ReverseProxy{Rewrite: keepQuery, Transport: transport, ErrorHandler: unreachable, ErrorLog: discardLog}).ServeHTTP(w, r)
}

func (p *Proxy) tunnel(epoch context.Context, w http.ResponseWriter, r *http.Request, allowed route) {
	var remote net.Conn
	var err error
	if allowed.upstream != nil {
		remote, err = p.dialThrough(r.Context(), allowed.upstream, r.URL.Host)
	} else {
		remote, err = p.dialDirect(r.Context(), allowed)
	}
	if err != nil {
		unreachable(w, r, err)
		return
	}
	defer remote.Close()
	clientConn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer clientConn.Close()
	defer context.AfterFunc(epoch, func() {
		clientConn.Close()
		remote.Close()
	})()
	_, _ = io.WriteString(clientConn, "HTTP/1.1 200 Connection established\r\n\r\n")
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(remote, buffered.Reader)
		_ = closeWrite(remote)
	})
	_, _ = io.Copy(clientConn, remote)
	clientConn.Close()
	remote.Close()
	sending.Wait()
}
