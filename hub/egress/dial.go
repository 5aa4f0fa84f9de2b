package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const dialTimeout = 30 * time.Second

const filtered = `this workspace's "network_filter" denies it`

// Uplink is the proxy's access to the network. Tests replace it with a fake.
type Uplink struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address string) (net.Conn, error)
	// Upstream returns the host's own proxy for a request, or nil.
	Upstream func(*http.Request) (*url.URL, error)
	// Own lists this host's addresses, which are refused even if they are public.
	Own func() []netip.Addr
	// Roots verify the hosts that get secrets. Nil stands for the system's.
	Roots *x509.CertPool
	// DialLoopback, unless nil, connects to the sandbox's own loopback. Many clients take only 127.0.0.1 for local.
	DialLoopback func(netip.AddrPort) (net.Conn, error)
}

// Internet is the real Uplink.
func Internet() Uplink {
	return Uplink{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		Upstream: http.ProxyFromEnvironment,
		Own: func() (own []netip.Addr) {
			addresses, _ := net.InterfaceAddrs()
			for _, address := range addresses {
				if prefix, err := netip.ParsePrefix(address.String()); err == nil {
					own = append(own, prefix.Addr())
				}
			}
			return own
		},
	}
}

// Refusal is a connection that the rules do not allow.
type Refusal struct{ Host, Why string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("sandhub: the connection to %s was refused: %s", r.Host, r.Why)
}

// route is how to reach an allowed host: through an upstream proxy, or directly.
type route struct {
	upstream  *url.URL
	addresses []netip.AddrPort
	// loopback, if it is valid, is the only address, and is the sandbox's own.
	loopback netip.AddrPort
}

func portOf(target *url.URL) int {
	port, _ := strconv.ParseUint(cmp.Or(target.Port(), "80"), 10, 16)
	return int(port)
}

// resolveRoute checks the target against the rules. It resolves the host once, and keeps only the allowed
// addresses. The proxy dials those addresses and never the name, so DNS rebinding cannot bypass the
// check.
func (p *Proxy) resolveRoute(r *http.Request, rules Rules, target *url.URL) (allowed route, err error) {
	host := target.Hostname()
	port := portOf(target)
	refuse := func(why string) error {
		return &Refusal{fmt.Sprintf("%.260s", strings.Trim(strconv.QuoteToASCII(target.Host), `"`)), why}
	}
	literal, notLiteral := netip.ParseAddr(host)
	switch {
	case literal.IsLoopback() && p.uplink.DialLoopback != nil:
		return route{loopback: netip.AddrPortFrom(literal, uint16(port))}, nil
	case !rules.Public && len(rules.Hosts) == 0:
		return allowed, refuse(`this workspace has no network. To give it one, call workspace_update with "network": "public", or with a list of hosts`)
	case !rules.AllowsName(host, port):
		return allowed, refuse(`it is not among this workspace's hosts. To allow it, add it to "network" with workspace_update`)
	case rules.Filter.refusesName(host):
		return allowed, refuse(filtered)
	}
	if allowed.upstream, err = p.uplink.Upstream(&http.Request{URL: target}); err != nil {
		return allowed, err
	}
	found := []netip.Addr{literal}
	if notLiteral != nil {
		// An upstream proxy may resolve names that this host cannot. A last label that starts with a digit may
		// be a disguised IP address, so such a host is not passed on.
		last := host[strings.LastIndexByte(strings.TrimSuffix(host, "."), '.')+1:]
		found, err = p.uplink.Resolve(r.Context(), host)
		if err != nil && allowed.upstream != nil && rules.Filter.passes(host) && last != "" && (last[0] < '0' || last[0] > '9') {
			return allowed, nil
		} else if err != nil {
			return allowed, err
		}
	}
	resolved := len(found)
	found = slices.DeleteFunc(slices.Clone(found), func(address netip.Addr) bool { return !rules.Filter.Allows(host, address) })
	if len(found) < resolved && (len(found) == 0 || allowed.upstream != nil) {
		return allowed, refuse(filtered)
	}
	own := p.uplink.Own()
	for _, address := range found {
		address = address.Unmap()
		if rules.AllowsAddress(address, port) && !slices.Contains(own, address) {
			allowed.addresses = append(allowed.addresses, netip.AddrPortFrom(address, uint16(port)))
		}
	}
	if len(allowed.addresses) == 0 || allowed.upstream != nil && len(allowed.addresses) < len(found) {
		return allowed, refuse(`its address is not a public one. To allow a private address, list it in "network" with workspace_update; the hub's own host needs "network": "host"`)
	}
	return allowed, nil
}

// dial connects to the host and port of a CONNECT.
func (p *Proxy) dial(ctx context.Context, allowed route, target string) (net.Conn, error) {
	if allowed.upstream != nil {
		return p.dialThrough(ctx, allowed.upstream, target)
	}
	return p.dialDirect(ctx, allowed)
}

func (p *Proxy) dialDirect(ctx context.Context, allowed route) (conn net.Conn, err error) {
	if allowed.loopback.IsValid() {
		return p.uplink.DialLoopback(allowed.loopback)
	}
	addresses := allowed.addresses
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, max(dialTimeout/time.Duration(len(addresses)), 3*time.Second))
		conn, err = p.uplink.Dial(attempt, address.String())
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}

// dialThrough opens a tunnel through the host's own proxy.
func (p *Proxy) dialThrough(ctx context.Context, upstream *url.URL, target string) (net.Conn, error) {
	port, known := map[string]string{"http": "80", "https": "443"}[upstream.Scheme]
	if !known {
		return nil, fmt.Errorf("the hub's own proxy has the scheme %s, and only http and https are supported", upstream.Scheme)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := p.uplink.Dial(ctx, net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port)))
	if err != nil {
		return nil, errors.New("the hub's own proxy cannot be reached")
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := raw
	if upstream.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: upstream.Hostname()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = request.Write(conn) // if this fails, so does the read below
	buffered := bufio.NewReader(conn)
	response, err := http.ReadResponse(buffered, request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the hub's own proxy answered %s", response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return bufferedConn{conn, buffered}, nil
}

// bufferedConn is a connection whose first bytes are already in reader's buffer.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }

func (c bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
