package egress

import (
	"net/netip"
	"testing"
)

func TestAFilterDeniesEachFormOfAnAddress(t *testing.T) {
	filter, err := ParseFilter([]string{"8.8.8.1/24", "::ffff:9.9.9.9", "2600::/16"}, []string{"8.8.8.4", "*.Example.com."})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"8.8.8.8": false, "::ffff:8.8.8.8": false, "64:ff9b::808:808": false, "9.9.9.9": false, "2600::1%a": false,
		"8.8.8.4": true, "8.8.9.8": true, "2601::1": true,
	} {
		if filter.Allows("example.com", netip.MustParseAddr(address)) != want || !filter.Allows("a.example.com", netip.MustParseAddr(address)) {
			t.Errorf("%s is judged wrongly", address)
		}
	}
}

func FuzzAFilterAddsNothingButItsException(f *testing.F) {
	f.Add("1.1.1.0/24")
	f.Add("*.example.com")
	f.Fuzz(func(t *testing.T, entry string) {
		address := netip.MustParseAddr("8.8.8.8")
		denying, notRange := ParseFilter([]string{entry}, nil)
		excepting, err := ParseFilter([]string{"0.0.0.0/0"}, []string{entry})
		covered := notRange == nil && !denying.Allows("8.8.8.8", address)
		if err == nil && excepting.Allows("8.8.8.8", address) != covered && canonical(entry) != "8.8.8.8" {
			t.Fatalf("%q is judged wrongly", entry)
		}
	})
}
