package standin

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// serveProxy answers plain requests in place, and tunnels CONNECT to the Web's
// own ports.
func (w *Web) serveProxy(out http.ResponseWriter, req *http.Request) {
	host := strings.ToLower(strings.TrimSuffix(req.URL.Hostname(), "."))
	port := req.URL.Port()
	switch {
	case fate(host) != dns.RcodeSuccess:
		http.Error(out, "the proxy cannot resolve this host", http.StatusBadGateway)
	case port != strconv.Itoa(w.plain.number) && port != strconv.Itoa(w.secure.number):
		http.Error(out, "the proxy does not connect to this port", http.StatusForbidden)
	case req.Method == http.MethodConnect:
		tunnel(out, net.JoinHostPort(w.address(host).String(), port))
	default:
		req.Header.Del("Proxy-Authorization")
		w.serveHTTP(out, req)
	}
}

// tunnel copies both ways until either side ends, for whatever reason.
func tunnel(out http.ResponseWriter, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadGateway)
		return
	}
	client, buffered, err := http.NewResponseController(out).Hijack()
	if err != nil {
		_ = server.Close()
		return
	}
	go func() {
		_, _ = io.Copy(server, buffered.Reader)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, io.MultiReader(strings.NewReader("HTTP/1.1 200 Connection established\r\n\r\n"), server))
	_ = client.Close()
}
