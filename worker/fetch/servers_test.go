package fetch

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// These tests run against servers that we did not write.

// nginx returns URLs of one picture on it.
func nginx(t *testing.T, rows, size int, http, server string) []string {
	root := filepath.Dir(writeFile(t, "a.jpg", string(picture(fmt.Sprint("a-", size)))))
	url := testenv.Nginx(t, root, http, server)
	return each(rows, func(i int) string { return fmt.Sprintf("%s/a.jpg?%d", url, i) })
}

func TestNginxLimitsLoseNoRow(t *testing.T) {
	t.Parallel()
	const zones = "limit_req_zone $server_port zone=rate:1m rate=60r/s; limit_conn_zone $server_port zone=open:1m;"
	for _, limit := range []string{
		"limit_req zone=rate burst=20 nodelay; limit_req_status 429;",
		"limit_req zone=rate burst=20 nodelay; limit_req_status 503;",
		"limit_req zone=rate burst=20 nodelay; limit_req_status 403;",
		"limit_conn open 3; limit_rate 5m; sendfile_max_chunk 32k;",
	} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			urls := nginx(t, 150, 100_000, zones, limit)
			requests := len(urls)
			for round := 0; round < 10 && requests == len(urls); round++ { // a busy machine may stay under the limit
				c := newRig(t, standin.Options{}).client()
				expect(t, fetchAll(t, c, urls...), tally{success: len(urls)})
				requests = int(c.Stats().Requests)
			}
			if requests == len(urls) || requests > 3*len(urls) {
				t.Errorf("%d requests for %d rows", requests, len(urls))
			}
		})
	}
}

// Two bodies fit at once, and nginx drops the clients that wait their turn.
func TestNginxThatDropsAClientWhichDoesNotRead(t *testing.T) {
	t.Parallel()
	urls := nginx(t, 8, 8_000_000, "", "send_timeout 300ms; limit_rate 8m;")
	r := newRig(t, standin.Options{})
	r.opts.Retries, r.opts.MaxMemory, r.opts.Timeout = 0, 24<<20, 4*quick
	expect(t, fetchAll(t, r.client(), urls...), tally{success: len(urls)})
}

func TestSquid(t *testing.T) {
	t.Parallel()
	const hosts = 50
	names := each(hosts, func(i int) string { return fmt.Sprintf("a%d.test", i) })
	behind := func(t *testing.T, rules string) *rig {
		t.Parallel()
		r := newRig(t, standin.Options{})
		r.opts.Resolver = noDNS{}
		r.env["ALL_PROXY"] = testenv.Squid(t, rules, append(names, "barred.test")...)
		return r
	}
	t.Run("open", func(t *testing.T) {
		r := behind(t, "acl barred dstdomain barred.test\nhttp_access deny barred\nhttp_access allow all")
		c := r.client()
		urls := append(r.spread("a", hosts, ""), r.URL("https", "barred.test", "/pic/a"))
		expect(t, fetchAll(t, c, urls...), tally{success: hosts, row.CauseProxyRefused: 1})
		for cause := range count(fetchAll(t, c, r.spread("dead", 2, "")...)) {
			if !row.Explain(cause).Retryable {
				t.Errorf("a name that the proxy could not look up: %s", cause)
			}
		}
	})
	t.Run("closed to plain HTTP", func(t *testing.T) {
		r := behind(t, "http_access allow CONNECT\nhttp_access deny all")
		c := r.client()
		c.policy.FirstPatience = quick
		results := fetchAll(t, c, r.spread("a", hosts, "")...)
		expectStopped(t, slices.DeleteFunc(results, func(r result) bool { return r.err == nil }), "through the proxy (HTTP Error 403")
		if c.Submit(t.Context(), "", nil) == nil {
			t.Error("the run goes on")
		}
	})
}
