package resolver

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// daemon runs nsd or unbound until the test ends, and waits until it answers.
// $D in its configuration is a folder that holds the given files.
func daemon(t *testing.T, program, addr, conf string, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	files["conf"] = strings.ReplaceAll(conf, "$D", dir)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(testenv.Program(t, program), "-d", "-c", filepath.Join(dir, "conf"))
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() })
	eventually(t, program+" answers", func() bool {
		_, err := dns.Exchange(new(dns.Msg).SetQuestion("localhost.", dns.TypeA), addr+":53")
		return err == nil
	})
}

func startNSD(t *testing.T, addr string, zones map[string]string) {
	conf := "server:\nip-address: " + addr + `
username: ""
chroot: ""
database: ""
rrl-ratelimit: 0
zonesdir: $D
pidfile: $D/pid
zonelistfile: $D/list
xfrdfile: $D/xfrd
xfrdir: $D
remote-control:
control-enable: no
`
	files := map[string]string{}
	for zone, text := range zones {
		files[zone+"zone"] = "$ORIGIN " + zone + "\n$TTL 300\n@ SOA ns.test. admin.test. 1 3600 600 86400 120\n" + text + "\n"
		conf += fmt.Sprintf("zone:\nname: %q\nzonefile: %q\n", zone, zone+"zone")
	}
	daemon(t, "nsd", addr, conf, files)
}

func repeated(n int, format string) (lines string) {
	for i := range n {
		lines += fmt.Sprintf(format+"\n", i, i+1)
	}
	return lines
}

// startZones serves a root, two top-level domains and their zones from
// 127.0.0.10 to 127.0.0.13, and returns the root hints.
func startZones(t *testing.T) (hints string) {
	startNSD(t, "127.0.0.10", map[string]string{".": `@ NS root.test.
root.test. A 127.0.0.10
test. NS ns.test.
ns.test. A 127.0.0.11
example. NS ns.test.`})
	startNSD(t, "127.0.0.11", map[string]string{
		"test.": `@ NS ns
ns A 127.0.0.11
root A 127.0.0.10
shop NS ns.shop
shop DS 1 13 2 ` + strings.Repeat("ab", 32) + `
ns.shop A 127.0.0.12
glueless NS ns.cdn.example.
lame NS wrong.lame
lame NS closed.lame
lame NS missing.cdn.example.
lame NS ns.cdn.example.
wrong.lame A 127.0.0.12
closed.lame A 127.0.0.19
hopeless NS ns.shop
cycle NS ns.cycle.example.`,
		"example.": "@ NS ns.test.\ncdn NS dns.shop.test.\ncycle NS ns.cycle.test.",
	})
	startNSD(t, "127.0.0.12", map[string]string{"shop.test.": `@ NS ns
@ A 127.1.0.1
@ MX 10 www
@ TXT "two words"
ns A 127.0.0.12
dns A 127.0.0.13
www A 127.1.0.2
www A 127.1.0.3
www AAAA ::2
six AAAA ::6
a.empty A 127.1.0.4
*.wild A 127.1.0.5
_s._tcp SRV 1 1 80 www
near CNAME www
far CNAME edge.cdn.example.
below CNAME www.deep
dangling CNAME gone.cdn.example.
astray CNAME gone
loop CNAME loop.cdn.example.
moved DNAME glueless.test.
deep NS ns.deep
ns.deep A 127.0.0.13
hop6 CNAME www
` + repeated(6, "hop%d CNAME hop%d") + repeated(200, "big A 127.2.%d.%d")})
	startNSD(t, "127.0.0.13", map[string]string{
		"cdn.example.":    "@ NS dns.shop.test.\nns A 127.0.0.13\nedge CNAME www.glueless.test.\nloop CNAME loop.shop.test.",
		"glueless.test.":  "@ NS ns.cdn.example.\nwww A 127.1.0.6",
		"lame.test.":      "@ NS ns.cdn.example.\nwww A 127.1.0.7",
		"deep.shop.test.": "@ NS ns\nns A 127.0.0.13\nwww A 127.1.0.8",
	})
	return tempFile(t, "; hints\n. 3600000 NS ROOT.TEST.\nROOT.TEST. 3600000 A 127.0.0.10\n")
}

// summary is what two resolvers must agree on: all but order, case and TTLs.
func summary(m *dns.Msg) string {
	var lines []string
	for _, rr := range append(m.Answer, m.Ns...) {
		rr.Header().Ttl = 0
		if len(lines) < len(m.Answer) || rr.Header().Rrtype == dns.TypeSOA {
			lines = append(lines, strings.ToLower(rr.String()))
		}
	}
	slices.Sort(lines)
	return dns.RcodeToString[m.Rcode] + "\n" + strings.Join(lines, "\n")
}

