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

// maxConnections bounds those of one workspace. More wait their turn.
const maxConnections = 256

var silent = log.New(io.Discard, "", 0)

// Proxy is an HTTP and CONNECT proxy for one workspace.
type Proxy struct {
	outside Outside
	refused func(refusal *Refusal, clientPort int)
	server  *http.Server
	tasks   sync.WaitGroup

	mu    sync.Mutex
	rules Rules
	// epoch ends when the rules change, and takes the open connections along. It is nil once closed.
	epoch context.Context
	end   context.CancelFunc
}

// Serve serves listener until Close. refused learns of each refusal before the client does.
func Serve(listener net.Listener, rules Rules, outside Outside, refused func(refusal *Refusal, clientPort int)) *Proxy {
	p := &Proxy{outside: outside, refused: refused, rules: rules}
	p.epoch, p.end = context.WithCancel(context.Background())
	p.server = &http.Server{Handler: p, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: silent}
	p.tasks.Go(func() { _ = p.server.Serve(netutil.LimitListener(listener, maxConnections)) })
	return p
}

// SetRules replaces the rules, and cuts the connections that the old ones allowed.
func (p *Proxy) SetRules(rules Rules) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
	p.rules = rules
	p.epoch, p.end = context.WithCancel(context.Background())
}

// Close cuts every connection, and waits for their ends.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.end()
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
	way, err := p.judge(r, rules, target)
	switch refusal, refused := errors.AsType[*Refusal](err); {
	case refused:
		client, _ := netip.ParseAddrPort(r.RemoteAddr)
		p.refused(refusal, int(client.Port()))
		http.Error(w, refusal.Error(), http.StatusForbidden)
	case err != nil:
		unreachable(w, r, err)
	case tunnel:
		p.tunnel(epoch, w, r, way)
	default:
		p.forward(w, r, way)
	}
}

func unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New(lookup.Err) // without the address of the host's resolver
	}
	http.Error(w, fmt.Sprintf("sandhub: %.260q cannot be reached: %v", r.URL.Host, err), http.StatusBadGateway)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, way route) {
	transport := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, Proxy: http.ProxyURL(way.upstream),
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			if way.upstream != nil {
				return p.outside.Dial(ctx, address)
			}
			return p.dialDirect(ctx, way.addresses)
		},
	}
	keepQuery := func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery }
	(&httputil.ReverseProxy{Rewrite: keepQuery, Transport: transport, ErrorHandler: unreachable, ErrorLog: silent}).ServeHTTP(w, r)
}

func (p *Proxy) tunnel(epoch context.Context, w http.ResponseWriter, r *http.Request, way route) {
	var far net.Conn
	var err error
	if way.upstream != nil {
		far, err = p.dialThrough(r.Context(), way.upstream, r.URL.Host)
	} else {
		far, err = p.dialDirect(r.Context(), way.addresses)
	}
	if err != nil {
		unreachable(w, r, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(epoch, func() { near.Close(); far.Close() })()
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(far, buffered.Reader)
		_ = closeWrite(far)
	})
	_, _ = io.Copy(near, far)
	near.Close()
	far.Close()
	sending.Wait()
}
