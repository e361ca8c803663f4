package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// open returns a resolver that knows nothing of this machine's own settings.
func open(t testing.TB, opts Options) *Resolver {
	t.Helper()
	if opts.ResolvConf == "" {
		opts.ResolvConf = os.DevNull
	}
	if opts.HostsFile == "" {
		opts.HostsFile = os.DevNull
	}
	r, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	r.addrTypes = []uint16{dns.TypeA}
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func forwardTo(t testing.TB, servers ...string) *Resolver {
	t.Helper()
	return open(t, Options{Servers: servers})
}

func startWeb(t testing.TB, opts standin.Options) *standin.Web {
	web := must(standin.Start(opts))
	t.Cleanup(web.Close)
	return web
}

// fake is a DNS server that does as a test says, and logs the questions.
type fake struct {
	addr string
	mu   sync.Mutex
	log  []string
}

// turn is one query at a fake, which sends nothing unless told to.
type turn struct {
	dns.ResponseWriter
	query *dns.Msg
	name  string
	n     int // which query this is, from 1
}

func startFake(t testing.TB, addr string, handle func(turn)) *fake {
	t.Helper()
	udp, tcp, err := listen(addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = udp.Close(), tcp.Close() })
	f := &fake{addr: udp.LocalAddr().String()}
	handler := dns.HandlerFunc(func(out dns.ResponseWriter, query *dns.Msg) {
		q := query.Question[0]
		f.mu.Lock()
		f.log = append(f.log, q.Name+" "+dns.TypeToString[q.Qtype])
		n := len(f.log)
		f.mu.Unlock()
		handle(turn{out, query, q.Name, n})
	})
	for _, server := range []*dns.Server{{PacketConn: udp, Handler: handler}, {Listener: tcp, Handler: handler}} {
		go server.ActivateAndServe() //nolint:errcheck // it fails when the test ends
	}
	return f
}

// questions returns the distinct questions so far, since a busy machine may
// repeat any.
func (f *fake) questions() (distinct []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen := map[string]bool{}
	for _, q := range f.log {
		if !seen[q] {
			distinct, seen[q] = append(distinct, q), true
		}
	}
	return distinct
}

func records(texts ...string) (rrs []dns.RR) {
	for _, text := range texts {
		rrs = append(rrs, must(dns.NewRR(text)))
	}
	return rrs
}

func (u turn) reply(rcode int, answers ...string) *dns.Msg {
	m := new(dns.Msg).SetRcode(u.query, rcode)
	m.RecursionAvailable, m.Authoritative = u.query.RecursionDesired, !u.query.RecursionDesired
	m.Answer = records(answers...)
	return m
}

func (u turn) send(m *dns.Msg)      { _ = u.WriteMsg(m) }
func (u turn) fail(rcode int)       { u.send(u.reply(rcode)) }
func (u turn) answer(rrs ...string) { u.send(u.reply(dns.RcodeSuccess, rrs...)) }
func (u turn) address(ip string)    { u.answer(u.name + " 300 A " + ip) }

func (u turn) overTCP() bool {
	_, ok := u.LocalAddr().(*net.TCPAddr)
	return ok
}

func healthy(u turn) { u.address("127.0.0.7") }
func silent(turn)    {}

func wantAddrs(t testing.TB, r *Resolver, host, want string) {
	t.Helper()
	addrs, err := r.LookupHost(t.Context(), host)
	if got := fmt.Sprint(addrs); err != nil || got != "["+want+"]" {
		t.Errorf("%s: got %s, %v; want %s", host, got, err, want)
	}
}

// wantError checks that a lookup's error matches want and no other public
// error, or none if want is nil, and that its text holds the phrases.
func wantError(t testing.TB, r *Resolver, host string, want error, phrases ...string) {
	t.Helper()
	addrs, err := r.LookupHost(t.Context(), host)
	if err == nil {
		t.Fatalf("%s: got %v, want an error", host, addrs)
	}
	for _, kind := range []error{ErrNotFound, ErrTimeout, ErrServerFailure} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Errorf("%s: got %q, want the kind %v", host, err, want)
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: %q lacks %q", host, err, phrase)
		}
	}
}

// lookupAll asks for n names at once, and returns the errors.
func lookupAll(ctx context.Context, r *Resolver, format string, n int) (errs []error) {
	var mu sync.Mutex
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if _, err := r.LookupHost(ctx, fmt.Sprintf(format, i)); err != nil {
				mu.Lock()
				defer mu.Unlock()
				errs = append(errs, err)
			}
		})
	}
	all.Wait()
	return errs
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func addrsOf(texts ...string) (addrs []netip.Addr) {
	for _, text := range texts {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs
}
