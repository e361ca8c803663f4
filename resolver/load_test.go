package resolver

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/time/rate"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// wantLive checks that 99.9% of n live names resolve when all are asked at once.
func wantLive(t *testing.T, r *Resolver, n int) {
	t.Helper()
	errs := lookupAll(t.Context(), r, "h%d.test", n)
	t.Logf("%d failed: %+v", len(errs), r.Stats())
	if len(errs) > n/1000 || errors.Is(errors.Join(errs...), ErrNotFound) {
		t.Errorf("%d of %d lookups failed, first: %v", len(errs), n, errs[0])
	}
}

func TestServerThatDropsAFifth(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	web := startWeb(t, standin.Options{DNSDrop: 0.2})
	r := forwardTo(t, web.DNSAddr())
	wantLive(t, r, 5000)
	if s := r.Stats(); s.Timeouts < 500 {
		t.Errorf("only %d queries were lost", s.Timeouts)
	}
}

func TestServerThatAllows200PerSecond(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	web := startWeb(t, standin.Options{DNSRate: 200})
	// The last lookups stand in the queue for over twice their timeout.
	r := open(t, Options{Servers: []string{web.DNSAddr()}, Timeout: 4 * time.Second})
	const names = 2000
	var all sync.WaitGroup
	all.Go(func() { wantLive(t, r, names) })
	defer all.Wait()
	eventually(t, "the server shows as the bottleneck", func() bool { return r.Stats().Throttled })
	if err := r.Check(t.Context()); err != nil {
		t.Errorf("a busy server counts as down: %v", err)
	}
	all.Wait()
	if s := r.Stats(); s.Throttled || s.Waiting != 0 {
		t.Errorf("when idle: %+v", s)
	}
}

func TestServerThatRefusesItsExcess(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	limit := rate.NewLimiter(200, 20)
	server := startFake(t, "0", func(u turn) {
		allowed := limit.Allow()
		if allowed {
			healthy(u)
		} else {
			u.fail(dns.RcodeRefused)
		}
	})
	wantLive(t, forwardTo(t, server.addr), 1000)
}

func TestBurstLeavesADeadFirstServer(t *testing.T) {
	t.Parallel()
	dead, web := startFake(t, "0", silent), startWeb(t, standin.Options{})
	wantLive(t, forwardTo(t, dead.addr, web.DNSAddr()), 3000)
	if n := len(dead.questions()); n > 1500 {
		t.Errorf("the dead server got %d of 3000 names", n)
	}
}

func TestFewSocketsServeManyLookups(t *testing.T) {
	t.Parallel()
	web := startWeb(t, standin.Options{DNSDrop: 0.1})
	wantLive(t, open(t, Options{Servers: []string{web.DNSAddr()}, MaxSockets: 1}), 2000)
}

// exhaustDescriptors uses up the process's descriptors until the returned
// function is called. No other test may run meanwhile.
func exhaustDescriptors(t *testing.T) (restore func()) {
	var old syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	restore = func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old) }
	t.Cleanup(restore)
	if _, err := os.Open(os.DevNull); !errors.Is(err, syscall.EMFILE) {
		t.Fatalf("opening a file: %v", err)
	}
	return restore
}

func TestNoDescriptorsIsNotADeadName(t *testing.T) {
	servers := []string{startFake(t, "0", healthy).addr}
	hasty := open(t, Options{Servers: servers, Timeout: 100 * time.Millisecond})
	patient := open(t, Options{Servers: servers, Timeout: time.Minute})
	warm := forwardTo(t, servers...)
	wantAddrs(t, warm, "first.test", "127.0.0.7")

	restore := exhaustDescriptors(t)
	wantError(t, hasty, "a.test", nil, "ulimit -n", syscall.EMFILE.Error())
	wantLive(t, warm, 3*socketQueries) // on the socket that it has
	var all sync.WaitGroup
	all.Go(func() { wantAddrs(t, patient, "a.test", "127.0.0.7") })
	eventually(t, "the lookup waits for a descriptor", func() bool { return patient.Stats().Waiting == 1 })
	restore()
	all.Wait()
	if hasty.store.get(question{"a.test.", dns.TypeA}) != nil {
		t.Error("the shortage was cached")
	}
}

func BenchmarkCached(b *testing.B) {
	r := forwardTo(b, startWeb(b, standin.Options{}).DNSAddr())
	hosts := make([]string, 10_000)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("images.host%d.test", i)
	}
	if errs := lookupAll(b.Context(), r, "images.host%d.test", len(hosts)); errs != nil {
		b.Fatal(errs[0])
	}
	benchmarkLookups(b, r, 1, func(i int) string { return hosts[i%len(hosts)] })
}

// BenchmarkUncached includes the work of the server, which shares the process.
func BenchmarkUncached(b *testing.B) {
	r := forwardTo(b, startWeb(b, standin.Options{}).DNSAddr())
	if errs := lookupAll(b.Context(), r, "warm%d.test", 30_000); errs != nil { // lets the pace rise
		b.Fatal(errs[0])
	}
	var next atomic.Int64
	benchmarkLookups(b, r, 64, func(int) string { return "host" + strconv.FormatInt(next.Add(1), 10) + ".test" })
}

func benchmarkLookups(b *testing.B, r *Resolver, perCore int, host func(i int) string) {
	b.SetParallelism(perCore)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			if _, err := r.LookupHost(b.Context(), host(i)); err != nil {
				b.Error(err)
				return
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "lookups/s")
}

func TestALateReplyIsNoLoss(t *testing.T) {
	t.Parallel()
	repeated := make(chan struct{})
	server := startFake(t, "0", func(u turn) {
		switch u.n {
		case 1:
			<-repeated
			healthy(u)
		case 2:
			close(repeated)
		}
	})
	r := forwardTo(t, server.addr)
	wantAddrs(t, r, "slow.test", "127.0.0.7")
	if s := r.backend.(*forwarder).servers[0].sample; s.answered != 1 || s.counted != 1 || s.open != 0 {
		t.Errorf("the pace learns from %+v", s)
	}
}
