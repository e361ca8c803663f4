package guard

import (
	"net/netip"
	"strings"
	"testing"
)

func TestAllows(t *testing.T) {
	const (
		public   = "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::93.184.216.34 172.32.0.1 "
		loopback = "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 "
		private  = "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.1.2.3 ::10.1.2.3 ::ffff:0:10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203:: "
		never    = "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::169.254.169.254 2002:a9fe:a9fe:: fe80::1%lo fd00:ec2::254 " +
			"100.100.100.200 168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 ff02::1 "
		unspecified = "0.0.0.0 :: "
	)
	for _, test := range []struct {
		allow            string
		local            bool
		allowed, refused string
	}{
		{"", true, public, loopback + private + never + unspecified},
		{"localhost", true, public + loopback + unspecified, private + never},
		{"localhost", false, public, loopback + private + never + unspecified},
		{"private", false, public + loopback + private, never + unspecified},
		{"10.1.0.0/16 169.254.169.254", false, public + "10.1.2.3 64:ff9b::10.1.2.3 169.254.169.254", loopback + "10.2.0.1 169.254.0.1"},
	} {
		g, err := New(strings.Fields(test.allow))
		if err != nil {
			t.Fatal(err)
		}
		for want, addrs := range map[bool]string{true: test.allowed, false: test.refused} {
			for addr := range strings.FieldsSeq(addrs) {
				if g.Allows(netip.MustParseAddr(addr), test.local) != want {
					t.Errorf("with %q and local %v, %s allowed: want %v", test.allow, test.local, addr, want)
				}
			}
		}
		if want := strings.Contains(test.allow, "169.254"); g.AllowsName("metadata.google.internal") != want || !g.AllowsName("a.test") {
			t.Errorf("with %q, names are judged wrongly", test.allow)
		}
	}
}
