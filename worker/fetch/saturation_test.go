package fetch

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/resolver"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// BenchmarkSaturation takes the sockets away from a crawl, so that the client's
// bookkeeping is all that holds it back.
func BenchmarkSaturation(b *testing.B) {
	const cores = 64
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	c, err := newIn(nil, Options{Resolver: instantDNS{}, Cores: cores, Retries: 1, AllowAddresses: []string{"127.0.0.0/8"}})
	check(b, err)
	defer c.Close()
	c.ask = answerWithoutSocket
	urls := each(b.N, func(i int) string {
		switch {
		case i/2%20 == 19:
			return fmt.Sprintf("https://dead%d.test/%d", i/2, i)
		case i%12 == 11:
			return fmt.Sprintf("https://a%d.test/gone", i/2)
		}
		return fmt.Sprintf("https://a%d.test/%d", i/2, i)
	})
	var rows sync.WaitGroup
	rows.Add(b.N)
	b.ReportAllocs()
	b.ResetTimer()
	for _, url := range urls {
		live := !strings.Contains(url, "dead") && !strings.Contains(url, "gone")
		check(b, c.Submit(b.Context(), url, func(_ *Response, err error) {
			defer rows.Done()
			if live != (err == nil) {
				b.Errorf("%s: %v", url, err)
			}
		}))
	}
	c.Drain()
	rows.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}

// instantDNS gives most names an address of their own.
type instantDNS struct{}

func (instantDNS) Check(context.Context) error { return nil }

func (instantDNS) LookupHost(_ context.Context, host string) ([]netip.Addr, error) {
	if strings.HasPrefix(host, "dead") {
		return nil, resolver.ErrNotFound
	}
	sum := crc32.ChecksumIEEE([]byte(host))
	return []netip.Addr{netip.AddrFrom4([4]byte{127, byte(sum >> 16), byte(sum >> 8), byte(sum)})}, nil
}

type noConn struct{}

func (noConn) Close() {}

func answerWithoutSocket(_ *wire.Session, t *policy.Try) {
	const wait = 20 * time.Millisecond
	time.Sleep(wait)
	t.Outcome = policy.Outcome{Kind: policy.Gone, Answered: true, Contact: true, Spent: wait}
	t.Conn = noConn{}
	if t.Target.URL.Target != "/gone" {
		t.Kind = policy.Picture
		replyOf(t).response = &Response{}
	}
}
