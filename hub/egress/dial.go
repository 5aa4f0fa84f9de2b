package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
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

// Outside is how the proxy reaches the world. Tests put their own in its place.
type Outside struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address string) (net.Conn, error)
	// Upstream returns the host's own proxy for a request, or nil.
	Upstream func(*http.Request) (*url.URL, error)
	// Own lists this host's addresses, which are refused even if they are public.
	Own func() []netip.Addr
}

// Internet is the real Outside.
func Internet() Outside {
	return Outside{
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

// route is a way to a host that the rules allow.
type route struct {
	upstream  *url.URL
	addresses []netip.AddrPort
}

// judge looks the host up once, and keeps only the addresses that are allowed. Those, and never the
// name, are dialled, so a second answer of the DNS cannot change the verdict.
func (p *Proxy) judge(r *http.Request, rules Rules, target *url.URL) (way route, err error) {
	host := target.Hostname()
	port, _ := strconv.ParseUint(cmp.Or(target.Port(), "80"), 10, 16)
	refuse := func(why string) error {
		return &Refusal{fmt.Sprintf("%.260s", strings.Trim(strconv.QuoteToASCII(target.Host), `"`)), why}
	}
	switch {
	case !rules.Public && len(rules.Hosts) == 0:
		return way, refuse(`this workspace has no network. To give it one, call workspace_update with "network": "public", or with a list of hosts`)
	case !rules.AllowsName(host, int(port)):
		return way, refuse(`it is not among this workspace's hosts. To allow it, add it to "network" with workspace_update`)
	}
	if way.upstream, err = p.outside.Upstream(&http.Request{URL: target}); err != nil {
		return way, err
	}
	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}
	if err != nil {
		// An upstream proxy may know names that this host does not. A number in disguise is no name.
		last := host[strings.LastIndexByte(strings.TrimSuffix(host, "."), '.')+1:]
		found, err = p.outside.Resolve(r.Context(), host)
		if err != nil && way.upstream != nil && last != "" && (last[0] < '0' || last[0] > '9') {
			return way, nil
		} else if err != nil {
			return way, err
		}
	}
	own := p.outside.Own()
	for _, address := range found {
		address = address.Unmap()
		if rules.AllowsAddress(address, int(port)) && !slices.Contains(own, address) {
			way.addresses = append(way.addresses, netip.AddrPortFrom(address, uint16(port)))
		}
	}
	if len(way.addresses) == 0 || way.upstream != nil && len(way.addresses) < len(found) {
		return way, refuse(`its address is not a public one. To allow a private address, list it in "network" with workspace_update; the hub's own host needs "network": "host"`)
	}
	return way, nil
}

func (p *Proxy) dialDirect(ctx context.Context, addresses []netip.AddrPort) (conn net.Conn, err error) {
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, max(dialTimeout/time.Duration(len(addresses)), 3*time.Second))
		conn, err = p.outside.Dial(attempt, address.String())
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
	raw, err := p.outside.Dial(ctx, net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port)))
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
	_ = request.Write(conn) // the read fails too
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

// bufferedConn is a connection of which some bytes have already been read.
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
