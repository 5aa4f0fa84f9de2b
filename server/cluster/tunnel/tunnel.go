// Package tunnel connects the nodes of a cluster to each other, through the ports that their clients use.
//
// A request for Path is upgraded, and TLS then runs inside it. Each side shows a certificate from an authority whose key
// follows from the admin token. So only a node can read or join the traffic, whether or not the hubs serve HTTPS.
package tunnel

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"sandhub/session/wire"
)

const (
	// Path is the route at which a tunnel begins.
	Path        = "/v1/node"
	protocol    = "sandhub-node"
	dialTimeout = 5 * time.Second
)

// The purposes of a tunnel. What a client sends only ever travels in one for Relay, so it cannot pass for a node's own request.
const (
	Control = "control"
	Relay   = "relay"
)

// Endpoint is one node's end of all tunnels. It is the net.Listener of those that arrive.
type Endpoint struct {
	config  *tls.Config
	arrived chan net.Conn
	closed  chan struct{}
	close   func()
}

// hostOf returns what a node's certificate is for.
func hostOf(node string) string { return fmt.Sprintf("%.16x.node", sha256.Sum256([]byte(node))) }

// New returns the endpoint of the node with a name.
func New(adminToken string, clusterID []byte, node string) (*Endpoint, error) {
	seed, err := hkdf.Key(sha256.New, []byte(adminToken), clusterID, "sandhub nodes", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	authorityKey := ed25519.NewKeyFromSeed(seed)
	always := x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	template := always
	template.Subject = pkix.Name{CommonName: "sandhub cluster"}
	template.IsCA = true
	template.BasicConstraintsValid = true
	authority, err := issue(&template, &template, authorityKey.Public(), authorityKey)
	if err != nil {
		return nil, err
	}
	public, key, _ := ed25519.GenerateKey(nil) // the system's random source does not fail
	own := always
	own.DNSNames = []string{hostOf(node)}
	certificate, err := issue(&own, authority, public, authorityKey)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	e := &Endpoint{arrived: make(chan net.Conn), closed: make(chan struct{}), config: &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: key}}, MinVersion: tls.VersionTLS13, NextProtos: []string{Control, Relay},
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert, DynamicRecordSizingDisabled: true,
	}}
	e.close = sync.OnceFunc(func() { close(e.closed) })
	return e, nil
}

func issue(template, parent *x509.Certificate, public any, key ed25519.PrivateKey) (*x509.Certificate, error) {
	encoded, err := x509.CreateCertificate(rand.Reader, template, parent, public, key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(encoded)
}

// Dial opens a tunnel to the node with a name, whose hub is at an address.
func (e *Endpoint) Dial(ctx context.Context, node, address, purpose string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	hub, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	port := hub.Port()
	if port == "" {
		port = hub.Scheme
	}
	outer, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(hub.Hostname(), port))
	if err != nil {
		return nil, err
	}
	if hub.Scheme == "https" { // the inner TLS tells who is there, so a hub's own certificate need not name its address
		outer = tls.Client(outer, &tls.Config{ServerName: hub.Hostname(), InsecureSkipVerify: true})
	}
	config := e.config.Clone()
	config.ServerName = hostOf(node)
	config.NextProtos = []string{purpose}
	inner := tls.Client(outer, config)
	stop := context.AfterFunc(ctx, func() { outer.Close() })
	err = upgrade(outer, hub)
	if err == nil {
		err = inner.Handshake() //nolint:noctx // ctx closes the connection
	}
	if !stop() || err != nil {
		outer.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	return inner, nil
}

func upgrade(conn net.Conn, hub *url.URL) error {
	request := &http.Request{URL: &url.URL{Host: hub.Host, Path: Path}, Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}}}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 64<<10)), request) //nolint:bodyclose // the caller closes the connection
	if err == nil && response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("it answers with the status %d", response.StatusCode)
	}
	return err
}

// Upgrade answers a request for Path.
func (e *Endpoint) Upgrade(w http.ResponseWriter, r *http.Request) error {
	if r.Header.Get("Upgrade") != protocol {
		return wire.Invalid.Errorf("this route is for the other nodes of the cluster; node_list lists them")
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	inner := tls.Server(conn, e.config)
	_, err = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n")
	if err != nil || inner.HandshakeContext(r.Context()) != nil || conn.SetDeadline(time.Time{}) != nil {
		conn.Close()
		return nil //nolint:nilerr // the connection is no longer HTTP's, so there is nobody to tell
	}
	select {
	case e.arrived <- Conn{inner, inner.ConnectionState().NegotiatedProtocol}:
	case <-e.closed:
		conn.Close()
	}
	return nil
}

// Conn is a tunnel that has arrived.
type Conn struct {
	net.Conn
	Purpose string
}

// Accept returns the next tunnel whose other end has shown that it is a node.
func (e *Endpoint) Accept() (net.Conn, error) {
	select {
	case conn := <-e.arrived:
		return conn, nil
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

// Close makes the endpoint accept no more.
func (e *Endpoint) Close() error {
	e.close()
	return nil
}

// Addr is needed by net.Listener.
func (e *Endpoint) Addr() net.Addr { return &net.TCPAddr{} }
