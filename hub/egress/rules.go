// Package egress is the proxy through which a sandbox reaches other hosts, and the rules of that.
package egress

import (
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
	// Public allows every name, and Hosts those that it lists, as CheckHost describes.
	Public bool
	Hosts  []string
}

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// CheckHost checks an entry of a list: a name, *.name for all beneath it, or an address, each with an optional port.
func CheckHost(entry string) error {
	host, port := splitEntry(entry)
	if address, err := netip.ParseAddr(host); err == nil && !listable(address) {
		return fmt.Errorf(`%.100q is an address of the hub's host or its link, which only the network "host" reaches`, entry)
	} else if err != nil && (len(host) > 253 || !hostName.MatchString(host)) || port < 0 {
		return fmt.Errorf("%.100q is no host; give a name such as pypi.org or *.example.com, or an address, with an optional port", entry)
	}
	return nil
}

// splitEntry returns the port 0 for none, and -1 for nonsense.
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
	host = canonical(host)
	return slices.ContainsFunc(r.Hosts, func(entry string) bool {
		name, only := splitEntry(entry)
		suffix, wild := strings.CutPrefix(name, "*")
		_, err := netip.ParseAddr(host)
		return (only == 0 || only == port) && (name == host || wild && err != nil && strings.HasSuffix(host, suffix))
	})
}

// AllowsName reports whether a host, as a client names it, may be looked up at all.
func (r Rules) AllowsName(host string, port int) bool { return r.Public || r.lists(host, port) }

// AllowsAddress reports whether an allowed name may lead to this address. One that is not public
// must be listed itself, since whoever owns a name can point it anywhere.
func (r Rules) AllowsAddress(address netip.Addr, port int) bool {
	return IsPublic(address) || listable(address) && r.lists(address.String(), port)
}

func listable(address netip.Addr) bool {
	return address.Zone() == "" && address.Unmap().IsGlobalUnicast()
}

// reserved are the ranges that IANA's special-purpose registries say are not globally reachable, beyond
// those that netip knows; those that tunnel to any IPv4 address; and the platform address of Azure.
var reserved = func() (prefixes []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 198.18.0.0/15
		198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 168.63.129.16/32 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}()

var globalV6, nat64 = netip.MustParsePrefix("2000::/3"), netip.MustParsePrefix("64:ff9b::/96")

// IsPublic reports whether an address is one of the internet at large.
func IsPublic(address netip.Addr) bool {
	address = address.Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return listable(address) && !address.IsPrivate() && (address.Is4() || globalV6.Contains(address)) &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
