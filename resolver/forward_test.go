package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// brief is a timeout for tests in which no reply is to come.
const brief = 300 * time.Millisecond

// closedPort is an address where nothing listens. It is below the ports
// that the kernel hands out, so no other test can come to have it.
const closedPort = "127.0.0.1:9"

func TestOutcomes(t *testing.T) {
	web := startWeb(t, standin.Options{})
	r := forwardTo(t, web.DNSAddr())
	addrs := must(r.LookupHost(t.Context(), "Live.TEST"))
	want := addrs[0].String()
	clear(addrs) // must not reach the cache
	wantAddrs(t, r, "live.test.", want)
	for range 2 {
		wantError(t, r, "dead.test", ErrNotFound)
		wantError(t, r, "servfail.test", ErrServerFailure)
	}
	if s := r.Stats(); s.Lookups != 6 || s.Hits != 3 {
		t.Errorf("each name should be asked once: %+v", s)
	}
	wantError(t, open(t, Options{Servers: []string{web.DNSAddr()}, Timeout: brief}), "silent.test", ErrTimeout)
}

func TestRefreshPassesTheCacheBy(t *testing.T) {
	web := startWeb(t, standin.Options{})
	r := forwardTo(t, web.DNSAddr())
	wantError(t, r, "dead.test", ErrNotFound)
	asked := web.DNSQueries()
	if _, err := r.Refresh(t.Context(), "Dead.test."); !errors.Is(err, ErrNotFound) || web.DNSQueries() == asked {
		t.Errorf("%v after %d more queries", err, web.DNSQueries()-asked)
	}
}

func TestNamesThatNeedNoServer(t *testing.T) {
	hosts := tempFile(t, "\ufeff# comment\r\n::2 Node1 node1.site\r\n127.0.0.5\tnode1 # old\r\nbad line\n")
	r := open(t, Options{HostsFile: hosts})
	for host, want := range map[string]string{
		"NODE1": "127.0.0.5 ::2", "node1.site.": "::2", "localhost": "127.0.0.1 ::1", "a.localhost": "127.0.0.1 ::1",
		"127.0.0.9": "127.0.0.9", "::ffff:127.0.0.9": "127.0.0.9", "2001:db8::a": "2001:db8::a",
	} {
		wantAddrs(t, r, host, want)
	}
	for _, host := range []string{"", ".", "a..test", "a b.test", `a\.test`, "é.test", strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 127) + "b"} {
		wantError(t, r, host, ErrNotFound)
	}
	wantError(t, r, "old", nil, "--dns_servers")
	if r.Check(t.Context()) == nil {
		t.Error("Check passed with no server")
	}
}

func TestOddReplies(t *testing.T) {
	t.Parallel()
	var done sync.WaitGroup
	defer done.Wait()
	const good = "127.0.0.7"
	for name, c := range map[string]struct {
		handle func(turn)
		want   error
	}{
		"aliases in any order, and strays": {handle: func(u turn) {
			u.answer("other.test. A 127.0.0.66", "c.test. A "+good, "B.test. CNAME c.test.", "a.test. CNAME b.TEST.")
		}},
		"forgeries first": {handle: func(u turn) {
			for _, forge := range []func(*dns.Msg){
				func(m *dns.Msg) { m.Id++ },
				func(m *dns.Msg) { m.Response = false },
				func(m *dns.Msg) { m.Question = nil },
				func(m *dns.Msg) { m.Question[0].Name = "b.test." },
				func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeMX },
			} {
				m := u.reply(dns.RcodeSuccess, "a.test. A 127.0.0.66")
				forge(m)
				u.send(m)
			}
			_, _ = u.Write([]byte("junk"))
			healthy(u)
		}},
		"truncated": {handle: func(u turn) {
			if m := u.reply(dns.RcodeSuccess, "a.test. A 127.0.0.66"); !u.overTCP() {
				m.Truncated = true
				u.send(m)
				return
			}
			healthy(u)
		}},
		"cut without the flag": {handle: func(u turn) {
			if packet := must(u.reply(dns.RcodeSuccess, "a.test. A 127.0.0.66").Pack()); !u.overTCP() {
				_, _ = u.Write(packet[:len(packet)-2])
				return
			}
			healthy(u)
		}},
		"EDNS rejected": {handle: func(u turn) {
			if u.query.IsEdns0() != nil {
				u.send(new(dns.Msg).SetRcodeFormatError(u.query))
				return
			}
			healthy(u)
		}},
		"EDNS dropped": {handle: func(u turn) {
			if u.query.IsEdns0() == nil {
				healthy(u)
			}
		}},
		"only the first query answered, late": {handle: func(u turn) {
			if u.n == 1 {
				time.Sleep(time.Second)
				healthy(u)
			}
		}},
		"no address":  {func(u turn) { u.answer() }, ErrNotFound},
		"only strays": {func(u turn) { u.answer("other.test. A 127.0.0.66") }, ErrNotFound},
		"alias loop":  {func(u turn) { u.answer("a.test. CNAME b.test.", "b.test. CNAME a.test.") }, ErrServerFailure},
		"refused":     {func(u turn) { u.fail(dns.RcodeRefused) }, ErrServerFailure},
		"a referral": {func(u turn) {
			m := u.reply(dns.RcodeSuccess)
			m.Ns = records(". NS root.test.")
			u.send(m)
		}, ErrServerFailure},
	} {
		// Most of these only wait, so they all run at once whatever -parallel says.
		done.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := forwardTo(t, startFake(t, "0", c.handle).addr)
				if c.want == nil {
					wantAddrs(t, r, "a.test", good)
				} else {
					wantError(t, r, "a.test", c.want)
				}
			})
		})
	}
}

