package resolver

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// serve runs Serve until the test ends, and returns its address.
func serve(t *testing.T, r *Resolver) string {
	t.Helper()
	ready, done := make(chan net.Addr, 1), make(chan error, 1)
	go func() { done <- r.Serve(t.Context(), ":0", func(addr net.Addr) { ready <- addr }) }()
	select {
	case err := <-done:
		t.Fatal(err)
		return ""
	case addr := <-ready:
		t.Cleanup(func() {
			if err := <-done; err != nil {
				t.Errorf("Serve: %v", err)
			}
		})
		return addr.String()
	}
}

// tryAsk puts a question such as "a.test. MX" to a server.
func tryAsk(network, server, q string) (*dns.Msg, error) {
	name, qtype, _ := strings.Cut(q, " ")
	client := dns.Client{Net: network, Timeout: time.Minute}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name, dns.StringToType[qtype]), server)
	return reply, err
}

func ask(t *testing.T, network, server, q string) *dns.Msg {
	t.Helper()
	reply, err := tryAsk(network, server, q)
	if err != nil {
		t.Fatalf("%s at %s: %v", q, server, err)
	}
	return reply
}

func TestServe(t *testing.T) {
	upstream := startFake(t, "0", func(u turn) {
		if u.name != "big.test." {
			healthy(u)
			return
		}
		m := u.reply(dns.RcodeSuccess, strings.Split(strings.TrimSpace(repeated(60, "big.test. A 127.2.%d.%d")), "\n")...)
		m.Compress = true
		u.send(m)
	})
	r := open(t, Options{Servers: []string{upstream.addr}, HostsFile: tempFile(t, "127.0.0.5 node\n")})
	addr := serve(t, r)
	if !strings.HasPrefix(addr, "127.0.0.1:") {
		t.Errorf("listening on %s", addr)
	}
	wantAddrs(t, r, "a.test", "127.0.0.7")
	for _, network := range []string{"udp", "tcp"} {
		if got := summary(ask(t, network, addr, "A.test. A")); !strings.HasSuffix(got, "127.0.0.7") {
			t.Errorf("over %s: %s", network, got)
		}
	}
	if s := r.Stats(); s.Lookups != 3 || s.Hits != 2 {
		t.Errorf("the cache is not shared: %+v", s)
	}
	eventually(t, "the TTL counts down", func() bool { return ask(t, "udp", addr, "a.test. A").Answer[0].Header().Ttl < 300 })
	if got := summary(ask(t, "udp", addr, "node. A")); !strings.HasSuffix(got, "127.0.0.5") {
		t.Errorf("from the hosts file: %s", got)
	}
	if !ask(t, "udp", addr, "big.test. A").Truncated || len(ask(t, "tcp", addr, "big.test. A").Answer) != 60 {
		t.Error("a large answer should be truncated over UDP and whole over TCP")
	}
	if got := ask(t, "tcp", addr, "test. AXFR").Rcode; got != dns.RcodeRefused {
		t.Errorf("a zone transfer got %s", dns.RcodeToString[got])
	}

	goResolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}
	if addrs, err := goResolver.LookupHost(t.Context(), "big.test."); len(addrs) != 60 {
		t.Errorf("Go's resolver got %v, %v", addrs, err)
	}
	for _, bad := range []string{addr, "nonsense", "70000"} {
		if err := r.Serve(t.Context(), bad, nil); err == nil || !strings.Contains(err.Error(), "--listen") {
			t.Errorf("listening on %s: %v", bad, err)
		}
	}
}

func TestServeEndsOnClose(t *testing.T) {
	r := open(t, Options{})
	if err := r.Serve(t.Context(), "0", func(net.Addr) { _ = r.Close() }); err != nil {
		t.Error(err)
	}
}

func TestListenAddress(t *testing.T) {
	for text, want := range map[string]string{
		"5353": "127.0.0.1:5353", ":5353": "127.0.0.1:5353", "localhost:5353": "127.0.0.1:5353",
		"127.0.0.2": "127.0.0.2:53", "0.0.0.0:5353": "0.0.0.0:5353", "[::1]:5353": "[::1]:5353",
	} {
		if got, _ := listenAddress(text); got.String() != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	r := forwardTo(t, "127.0.0.1:5353")
	for local, loops := range map[string]bool{"127.0.0.1:5353": true, "[::]:5353": true, "127.0.0.2:5353": false, "127.0.0.1:53": false} {
		if err := r.refuseLoop(netip.MustParseAddrPort(local)); (err != nil) != loops {
			t.Errorf("serving on %s: %v", local, err)
		}
	}
}

func TestSystemMode(t *testing.T) {
	web := startWeb(t, standin.Options{})
	want := must(forwardTo(t, web.DNSAddr()).LookupHost(t.Context(), "a.test"))[0].String()
	// Go's own resolver, sent to the stand-in in place of this machine's servers.
	viaStandin := func(timeout time.Duration) *Resolver {
		r := open(t, Options{Mode: "system", Timeout: timeout})
		r.backend.(*system).lookup = (&net.Resolver{PreferGo: true, StrictErrors: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, web.DNSAddr())
		}}).LookupNetIP
		return r
	}
	r := viaStandin(0)
	wantAddrs(t, r, "a.test", want)
	wantAddrs(t, r, "a.test", want)
	wantError(t, r, "dead.test", ErrNotFound)
	wantError(t, r, "servfail.test", ErrServerFailure)
	if err := r.Check(t.Context()); err != nil || r.Stats().Hits != 1 {
		t.Errorf("%v, %+v", err, r.Stats())
	}
	if got := ask(t, "udp", serve(t, r), "a.test. MX").Rcode; got != dns.RcodeNotImplemented {
		t.Errorf("MX got %s", dns.RcodeToString[got])
	}
	hasty := viaStandin(50 * time.Millisecond)
	wantError(t, hasty, "silent.test", ErrTimeout)

	hasty.backend.(*system).lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		return nil, &net.DNSError{IsNotFound: true} // as the C library may say
	}
	exhaustDescriptors(t)
	wantError(t, hasty, "b.test", nil)
}

func TestDialTriesOtherAddresses(t *testing.T) {
	refused := errors.New("refused")
	good, _ := net.Pipe()
	dial := func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		switch addr.String() {
		case "127.0.0.1":
			return nil, refused
		case "127.0.0.2":
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return good, nil
	}
	if conn, err := dialFirst(t.Context(), addrsOf("127.0.0.1", "127.0.0.2", "127.0.0.3"), dial); conn != good {
		t.Errorf("got %v, %v", conn, err)
	}
	if _, err := dialFirst(t.Context(), addrsOf("127.0.0.1", "127.0.0.1"), dial); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	r := forwardTo(t, startFake(t, "0", healthy).addr)
	if _, err := r.DialContext(t.Context(), "tcp6", "a.test:80"); !errors.Is(err, ErrNotFound) {
		t.Errorf("IPv6 to a host without it: %v", err)
	}
}
