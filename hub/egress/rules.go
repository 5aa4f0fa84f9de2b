// Package egress is the proxy through which a sandbox reaches other hosts, and the rules that it enforces.
package egress

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Rules say what can be reached. The zero value allows nothing.
type Rules struct {
	// Public allows every name. Hosts allows the entries that it lists, in the form that CheckHost describes.
	Public bool
	Hosts  []string
	Filter Filter
	// Secrets allow nothing. They apply to the connections that the rest allows.
	Secrets []Secret
}

// Secret is a value that the proxy puts into the HTTPS requests to some hosts.
type Secret struct {
	Name, Placeholder string
	// Hosts are as in Rules, but an entry without a port means 443.
	Hosts []string
	Value func() (string, error)
}

// secretsFor returns the secrets that a host may get.
func (r Rules) secretsFor(host string, port int) (secrets []Secret) {
	for _, secret := range r.Secrets {
		matches := func(entry string) bool {
			name, entryPort := splitEntry(entry)
			return cmp.Or(entryPort, 443) == port && covers(name, host)
		}
		if slices.ContainsFunc(secret.Hosts, matches) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// reachSameHosts reports whether two sets of rules differ at most in the values of their secrets.
func (r Rules) reachSameHosts(other Rules) bool {
	same := func(a, b Secret) bool { return a.Name == b.Name && slices.Equal(a.Hosts, b.Hosts) }
	return r.Public == other.Public && slices.Equal(r.Hosts, other.Hosts) && r.Filter.equal(other.Filter) && slices.EqualFunc(r.Secrets, other.Secrets, same)
}

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// CheckHost validates an entry of Rules.Hosts: a name, *.name for its subdomains, or an address. A port
// is optional.
func CheckHost(entry string) error {
	host, port := splitEntry(entry)
	address, err := netip.ParseAddr(host)
	if err == nil && !listable(address) {
		return fmt.Errorf(`%.100q is an address of the hub's host or its link, which only the network "host" reaches`, entry)
	}
	if err != nil && (len(host) > 253 || !hostName.MatchString(host)) || port < 0 {
		return fmt.Errorf("%.100q names no host; give a name such as pypi.org or *.example.com, or an address, with an optional port", entry)
	}
	return nil
}

// splitEntry returns an entry's host and port. The port is 0 if it is missing, and -1 if it is invalid.
func splitEntry(entry string) (string, int) {
	host, digits, err := net.SplitHostPort(entry)
	if err != nil {
		return canonical(entry), 0
	}
	if port, err := strconv.ParseUint(digits, 10, 16); err == nil && port > 0 {
		return canonical(host), int(port)
	}
	return host, -1
}

func canonical(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func (r Rules) lists(host string, port int) bool {
	return slices.ContainsFunc(r.Hosts, func(entry string) bool {
		name, entryPort := splitEntry(entry)
		return (entryPort == 0 || entryPort == port) && covers(name, host)
	})
}

// covers reports whether the name in an entry stands for a host.
func covers(name, host string) bool {
	host = canonical(host)
	suffix, wildcard := strings.CutPrefix(name, "*")
	_, err := netip.ParseAddr(host)
	return name == host || wildcard && err != nil && strings.HasSuffix(host, suffix)
}

// AllowsName reports whether the host name that a client gave may be resolved.
func (r Rules) AllowsName(host string, port int) bool { return r.Public || r.lists(host, port) }

// AllowsAddress reports whether an allowed name may resolve to this address. A non-public address must
// itself be listed, because a name's owner can point it anywhere.
func (r Rules) AllowsAddress(address netip.Addr, port int) bool {
	return IsPublic(address) || listable(address) && r.lists(address.String(), port)
}

func listable(address netip.Addr) bool {
	return address.Zone() == "" && address.Unmap().IsGlobalUnicast()
}

// reserved lists the non-public ranges that netip does not know:
//   - those that IANA's special-purpose registries mark as not globally reachable;
//   - those that tunnel to any IPv4 address;
//   - Azure's platform address.
var reserved = func() (prefixes []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15
		198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 168.63.129.16/32 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}()

var (
	globalV6 = netip.MustParsePrefix("2000::/3")
	nat64    = netip.MustParsePrefix("64:ff9b::/96")
)

// withoutNAT64 returns the IPv4 address to which a gateway would translate an address, or else that address.
func withoutNAT64(address netip.Addr) netip.Addr {
	if nat64.Contains(address) {
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address
}

// IsPublic reports whether an address is on the public internet.
func IsPublic(address netip.Addr) bool {
	address = withoutNAT64(address.Unmap())
	return listable(address) && !address.IsPrivate() && (address.Is4() || globalV6.Contains(address)) &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
