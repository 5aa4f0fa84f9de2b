package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// intercept serves a CONNECT to a host that gets secrets. The proxy is the TLS server for the sandbox,
// and a client of the real server, which it verifies.
func (p *Proxy) intercept(epoch context.Context, w http.ResponseWriter, connect *http.Request, allowed route) {
	target := connect.URL
	certificate, err := p.hooks.Certificate(canonical(target.Hostname()))
	if err != nil {
		unreachable(w, connect, err)
		return
	}
	client, release, err := acceptTunnel(epoch, w)
	if err != nil {
		return
	}
	defer release()
	transport := &http.Transport{
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, allowed, target.Host) },
		TLSClientConfig: &tls.Config{RootCAs: p.uplink.Roots}, TLSHandshakeTimeout: dialTimeout,
		ForceAttemptHTTP2: true, MaxConnsPerHost: maxStreams, IdleConnTimeout: time.Minute,
	}
	defer transport.CloseIdleConnections()
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.forwardWithSecrets(w, r, target, transport) }),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		BaseContext:       func(net.Listener) context.Context { return epoch },
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: discardLog,
	}
	_ = server.ServeTLS(newOneConnection(client), "", "") // it returns once the connection has closed
}

// maxStreams limits the requests that one intercepted connection has open.
const maxStreams = 16

func (p *Proxy) forwardWithSecrets(w http.ResponseWriter, r *http.Request, target *url.URL, transport http.RoundTripper) {
	asked := &url.URL{Host: r.Host}
	switch {
	case canonical(asked.Hostname()) != canonical(target.Hostname()) || cmp.Or(asked.Port(), "443") != target.Port():
		// A server with many sites would pass the secret on to whichever one the Host names.
		http.Error(w, fmt.Sprintf("sandhub: this connection is to %s, and the request's Host is %.260q; they must match", target.Host, r.Host), http.StatusMisdirectedRequest)
		return
	case r.Method == http.MethodTrace || r.Method == "TRACK" || r.Method == http.MethodConnect:
		http.Error(w, "sandhub: a host that gets a secret cannot be asked to echo or to relay a request", http.StatusMethodNotAllowed)
		return
	}
	secrets := substitution{secrets: p.currentRules().secretsFor(target.Hostname(), portOf(target))}
	r = r.Clone(r.Context())
	r.URL.Scheme = "https"
	r.URL.Host = target.Host
	if err := secrets.fillIn(r.Header); err != nil {
		http.Error(w, "sandhub: "+err.Error(), http.StatusBadGateway)
		return
	}
	askForPlainBody(r.Header)
	if secrets.used != nil {
		p.hooks.UsedSecrets(secrets.used, r.Method, r.Host)
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 has it anyway
	proxy := &httputil.ReverseProxy{
		Rewrite: keepRequest, Transport: transport, FlushInterval: -1, ErrorLog: discardLog,
		ModifyResponse: func(response *http.Response) error {
			secrets.hideIn(response.Header)
			secrets.maskBody(response)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, fmt.Sprintf("sandhub: %s cannot be reached: %s", target.Host, secrets.hide(err.Error())), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(hidingWriter{w, &secrets}, r)
	secrets.hideIn(w.Header()) // it now has the trailers
}

// oneConnection is a listener that has one connection, and fails once that has closed.
type oneConnection struct {
	next    chan net.Conn
	address net.Addr
}

func newOneConnection(conn net.Conn) oneConnection {
	listener := oneConnection{next: make(chan net.Conn, 1), address: conn.LocalAddr()}
	listener.next <- notifyingConn{conn, sync.OnceFunc(func() { close(listener.next) })}
	return listener
}

func (l oneConnection) Accept() (net.Conn, error) {
	if conn, ok := <-l.next; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l oneConnection) Close() error { return nil }

func (l oneConnection) Addr() net.Addr { return l.address }

type notifyingConn struct {
	net.Conn
	onClose func()
}

func (c notifyingConn) Close() error {
	defer c.onClose()
	return c.Conn.Close()
}
