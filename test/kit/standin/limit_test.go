package standin

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// once allows one event in the time that a test takes.
var once = Limit{Rate: 1, Ban: time.Hour}

func TestLimiter(t *testing.T) {
	for _, c := range []struct {
		name  string
		limit Limit
		times []int // ms
		want  string
	}{
		{"none", Limit{}, []int{0, 0, 0}, "+++"},
		{"bucket", Limit{Rate: 2}, []int{0, 0, 0, 500, 500}, "++-+-"},
		{"burst", Limit{Rate: 2, Burst: 1}, []int{0, 0, 5000, 5000}, "+-+-"},
		{"window", Limit{Rate: 1, Window: 2 * time.Second}, []int{0, 0, 1999, 2000, 2000, 2000}, "++-++-"},
		{"ban", Limit{Rate: 1, Ban: 5 * time.Second}, []int{0, 0, 4999, 5000}, "+--+"},
	} {
		l := newLimiter(c.limit)
		got := ""
		for _, ms := range c.times {
			got += map[bool]string{true: "+", false: "-"}[l.allow(time.UnixMilli(int64(ms)))]
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// untilRefused repeats an attempt until the web has counted a refusal.
func untilRefused(t *testing.T, web *Web, attempt func()) {
	t.Helper()
	for range 100 {
		attempt()
		if web.Refusals() > 0 {
			return
		}
	}
	t.Fatal("never refused")
}

func TestKindsOfRefusal(t *testing.T) {
	for query, ok := range map[string]func(reply) bool{
		"refuse=404": func(r reply) bool { return r.StatusCode == http.StatusNotFound },
		"refuse=202": func(r reply) bool { return r.StatusCode == http.StatusAccepted && len(r.body) == 0 },
		"refuse_to=/pic/captcha?fault=html": func(r reply) bool {
			return strings.HasPrefix(string(r.body), "<!DOCTYPE")
		},
	} {
		web, client := start(t, Options{})
		var r reply
		untilRefused(t, web, func() { r = get(client, web.URL("http", "a.test", "/pic/1?rate=1&"+query)) })
		if !ok(r) {
			t.Errorf("%s: %s, %q, %v", query, r.Status, r.body, r.err)
		}
	}
}

func TestCacheServesThroughABan(t *testing.T) {
	web, client := start(t, Options{})
	status := func(name string) int {
		return get(client, web.URL("http", "a.test", "/pic/"+name+"?rate=1&ban=1h&refuse=403&cache=1")).StatusCode
	}
	name := ""
	untilRefused(t, web, func() {
		name += "x"
		status(name)
	})
	got := []int{status("x"), status(name), status("new")}
	if !slices.Equal(got, []int{200, 403, 403}) {
		t.Errorf("a served, a refused and a new URL: %v", got)
	}
}

func TestOnceAndFlaky(t *testing.T) {
	web, client := start(t, Options{})
	var got []int
	for _, path := range []string{"/pic/1?once=1", "/pic/1?once=1", "/pic/2?once=1", "/pic/1?flaky=100"} {
		got = append(got, get(client, web.URL("http", "a.test", path)).StatusCode)
	}
	if !slices.Equal(got, []int{200, 403, 200, 503}) || web.Refusals() != 0 {
		t.Errorf("%v, with %d refusals", got, web.Refusals())
	}
}

func ask(t *testing.T, web *Web, network, name string) *dns.Msg {
	t.Helper()
	answer, _, err := (&dns.Client{Net: network}).Exchange(new(dns.Msg).SetQuestion(name, dns.TypeA), web.DNSAddr())
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestPoolRotatesAndOneAddressIsStale(t *testing.T) {
	if sharedAddresses() == 1 {
		t.Skip("loopback has one address")
	}
	web, _ := start(t, Options{})
	var got []int
	for range 4 {
		records := ask(t, web, "udp", "pool3.test.").Answer
		if len(records) != 3 {
			t.Fatal(records)
		}
		dialFirst := func(ctx context.Context, network, target string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(target)
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(records[0].(*dns.A).A.String(), port))
		}
		client := &http.Client{Transport: &http.Transport{DialContext: dialFirst}}
		got = append(got, get(client, web.URL("http", "pool3.test", "/pic/1?stale=1&refuse=404")).StatusCode)
	}
	if !slices.Equal(got, []int{404, 200, 200, 404}) || web.Refusals() != 2 {
		t.Errorf("%v, with %d refusals", got, web.Refusals())
	}
}

func TestDNSLimit(t *testing.T) {
	web, _ := start(t, Options{DNSLimit: once})
	if answer := ask(t, web, "udp", "a.test."); len(answer.Answer) != 1 {
		t.Fatal(answer)
	}
	untilRefused(t, web, func() { ask(t, web, "udp", "a.test.") })
	for _, network := range []string{"udp", "tcp"} {
		if answer := ask(t, web, network, "dead.test."); answer.Rcode != dns.RcodeServerFailure {
			t.Errorf("%s: %v", network, answer)
		}
	}
}

func TestConnLimitSparesOpenConnections(t *testing.T) {
	web, client := start(t, Options{ConnLimit: once})
	open := web.URL("http", "a.test", "/pic/1")
	get(client, open)
	host := "b.test"
	var r reply
	untilRefused(t, web, func() {
		host = "b" + host
		r = get(client, web.URL("https", host, "/pic/1"))
	})
	if r.err == nil {
		t.Errorf("a new connection: %s", r.Status)
	}
	if r := get(client, open); r.err != nil {
		t.Errorf("an open connection: %v", r.err)
	}
}