func TestFailover(t *testing.T) {
	testenv.Isolated(t) // only there is closedPort sure to be closed
	good := startFake(t, "0", healthy).addr
	for _, first := range []string{
		closedPort,
		startFake(t, "0", silent).addr,
		startFake(t, "0", func(u turn) { u.fail(dns.RcodeServerFailure) }).addr,
		startFake(t, "0", func(u turn) { u.fail(dns.RcodeRefused) }).addr,
	} {
		conf := tempFile(t, "nameserver "+first+"\nnameserver nonsense\nnameserver "+good+" # spare\n")
		wantAddrs(t, open(t, Options{ResolvConf: conf}), "a.test", "127.0.0.7")
	}
	wantError(t, forwardTo(t, closedPort), "a.test", nil, closedPort, "--dns_servers")
}

func TestAnswersExpire(t *testing.T) {
	server := startFake(t, "0", func(u turn) {
		m := u.reply(dns.RcodeNameError)
		switch u.name {
		case "zero.test.":
			m = u.reply(dns.RcodeSuccess, "zero.test. 0 A 127.0.0.7")
		case "alias.test.":
			m = u.reply(dns.RcodeSuccess, "alias.test. 600 CNAME a.test.", "a.test. 900 A 127.0.0.7")
		case "long.test.":
			m = u.reply(dns.RcodeSuccess, "long.test. 999999 A 127.0.0.7")
		case "minimum.test.":
			m.Ns = records("test. 900 SOA a. b. 1 1 1 1 600")
		case "soa.test.":
			m.Ns = records("test. 300 SOA a. b. 1 1 1 1 600")
		case "week.test.":
			m.Ns = records("test. 604800 SOA a. b. 1 1 1 1 604800")
		}
		u.send(m)
	})
	r := forwardTo(t, server.addr)
	for name, ttl := range map[string]time.Duration{"zero": 0, "alias": 600, "long": 86400, "minimum": 600, "soa": 300, "week": 3600, "bare": 5} {
		before := time.Now()
		a := must((&lookup{Resolver: r}).answer(t.Context(), question{name + ".test.", dns.TypeA}))
		if made := a.expires.Add(-ttl * time.Second); made.Before(before) || made.After(time.Now()) {
			t.Errorf("%s is kept for %v, want %d s", name, a.expires.Sub(before), ttl)
		}
	}
	wantAddrs(t, r, "zero.test", "127.0.0.7")
	wantAddrs(t, r, "long.test", "127.0.0.7")
	if s := r.Stats(); s.Hits != 1 {
		t.Errorf("only the long TTL should give a hit: %+v", s)
	}
}

func TestIdenticalLookupsMergeAndSurviveTheFirstCaller(t *testing.T) {
	var answering atomic.Bool
	server := startFake(t, "0", func(u turn) {
		if answering.Load() {
			healthy(u)
		}
	})
	r := open(t, Options{Servers: []string{server.addr}, Timeout: time.Minute})
	ctx, cancel := context.WithCancel(t.Context())
	first := make(chan error)
	go func() { _, err := r.LookupHost(ctx, "a.test"); first <- err }()
	eventually(t, "the first query arrives", func() bool { return len(server.questions()) == 1 })
	var all sync.WaitGroup
	for range 100 {
		all.Go(func() { wantAddrs(t, r, "a.test", "127.0.0.7") })
	}
	eventually(t, "it is repeated", func() bool { return r.Stats().Timeouts > 0 })
	cancel()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled lookup: %v", err)
	}
	answering.Store(true)
	all.Wait()
	if s := r.Stats(); s.Hits != 99 {
		t.Errorf("one of the hundred should have taken over: %+v", s)
	}
}

