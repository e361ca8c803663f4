package standin

import (
	"bytes"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"image/jpeg"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/miekg/dns"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// start returns a web and a client that finds its hosts through its DNS.
func start(t *testing.T, opts Options) (*Web, *http.Client) {
	t.Helper()
	web, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(web.Close)
	dialer := net.Dialer{Resolver: &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, web.DNSAddr())
	}}}
	return web, &http.Client{Transport: &http.Transport{
		DialContext:       dialer.DialContext,
		TLSClientConfig:   &tls.Config{RootCAs: web.CertPool()},
		ForceAttemptHTTP2: true,
	}}
}

// reply is a response with up to 4 MiB of its body, or an error.
type reply struct {
	http.Response
	body []byte
	err  error
}

func get(client *http.Client, url string) reply {
	response, err := client.Get(url)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close() //nolint:errcheck // only read
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<20))
	return reply{*response, body, err}
}

func TestURLs(t *testing.T) {
	web, client := start(t, Options{})
	picture := get(client, web.URL("http", "a.test", "/pic/7.jpg")).body
	if _, err := jpeg.Decode(bytes.NewReader(picture)); err != nil {
		t.Fatal(err)
	}
	whole := func(r reply) bool { return r.err == nil && bytes.Equal(r.body, picture) }
	status := func(want int) func(reply) bool { return func(r reply) bool { return r.StatusCode == want } }
	for _, c := range []struct {
		query string
		ok    func(reply) bool
	}{
		{"delay=1ms&speed=1000000", whole},
		{"gzip=1", func(r reply) bool { return whole(r) && r.Uncompressed }},
		{"header=X-A:1&header=X-A:bot:2", func(r reply) bool { return fmt.Sprint(r.Header["X-A"]) == "[1 bot:2]" }},
		{"status=403", status(403)},
		{"fail_first=1&retry_after=3", func(r reply) bool { return status(503)(r) && r.Header.Get("Retry-After") == "3" }},
		{"fail_first=1&retry_after=3", whole},
		{"redirect=/elsewhere", status(404)},
		{"delay=soon", status(400)},
		{"fault=typo", status(400)},
		{"fault=endless", func(r reply) bool { return len(r.body) == 4<<20 }},
		{"fault=bomb", func(r reply) bool { return len(r.body) == 4<<20 && r.Uncompressed }},
		{"fault=loop", func(r reply) bool { return strings.Contains(fmt.Sprint(r.err), "redirects") }},
		{"fault=cut", func(r reply) bool { return errors.Is(r.err, io.ErrUnexpectedEOF) }},
		{"fault=html", func(r reply) bool { return status(200)(r) && bytes.HasPrefix(r.body, []byte("<!DOCTYPE")) }},
		{"fault=reset", func(r reply) bool { return errors.Is(r.err, syscall.ECONNRESET) }},
	} {
		if r := get(client, web.URL("https", "a.test", "/pic/7.jpg?"+c.query)); !c.ok(r) {
			t.Errorf("%s: %s, %d bytes, %v", c.query, r.Status, len(r.body), r.err)
		}
	}
	if web.Hits("/pic/7.jpg?fail_first=1&retry_after=3") != 2 || web.Header("/pic/7.jpg").Get("User-Agent") == "" || web.FirstRequest().IsZero() {
		t.Error("the requests were not recorded")
	}
}

func TestSlowURLsDoNotFinish(t *testing.T) {
	web, client := start(t, Options{})
	narrow, narrowClient := start(t, Options{Bandwidth: 1000, Picture: func(string) []byte { return make([]byte, 100_000) }})
	client.Timeout, narrowClient.Timeout = 200*time.Millisecond, 200*time.Millisecond
	replies := []reply{get(narrowClient, narrow.URL("http", "a.test", "/pic/1"))}
	for _, query := range []string{"fault=hang", "fault=drip", "delay=1h", "speed=10"} {
		replies = append(replies, get(client, web.URL("http", "a.test", "/pic/1?"+query)))
	}
	for i, r := range replies {
		if !os.IsTimeout(r.err) {
			t.Errorf("case %d: %s, %v", i, r.Status, r.err)
		}
	}
}

func TestRateIsPerHost(t *testing.T) {
	web, client := start(t, Options{})
	for get(client, web.URL("http", "a.test", "/pic/1?rate=1")).StatusCode != http.StatusTooManyRequests {
		if web.Requests() > 100 {
			t.Fatal("never refused")
		}
	}
	if r := get(client, web.URL("http", "b.test", "/pic/1?rate=1")); r.StatusCode != http.StatusOK || web.Refusals() != 1 {
		t.Errorf("another host: %s, after %d refusals", r.Status, web.Refusals())
	}
}

