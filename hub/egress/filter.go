package egress

import (
	"fmt"
	"net/netip"
	"slices"
)

// Filter refuses some of what the other rules allow. The zero value refuses nothing.
type Filter struct {
	deny, exempt []netip.Prefix
	exemptNames  []string
}

// ParseFilter takes addresses and ranges. exempt can also have names, as in CheckHost but with no port.
func ParseFilter(deny, exempt []string) (filter Filter, _ error) {
	for _, entry := range deny {
		prefix, ok := parseRange(entry)
		if !ok {
			return Filter{}, fmt.Errorf("%.100q is no address and no range; give one such as 8.8.8.8 or 8.8.8.0/24", entry)
		}
		filter.deny = append(filter.deny, prefix)
	}
	for _, entry := range exempt {
		if prefix, ok := parseRange(entry); ok {
			filter.exempt = append(filter.exempt, prefix)
		} else if name := canonical(entry); name == "*" || hostName.MatchString(name) {
			filter.exemptNames = append(filter.exemptNames, name)
		} else {
			return Filter{}, fmt.Errorf("%.100q is no address, range or name; give one such as 1.1.1.0/24 or *.example.com", entry)
		}
	}
	return filter, nil
}

func parseRange(entry string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(entry)
	if address, notAddress := netip.ParseAddr(entry); notAddress == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err == nil && prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), err == nil
}

func (f Filter) equal(other Filter) bool {
	return slices.Equal(f.deny, other.deny) && slices.Equal(f.exempt, other.exempt) && slices.Equal(f.exemptNames, other.exemptNames)
}

// passes reports whether the filter lets a host through, whatever its address.
func (f Filter) passes(host string) bool {
	return len(f.deny) == 0 || slices.ContainsFunc(f.exemptNames, func(name string) bool { return covers(name, host) })
}

// refusesName reports whether no address could get a host through. Its name must then not reach a DNS server.
func (f Filter) refusesName(host string) bool {
	deniesAll := func(is4 bool) bool {
		return slices.ContainsFunc(f.deny, func(prefix netip.Prefix) bool { return prefix.Bits() == 0 && prefix.Addr().Is4() == is4 })
	}
	return !f.passes(host) && len(f.exempt) == 0 && deniesAll(true) && deniesAll(false)
}

// Allows reports whether a host may be reached at an address.
func (f Filter) Allows(host string, address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	inAny := func(prefixes []netip.Prefix) bool {
		return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool {
			return prefix.Contains(address) || prefix.Contains(withoutNAT64(address))
		})
	}
	return f.passes(host) || inAny(f.exempt) || !inAny(f.deny)
}