func TestPortsAndIDsVary(t *testing.T) {
	var mu sync.Mutex
	ports, ids := map[string]int{}, map[uint16]bool{}
	server := startFake(t, "0", func(u turn) {
		mu.Lock()
		ports[u.RemoteAddr().String()]++
		ids[u.query.Id>>8] = true
		mu.Unlock()
		healthy(u)
	})
	wantLive(t, forwardTo(t, server.addr), 6*socketQueries)
	mu.Lock()
	defer mu.Unlock()
	if len(ports) < 5 || len(ids) < 128 {
		t.Errorf("%d ports, and %d of 256 values in the high byte of the id", len(ports), len(ids))
	}
}

func TestAddressFamilies(t *testing.T) {
	for _, c := range []struct {
		routes     routes
		host, want string
		asked      string
	}{
		{routes{ipv4: true}, "six.test", "", "A"},
		{routes{true, true}, "both.test", "127.0.0.7", "A"},
		{routes{true, true}, "six.test", "::7", "A AAAA"},
		{routes{true, true}, "dead.test", "", "A"},
		{routes{ipv6: true}, "both.test", "::7", "AAAA"},
	} {
		server := startFake(t, "0", func(u turn) {
			switch u.name {
			case "six.test.":
				u.answer("six.test. AAAA ::7")
			case "both.test.":
				u.answer("both.test. AAAA ::7", "both.test. A 127.0.0.7")
			default:
				u.fail(dns.RcodeNameError)
			}
		})
		r := forwardTo(t, server.addr)
		r.addrTypes = c.routes.addrTypes()
		if c.want == "" {
			wantError(t, r, c.host, ErrNotFound)
		} else {
			wantAddrs(t, r, c.host, c.want)
		}
		if asked := strings.ReplaceAll(strings.Join(server.questions(), " "), c.host+". ", ""); asked != c.asked {
			t.Errorf("%+v: asked %s", c, asked)
		}
	}
}

func TestSearchDomains(t *testing.T) {
	server := startFake(t, "0", func(u turn) {
		switch u.name {
		case "minio.team.svc.test.":
			healthy(u)
		case "broken.ns.svc.test.":
			u.fail(dns.RcodeServerFailure)
		default:
			u.fail(dns.RcodeNameError)
		}
	})
	conf := tempFile(t, "search old.test\nsearch ns.svc.test svc.test\noptions edns0 ndots:5\n")
	r := open(t, Options{ResolvConf: conf, Servers: []string{server.addr}})
	wantError(t, r, "img.example.com", ErrNotFound)
	wantError(t, r, "rooted.", ErrNotFound)
	if got, want := server.questions(), []string{"img.example.com. A", "rooted. A"}; !slices.Equal(got, want) {
		t.Errorf("asked %q, want %q", got, want)
	}
	wantAddrs(t, r, "minio.team", "127.0.0.7")
	wantError(t, r, "broken", ErrServerFailure)
}

func TestCheckTellsAnOutageFromDeadNames(t *testing.T) {
	var broken atomic.Bool
	r := forwardTo(t, startFake(t, "0", func(u turn) {
		switch {
		case broken.Load() || !strings.HasSuffix(u.name, ".site.test."):
			u.fail(dns.RcodeServerFailure)
		case strings.HasPrefix(u.name, "check-"):
			u.fail(dns.RcodeNameError)
		default:
			healthy(u)
		}
	}).addr)
	wantAddrs(t, r, "a.site.test", "127.0.0.7")
	for _, down := range []bool{false, true, false} {
		broken.Store(down)
		if err := r.Check(t.Context()); (err != nil) != down {
			t.Errorf("down is %v, and Check says %v", down, err)
		}
		if down {
			wantError(t, r, "b.site.test", ErrServerFailure)
		}
	}
	wantAddrs(t, r, "b.site.test", "127.0.0.7")

	mute := open(t, Options{Servers: []string{startFake(t, "0", silent).addr}, Timeout: brief})
	if err := mute.Check(t.Context()); !errors.Is(err, ErrTimeout) {
		t.Errorf("a silent server: %v", err)
	}
}

func TestCloseEndsLookupsAndFreesSockets(t *testing.T) {
	r := open(t, Options{Servers: []string{startFake(t, "0", silent).addr}, Timeout: time.Hour})
	const n = 3000
	result := make(chan []error)
	go func() { result <- lookupAll(t.Context(), r, "h%d.test", n) }()
	eventually(t, "queries are sent", func() bool { return r.Stats().Queries > 100 })
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	errs := append(<-result, lookupAll(t.Context(), r, "later%d.test", 1)...)
	if other := slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, net.ErrClosed) }); len(other) > 0 {
		t.Errorf("%d other errors, first: %v", len(other), other[0])
	}
	if state := fmt.Sprint(len(errs), len(r.client.slots), r.Stats().Waiting); state != fmt.Sprint(n+1, 0, 0) {
		t.Errorf("errors, open sockets and waiting lookups: %s", state)
	}
}
