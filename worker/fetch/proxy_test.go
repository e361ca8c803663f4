package fetch

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// noDNS is the resolver of a machine that has only a proxy.
type noDNS struct{}

func (noDNS) Check(context.Context) error { return errors.New("no DNS") }

func (n noDNS) LookupHost(ctx context.Context, _ string) ([]netip.Addr, error) {
	return nil, n.Check(ctx)
}

func TestOnlyAProxy(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Resolver, r.opts.AllowAddresses = noDNS{}, nil
	r.env["HTTP_PROXY"], r.env["HTTPS_PROXY"] = r.ProxyURL(), strings.TrimPrefix(r.ProxyURL(), "http://")
	urls := slices.Concat(r.spread("a", 40, ""), r.spread("dead", 2, ""),
		[]string{r.URL("http", "b.test", redirect(r.URL("http", "localhost", "/pic/a")))})
	expect(t, fetchAll(t, r.client(), urls...), tally{success: 40, row.CauseProxyFailed: 1, row.HTTPCause(502): 1, row.CauseGuard: 1})

	r.env["NO_PROXY"] = "x.test,.direct.test"
	c := r.client()
	c.policy.FirstPatience = quick / 2
	expectStopped(t, fetchAll(t, c, r.URL("http", "a.direct.test", "/pic/a")), "--dns_servers")
}

func TestProxyTroubleFailsNoRow(t *testing.T) {
	t.Parallel()
	guarded := serve(t, func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case request.Method == http.MethodConnect:
			w.WriteHeader(http.StatusForbidden)
		default:
			_, _ = io.WriteString(w, "picture")
		}
	})
	r := newRig(t, standin.Options{})
	r.opts.Resolver = noDNS{}
	urls := r.spread("a", 2, "")
	for proxy, text := range map[string]string{guarded: "password", "http://me:hunter2@127.0.0.1:1": "proxy 127.0.0.1:1: connection refused", "proxy.test:1": "no DNS"} {
		r.env["ALL_PROXY"] = proxy
		c := r.client()
		c.policy.FirstPatience = quick / 4
		expectStopped(t, fetchAll(t, c, urls...), text)
	}
	r.env["ALL_PROXY"] = strings.Replace(guarded, "://", "://me:p%40ss@", 1)
	expect(t, fetchAll(t, r.client(), urls...), tally{success: 1, row.CauseProxyRefused: 1})
}

// splice joins a client to a port of 127.0.0.1, whatever host it asked for.
func splice(client net.Conn, port string) {
	defer client.Close() //nolint:errcheck // the test looks at what arrived
	server, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func TestProxyOverTLS(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			splice(conn, request.URL.Port())
		}
	}))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.StartTLS()
	defer proxy.Close()
	r := newRig(t, standin.Options{})
	r.opts.Resolver, r.env["HTTPS_PROXY"] = noDNS{}, proxy.URL
	urls := slices.Repeat([]string{r.URL("https", "a.test", "/pic/a-100000")}, 10)
	c := r.client()
	c.policy.FirstPatience = quick / 4
	expectStopped(t, fetchAll(t, c, urls...), "certificate")

	r.opts.IgnoreCertificate = true
	expect(t, fetchAll(t, r.client(), urls...), tally{success: len(urls)})
}

func TestSOCKSProxy(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close() //nolint:errcheck // the test is over
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func(conn net.Conn) {
				message := make([]byte, 512)
				_, _ = conn.Read(message)
				_, _ = conn.Write([]byte{5, 0}) // no authentication
				n, _ := conn.Read(message)
				if n < 7 || strings.HasPrefix(string(message[5:]), "dead") {
					_, _ = conn.Write([]byte{5, 4, 0, 1, 0, 0, 0, 0, 0, 0}) // host unreachable
					_ = conn.Close()
					return
				}
				_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
				splice(conn, strconv.Itoa(int(message[n-2])<<8|int(message[n-1])))
			}(conn)
		}
	}()
	r := newRig(t, standin.Options{})
	r.opts.Resolver, r.env["ALL_PROXY"] = noDNS{}, "socks5h://"+listener.Addr().String()
	urls := slices.Concat(r.spread("a", 4, ""), r.spread("dead", 2, ""))
	expect(t, fetchAll(t, r.client(), urls...), tally{success: 4, row.CauseProxyFailed: 2})
}
