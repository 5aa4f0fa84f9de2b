package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.2.3.4 172.32.0.1 100.128.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 198.18.0.1 224.0.0.1 255.255.255.255 240.0.0.1
			:: ::1 fe80::1 fe80::1%lo 2600::1%lo fd00:ec2::254 fec0::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::1 2001::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if IsPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}

func TestAListOfHosts(t *testing.T) {
	rules := Rules{Hosts: []string{"Pypi.org", "*.example.com", "git.test:443", "10.0.0.5", "*.4", "127.0.0.1"}}
	for host, want := range map[string]bool{
		"pypi.org": true, "PYPI.ORG.": true, "a.b.example.com": true, "10.0.0.5": true, "::ffff:10.0.0.5": true,
		"a.pypi.org": false, "example.com": false, "badexample.com": false, "example.com.bad": false, "git.test": false, "1.2.3.4": false, "": false,
	} {
		if rules.AllowsName(host, 80) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
	for address, want := range map[string]bool{"10.0.0.5": true, "10.0.0.6": false, "127.0.0.1": false, "1.2.3.4": true} {
		if rules.AllowsAddress(netip.MustParseAddr(address), 80) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
	for _, entry := range []string{"", "*", "a*.b", "http://a", "a b", "a:0", "a:x", "127.0.0.1", "[::1]:80", "169.254.169.254"} {
		if CheckHost(entry) == nil {
			t.Errorf("%q is accepted", entry)
		}
	}
}

func FuzzHostEntry(f *testing.F) {
	f.Add("*.example.com:443")
	f.Fuzz(func(t *testing.T, entry string) {
		if (Rules{Hosts: []string{entry}}).AllowsAddress(netip.MustParseAddr("127.0.0.1"), 80) {
			t.Fatalf("%q opens the loopback", entry)
		}
		_ = CheckHost(entry)
	})
}

// through serves a proxy, and returns a function that fetches through it.
func through(t *testing.T, uplink Uplink) (proxy *url.URL, get func(address string) string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(Serve(listener, Rules{Public: true}, uplink, Hooks{Refused: func(*Refusal, int) {}}).Close)
	proxy = &url.URL{Scheme: "http", Host: listener.Addr().String()}
	return proxy, func(address string) string {
		transport := secure.Client().Transport.(*http.Transport).Clone()
		transport.Proxy = http.ProxyURL(proxy)
		transport.DisableKeepAlives = true
		response, err := (&http.Client{Transport: transport}).Get(address)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.Status + " " + string(body)
	}
}

var secure *httptest.Server

// fake is a world with one public address, which is a server on loopback. Its dialler knows no other.
func fake(t *testing.T, resolve func(host string) string) Uplink {
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello", r.Header.Get("Proxy-Authorization"))
	})
	plain := httptest.NewServer(greet)
	secure = httptest.NewTLSServer(greet)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	return Uplink{
		Resolve: func(_ context.Context, host string) (found []netip.Addr, _ error) {
			for address := range strings.FieldsSeq(resolve(host)) {
				found = append(found, netip.MustParseAddr(address))
			}
			return found, nil
		},
		Dial: func(_ context.Context, address string) (net.Conn, error) {
			if server := map[string]*httptest.Server{"1.2.3.4:80": plain, "1.2.3.4:443": secure}[address]; server != nil {
				return net.Dial("tcp", server.Listener.Addr().String())
			}
			t.Errorf("the proxy dialled %s", address)
			return nil, errors.ErrUnsupported
		},
		Upstream: http.ProxyURL(nil),
		Own:      func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("5.6.7.8")} },
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasSuffix(got, want) && !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheAddressThatIsJudgedIsTheOneDialled(t *testing.T) {
	var lookups atomic.Int32
	_, get := through(t, fake(t, func(host string) string {
		if host == "own.test" {
			return "5.6.7.8"
		} else if lookups.Add(1) <= 2 {
			return "127.0.0.1 1.2.3.4"
		}
		return "127.0.0.1"
	}))
	expect(t, get("http://example.com"), "200 OK hello")
	expect(t, get("https://example.com"), "200 OK hello")
	expect(t, get("http://example.com"), "403")
	expect(t, get("https://example.com"), "Forbidden")
	expect(t, get("http://own.test"), "403")
}

func TestTheHostsOwnProxyIsHonoured(t *testing.T) {
	upstream, _ := through(t, fake(t, func(string) string { return "1.2.3.4" }))
	upstream.User = url.UserPassword("operator", "secret")
	_, get := through(t, Uplink{
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return nil, errors.New("only the upstream knows names")
		},
		Dial: func(_ context.Context, address string) (net.Conn, error) {
			if address != upstream.Host {
				return nil, errors.ErrUnsupported
			}
			return net.Dial("tcp", address)
		},
		Upstream: http.ProxyURL(upstream), Own: func() []netip.Addr { return nil },
	})
	expect(t, get("http://example.com"), "hello")
	expect(t, get("https://example.com"), "hello")
	expect(t, get("http://127.0.0.1"), "403")
	expect(t, get("http://0x7f000001"), "502")
}