func TestRecursionAgainstRealServers(t *testing.T) {
	testenv.Isolated(t)
	t.Parallel()
	hints := startZones(t)
	const unbound = "127.0.0.20"
	daemon(t, "unbound", unbound, `server:
interface: `+unbound+`
username: ""
chroot: ""
directory: $D
pidfile: $D/pid
use-syslog: no
verbosity: 0
root-hints: "`+hints+`"
do-ip6: no
do-not-query-localhost: no
module-config: "iterator"
local-zone: "test." nodefault
`, map[string]string{})
	recursive := func() *Resolver { return open(t, Options{Mode: "recursive", RootHints: hints}) }

	t.Run("same answers as Unbound", func(t *testing.T) {
		warm, forwarding := serve(t, recursive()), serve(t, forwardTo(t, unbound))
		for rcode, questions := range map[int][]string{
			dns.RcodeSuccess: {
				"shop.test. A", "shop.test. MX", "shop.test. TXT", "shop.test. NS", "shop.test. SOA", "shop.test. DS",
				"WWW.Shop.Test. A", "www.shop.test. AAAA", "www.shop.test. MX", "six.shop.test. A", "empty.shop.test. A",
				"x.y.wild.shop.test. A", "_s._tcp.shop.test. SRV", "near.shop.test. A", "near.shop.test. CNAME",
				"near.shop.test. TXT", "far.shop.test. A", "below.shop.test. A", "hop0.shop.test. A", "big.shop.test. A",
				"www.moved.shop.test. A", "www.deep.shop.test. A", "www.glueless.test. A", "www.lame.test. A",
				"test. NS", ". NS",
			},
			dns.RcodeNameError:     {"gone.shop.test. A", "gone.test. A", "a.gone. A", "dangling.shop.test. A", "astray.shop.test. A"},
			dns.RcodeServerFailure: {"loop.shop.test. A", "www.hopeless.test. A", "www.cycle.test. A"},
		} {
			for _, q := range questions {
				var want *dns.Msg
				eventually(t, "Unbound answers "+q, func() bool { // it drops a question that takes it long
					var err error
					want, err = tryAsk("tcp", unbound+":53", q)
					return err == nil
				})
				if want.Rcode != rcode {
					t.Errorf("%s: the zones are not as meant; Unbound says %s", q, summary(want))
				}
				for state, addr := range map[string]string{"cold": serve(t, recursive()), "warm": warm, "forwarding": forwarding} {
					if got := summary(ask(t, "tcp", addr, q)); got != summary(want) {
						t.Errorf("%s, %s: got %s\nUnbound: %s", q, state, got, summary(want))
					}
				}
			}
		}
	})
	t.Run("a cold burst asks the root once", func(t *testing.T) {
		r := open(t, Options{Mode: "recursive", RootHints: hints, MaxSockets: 4})
		if errs := lookupAll(t.Context(), r, "h%d.wild.shop.test", 1000); errs != nil {
			t.Fatal(errs[0])
		}
		if root := r.backend.(*recursor).upstreams.Get(netip.MustParseAddr("127.0.0.10")); root.sample.sent > 1+int(r.Stats().Timeouts) {
			t.Errorf("the root got %d queries", root.sample.sent)
		}
		before := r.Stats()
		wantAddrs(t, r, "shop.test", "127.1.0.1")
		if after := r.Stats(); after.Queries-after.Timeouts > before.Queries-before.Timeouts+1 {
			t.Errorf("a known zone should cost one query: %+v, then %+v", before, after)
		}
		if err := r.Check(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

// refer answers with a delegation, and address records as glue.
func (u turn) refer(rrs ...string) {
	m := u.reply(dns.RcodeSuccess)
	m.Authoritative = false
	for _, rr := range records(rrs...) {
		if rr.Header().Rrtype == dns.TypeNS {
			m.Ns = append(m.Ns, rr)
		} else {
			m.Extra = append(m.Extra, rr)
		}
	}
	u.send(m)
}

// fakeTree starts servers on port 53 of 127.0.NET.1 and up, of which the first
// is the root, and returns a resolver for them.
func fakeTree(t *testing.T, net int, timeout time.Duration, handlers ...func(turn)) (*Resolver, []*fake) {
	testenv.Isolated(t)
	var servers []*fake
	for i, handle := range handlers {
		servers = append(servers, startFake(t, fmt.Sprintf("127.0.%d.%d:53", net, i+1), handle))
	}
	hints := tempFile(t, fmt.Sprintf("root. A 127.0.%d.1\n", net))
	return open(t, Options{Mode: "recursive", RootHints: hints, Timeout: timeout}), servers
}

func TestNoPoisonIsKept(t *testing.T) {
	root := func(u turn) {
		if strings.HasSuffix(u.name, "evil.test.") {
			u.refer("evil.test. NS ns.evil.test.", "ns.evil.test. A 127.0.1.2")
		} else {
			u.refer("bank.test. NS ns.bank.test.", "ns.bank.test. A 127.0.1.3")
		}
	}
	evil := func(u turn) {
		switch u.name {
		case "extra.evil.test.":
			m := u.reply(dns.RcodeSuccess, u.name+" A 127.0.0.8", "www.bank.test. A 127.0.0.66")
			m.Ns, m.Extra = records("bank.test. NS ns.evil.test."), records("ns.bank.test. A 127.0.1.4")
			u.send(m)
		case "alias.evil.test.":
			u.answer(u.name+" CNAME a.bank.test.", "a.bank.test. A 127.0.0.66")
		case "denial.evil.test.":
			m := u.reply(dns.RcodeNameError, u.name+" CNAME b.bank.test.")
			m.Ns = records("bank.test. SOA a. b. 1 1 1 1 3600")
			u.send(m)
		case "x.glue.evil.test.":
			u.refer("glue.evil.test. NS ns.bank.test.", "ns.bank.test. A 127.0.1.4")
		case "sideways.evil.test.":
			u.refer("bank.test. NS trap.evil.test.", "trap.evil.test. A 127.0.1.4")
		case "upward.evil.test.":
			u.refer("test. NS trap.evil.test.", "trap.evil.test. A 127.0.1.4")
		default:
			u.refer("evil.test. NS trap.evil.test.", "trap.evil.test. A 127.0.1.4")
		}
	}
	r, servers := fakeTree(t, 1, 0, root, evil, func(u turn) { u.address("127.0.1.3") }, func(u turn) { u.address("127.0.0.66") })
	wantAddrs(t, r, "extra.evil.test", "127.0.0.8")
	for _, label := range []string{"sideways", "upward", "same"} {
		wantError(t, r, label+".evil.test", ErrServerFailure)
	}
	for _, host := range []string{"alias.evil", "denial.evil", "x.glue.evil", "www.bank", "a.bank", "b.bank", "ns.bank"} {
		wantAddrs(t, r, host+".test", "127.0.1.3")
	}
	if asked := servers[3].questions(); asked != nil {
		t.Errorf("the forger's server was asked %q", asked)
	}
}

func TestWorkIsLimited(t *testing.T) {
	r, servers := fakeTree(t, 2, time.Minute, func(u turn) {
		switch {
		case strings.HasSuffix(u.name, ".chain."):
			u.answer(fmt.Sprintf("%s CNAME n%d.chain.", u.name, u.n))
		case strings.HasSuffix(u.name, ".victim."):
			u.fail(dns.RcodeNameError)
		case u.name == "wide.":
			u.refer(strings.Split(strings.TrimSpace(repeated(40, "wide. NS a%d.b%d.victim.")), "\n")...)
		default: // every zone's servers lie in new zones
			u.refer(fmt.Sprintf("%s NS a%d.", u.name, u.n), fmt.Sprintf("%s NS b%d.", u.name, u.n))
		}
	})
	for host, most := range map[string]int{"wide": 1 + maxGlueless, "start.chain": maxQueries, "tree": maxQueries} {
		before := len(servers[0].questions())
		wantError(t, r, host, ErrServerFailure)
		if asked := len(servers[0].questions()) - before; asked > most || asked < 2 {
			t.Errorf("%s cost %d questions, want at most %d", host, asked, most)
		}
	}
}

func TestNearAndLiveServersArePreferred(t *testing.T) {
	t.Parallel()
	root := func(u turn) {
		u.refer("test. NS ns.test.", "ns.test. A 127.0.3.2", "ns.test. A 127.0.3.3", "ns.test. A 127.0.3.4", "ns.test. A 127.0.3.5")
	}
	far := func(u turn) { time.Sleep(200 * time.Millisecond); healthy(u) }
	r, servers := fakeTree(t, 3, 0, root, healthy, far, silent, func(u turn) { u.fail(dns.RcodeRefused) })
	for i := range 60 {
		wantAddrs(t, r, fmt.Sprintf("h%d.test", i), "127.0.0.7")
	}
	for _, server := range servers[2:] {
		if asked := len(server.questions()); asked > 10 {
			t.Errorf("%s got %d of 60 names", server.addr, asked)
		}
	}
}

func TestSilentRootIsATimeout(t *testing.T) {
	r, _ := fakeTree(t, 4, brief, silent)
	wantError(t, r, "a.test", ErrTimeout)
	if r.Check(t.Context()) == nil {
		t.Error("Check passed")
	}
}

func TestScope(t *testing.T) {
	roots := builtInRoots()
	public := newServerFilter(roots, true)
	if len(roots) != 26 || slices.ContainsFunc(roots, func(addr netip.Addr) bool { return !public.allows(addr) }) {
		t.Errorf("the built-in roots: %v", roots)
	}
	inside := addrsOf("127.0.0.1", "::1", "10.0.0.1", "192.168.0.1", "100.100.100.200", "169.254.169.254", "0.0.0.0",
		"224.0.0.1", "255.255.255.255", "fd00::1", "fe80::1", "64:ff9b::10.0.0.1", "64:ff9b::169.254.169.254")
	if allowed := slices.DeleteFunc(inside, func(addr netip.Addr) bool { return !public.allows(addr) }); len(allowed) > 0 {
		t.Errorf("public roots allow %v", allowed)
	}
	site := newServerFilter(addrsOf("10.0.0.1"), false)
	for text, want := range map[string]bool{"192.168.0.1": true, "192.0.2.1": true, "127.0.0.1": false, "169.254.169.254": false, "2001:db8::1": false} {
		if site.allows(netip.MustParseAddr(text)) != want {
			t.Errorf("private roots and no IPv6: %s should be %v", text, want)
		}
	}
}