func TestTLS(t *testing.T) {
	web, client := start(t, Options{})
	keys := map[x509.PublicKeyAlgorithm]bool{}
	for i := range 12 {
		r := get(client, web.URL("https", fmt.Sprintf("host%d.test", i), "/pic/1"))
		if r.err != nil || r.ProtoMajor != 1 || len(r.TLS.VerifiedChains[0]) != 3 {
			t.Fatalf("%s, %v", r.Proto, r.err)
		}
		keys[r.TLS.PeerCertificates[0].PublicKeyAlgorithm] = true
	}
	if len(keys) != 2 {
		t.Errorf("key types: %v", keys)
	}
	if r := get(client, web.URL("https", "h2.test", "/pic/1")); r.ProtoMajor != 2 {
		t.Errorf("h2: %s, %v", r.Proto, r.err)
	}
	if r := get(client, web.URL("https", "badcert.test", "/pic/1")); !errors.As(r.err, new(x509.UnknownAuthorityError)) {
		t.Errorf("badcert: %v", r.err)
	}
	old := web.URL("https", "oldtls.test", "/pic/1")
	if get(client, old).err == nil {
		t.Error("a modern client reached oldtls")
	}
	config := client.Transport.(*http.Transport).TLSClientConfig
	config.MinVersion, config.CipherSuites = tls.VersionTLS10, []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA}
	if r := get(client, old); r.err != nil || r.TLS.Version != tls.VersionTLS10 {
		t.Errorf("oldtls: %v", r.err)
	}
}

func TestEachHostHasAnRSAKeyOfItsOwn(t *testing.T) {
	web, client := start(t, Options{RSA: true})
	moduli := map[string]bool{}
	for i, version := range []uint16{tls.VersionTLS13, tls.VersionTLS13, tls.VersionTLS12} {
		client.Transport.(*http.Transport).TLSClientConfig.MaxVersion = version
		r := get(client, web.URL("https", fmt.Sprintf("h%d.test", i), "/pic/a"))
		if r.err != nil {
			t.Fatal(r.err)
		}
		for _, cert := range r.TLS.VerifiedChains[0] {
			modulus := cert.PublicKey.(*rsa.PublicKey).N
			moduli[modulus.String()] = true
			if modulus.BitLen() != 2048 {
				t.Errorf("%s has %d bits", cert.Subject, modulus.BitLen())
			}
		}
	}
	if len(moduli) != 5 {
		t.Errorf("three hosts, their intermediate and its root have %d keys", len(moduli))
	}
}

func TestPythonThroughTheProxy(t *testing.T) {
	web, _ := start(t, Options{Picture: func(name string) []byte { return []byte(name) }})
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, web.CAPEM(), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", path)
	t.Setenv("no_proxy", "")
	args := []string{web.ProxyURL(), web.URL("http", "a.test", "/pic/0")}
	for i := 1; i < 8; i++ {
		args = append(args, web.URL("https", fmt.Sprintf("host%d.test", i), fmt.Sprint("/pic/", i)))
	}
	got := testenv.Python(t, `import sys, urllib.request as r
opener = r.build_opener(r.ProxyHandler({"http": sys.argv[1], "https": sys.argv[1]}))
print("".join(opener.open(url).read().decode() for url in sys.argv[2:]))`, args...)
	if got != "01234567\n" || web.DNSQueries() != 0 {
		t.Errorf("got %q after %d DNS queries", got, web.DNSQueries())
	}
}

func TestProxyReachesOnlyTheWeb(t *testing.T) {
	web, client := start(t, Options{})
	client.Transport.(*http.Transport).Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(web.ProxyURL()) }
	for target, want := range map[string]int{web.URL("http", "dead.test", "/"): 502, web.URL("http", "a.example", "/"): 502, "http://a.test:1/": 403} {
		if r := get(client, target); r.StatusCode != want {
			t.Errorf("%s: %s, %v", target, r.Status, r.err)
		}
	}
}

func TestDown(t *testing.T) {
	web, client := start(t, Options{})
	hung := make(chan reply)
	go func() { hung <- get(client, web.URL("http", "127.0.0.1", "/pic/1?fault=hang")) }()
	for web.Requests() == 0 {
		time.Sleep(time.Millisecond)
	}
	web.SetDown(true)
	_, _, err := (&dns.Client{Timeout: 200 * time.Millisecond}).Exchange(new(dns.Msg).SetQuestion("a.test.", dns.TypeA), web.DNSAddr())
	earlier := <-hung
	later := get(client, web.URL("http", "127.0.0.1", "/pic/1"))
	if !os.IsTimeout(err) || earlier.err == nil || later.err == nil {
		t.Errorf("something still works; DNS: %v", err)
	}
	web.SetDown(false)
	if r := get(client, web.URL("https", "127.0.0.1", "/pic/1")); r.StatusCode != http.StatusOK {
		t.Errorf("afterwards: %v", r.err)
	}
}

func TestWildcardSpreadsHosts(t *testing.T) {
	testenv.Isolated(t)
	web, client := start(t, Options{Wildcard: true})
	addresses := map[string]bool{}
	for i := range 50 {
		host := fmt.Sprintf("host%d.test", i)
		addresses[web.address(host).String()] = true
		if r := get(client, web.URL("http", host, "/pic/1")); r.err != nil {
			t.Fatal(r.err)
		}
	}
	if len(addresses) != 50 {
		t.Errorf("50 hosts have %d addresses", len(addresses))
	}
}
