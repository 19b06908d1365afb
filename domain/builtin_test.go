package domain

import (
	"net/netip"
	"testing"
)

func TestParseAddressRange(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7": "192.0.2.7 192.0.2.7", "192.0.2.7 - 192.0.2.9": "192.0.2.7 192.0.2.9", "192.0.2.208/28": "192.0.2.208 192.0.2.223",
		"2001:db8::100/120": "2001:db8::100 2001:db8::1ff", "0.0.0.0/0": "0.0.0.0 255.255.255.255",
		"192.0.2.9-192.0.2.7": "", "192.0.2.7-9": "", "192.0.2.7-2001:db8::1": "", "192.0.2.7/24": "", "fe80::1%eth0": "", "::ffff:192.0.2.7": "", "": "",
	} {
		r, err := ParseAddressRange(text)
		if got := r.First.String() + " " + r.Last.String(); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gives %s, %v; want %q", text, got, err, want)
		}
	}
}

func TestALoadBalancerHasBothEndsAndNoMore(t *testing.T) {
	r, _ := ParseAddressRange("192.0.2.200-192.0.2.210")
	balancer := &LoadBalancer{Addresses: []AddressRange{r}}
	for address, want := range map[string]bool{"192.0.2.199": false, "192.0.2.200": true, "192.0.2.210": true, "192.0.2.211": false, "::c000:2c8": false} {
		if balancer.Has(netip.MustParseAddr(address)) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
}

func FuzzParseAddressRange(f *testing.F) {
	for _, seed := range []string{"192.0.2.7", "192.0.2.7-192.0.2.9", "2001:db8::/64"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := ParseAddressRange(text); err == nil {
			if again, err := ParseAddressRange(r.First.String() + "-" + r.Last.String()); err != nil || again != r || !r.Overlaps(r) {
				t.Errorf("%q gives %v, and that %v, %v", text, r, again, err)
			}
		}
	})
}
