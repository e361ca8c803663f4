package resolver

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
)

func TestBadOptions(t *testing.T) {
	hints := func(content string) Options { return Options{Mode: "recursive", RootHints: tempFile(t, content)} }
	for want, opts := range map[string]Options{
		"forward, recursive, system":    {Mode: "fast"},
		`--dns_servers: "dns.test"`:     {Servers: []string{"127.0.0.1", "dns.test"}},
		`--dns_servers: "127.0.0.1:0"`:  {Servers: []string{"127.0.0.1:0"}},
		"does not use --dns_servers":    {Mode: "system", Servers: []string{"127.0.0.1"}},
		"does not use --dns_root_hints": {RootHints: "hints"},
		"open missing.hints":            {Mode: "recursive", RootHints: "missing.hints"},
		"open missing.conf":             {ResolvConf: "missing.conf"},
		"holds no address":              hints(". NS a.test.\n"),
		"line: 2":                       hints(". NS a.test.\na.test. A nonsense\n"),
		"over 1 MiB":                    hints(strings.Repeat(";", maxHintsSize+1)),
		"negative":                      {MaxSockets: -1},
	} {
		if _, err := New(opts); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %s", err, want)
		}
	}
	if _, err := readFields("", "missing.conf"); err != nil {
		t.Errorf("a machine without the file: %v", err)
	}
}

func TestSearchCandidates(t *testing.T) {
	for _, c := range []struct {
		ndots      int
		name, want string
	}{
		{5, "example.com.", "example.com."},
		{5, "example.de.", "example.de."},
		{5, "img.example.photos.", "img.example.photos."},
		{5, "minio.storage.", "minio.storage. minio.storage.site."},
		{5, "minio.default.", "minio.default.site. minio.default."},
		{5, "minio.", "minio.site. minio."},
		{1, "example.photos.", "example.photos."},
		{1, "node.rack1.", "node.rack1. node.rack1.site."},
	} {
		if got := strings.Join(searchList{[]string{"site."}, c.ndots}.candidates(c.name), " "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestDefaultRoute(t *testing.T) {
	route := func(length, flags string) string {
		zero := strings.Repeat("0", 32)
		return zero + " " + length + " " + zero + " 00 " + zero + " 00000400 00000001 00000000 " + flags + " eth0\n"
	}
	local := route("40", "00000001") + route("00", "00200200") // a link's own, and the kernel's "unreachable"
	if hasDefaultRoute(tempFile(t, local), 1, 8) || !hasDefaultRoute(tempFile(t, local+route("00", "00000003")), 1, 8) {
		t.Error("the IPv6 table was misread")
	}
	local = "Iface Destination Gateway Flags RefCnt Use Metric Mask\neth0 000200C0 00000000 0001 0 0 0 00FFFFFF\n"
	if hasDefaultRoute(tempFile(t, local), 7, 3) || !hasDefaultRoute(tempFile(t, local+"eth0 00000000 010200C0 0003 0 0 0 00000000\n"), 7, 3) {
		t.Error("the IPv4 table was misread")
	}
}

// TestPace runs the controller against models of servers, with endless demand
// and no clock.
func TestPace(t *testing.T) {
	for _, server := range []struct{ limit, drop float64 }{
		{30, 0}, {200, 0}, {1024, 0}, {20_000, 0}, {200, 0.2}, {20_000, 0.03}, {20_000, 0.2}, {5000, 0.5},
	} {
		for seed := range uint64(5) {
			random := rand.New(rand.NewPCG(seed, 0))
			p := newPace()
			var seconds, sent, taken float64
			for round := range 150 {
				n := max(int(p.rate*p.span().Seconds()), sampleSize)
				length := float64(n) / p.rate
				s := sample{end: time.Time{}.Add(time.Duration(length * float64(time.Second))), sent: n, counted: n, held: true}
				for range n {
					if random.Float64() < min(server.limit/p.rate, 1)*(1-server.drop) {
						s.answered++
					}
				}
				length += leastWait.Seconds()
				if round >= 30 {
					seconds, sent, taken = seconds+length, sent+p.rate*length, taken+min(p.rate, server.limit)*length
				}
				p.learn(&s)
			}
			use, excess := taken/seconds/server.limit, sent/taken-1
			if seed == 0 {
				t.Logf("%+v: uses %.2f of the limit, with an excess of %.2f", server, use, excess)
			}
			if use < 0.8-server.drop || excess > 0.15+server.drop {
				t.Errorf("%+v, seed %d: uses %.2f of the limit, with an excess of %.2f", server, seed, use, excess)
			}
		}
	}
}

// FuzzReply checks that no reply makes us believe a server outside its zone.
func FuzzReply(f *testing.F) {
	m := new(dns.Msg).SetQuestion("a.b.test.", dns.TypeA)
	m.Ns = records("b.test. NS ns.b.test.", "b.test. NS ns.other.")
	m.Extra = records("ns.b.test. A 127.0.0.1", "ns.other. A 127.0.0.2")
	f.Add(must(m.Pack()))
	m.Answer = records("a.b.test. CNAME c.test.", "c.test. CNAME d.other.", "d.other. A 127.0.0.3", "b.test. DNAME other.")
	f.Add(must(m.Pack()))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var reply dns.Msg
		if err := reply.Unpack(packet); err != nil {
			return
		}
		if a, _ := readAnswer(&reply, question{"a.b.test.", dns.TypeA}, "test."); a != nil {
			for _, rr := range a.records {
				if !strings.HasSuffix("."+strings.ToLower(rr.Header().Name), ".test.") {
					t.Errorf("kept %v", rr)
				}
			}
		}
		d := readReferral(&reply, "a.b.test.", "test.", netip.Addr.IsValid)
		if d != nil && d.zone != "b.test." && d.zone != "a.b.test." {
			t.Errorf("followed a referral to %s", d.zone)
		}
	})
}

// FuzzSettings checks that whatever the files hold, each name to be asked fits
// in a query.
func FuzzSettings(f *testing.F) {
	f.Add("nameserver [::1]:53\nsearch a.test . b\noptions ndots:2\n127.0.0.1 node # x\n", "node.rack")
	path := tempFile(f, "")
	f.Fuzz(func(t *testing.T, content, host string) {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		must(readHosts(path))
		if name, ok := canonicalHost(host); ok {
			for _, candidate := range must(readResolvConf(path)).search.candidates(name) {
				if _, err := new(dns.Msg).SetQuestion(candidate, dns.TypeA).Pack(); err != nil {
					t.Errorf("%q: %v", candidate, err)
				}
			}
		}
	})
}
