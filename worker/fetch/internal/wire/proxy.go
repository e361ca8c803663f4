package wire

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// What a proxy may answer when asked for a tunnel.
var (
	ErrProxyAuth    = errors.New("it wants a name and password that it was not given")
	ErrProxyRefused = errors.New("the proxy refused the host")
	errProxyFailed  = errors.New("the proxy could not reach the host")
)

// Proxy is an HTTP, HTTPS or SOCKS5 proxy. It resolves the hosts.
type Proxy struct {
	URL    weburl.URL
	socks  bool
	auth   *proxy.Auth
	header string
}

// Proxies picks the proxy for each host.
type Proxies struct {
	plain, secure *Proxy
	pick          func(*url.URL) (*url.URL, error)
}

// ProxiesFromEnvironment reads HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY,
// in either case.
func ProxiesFromEnvironment() (Proxies, error) {
	plain, plainErr := proxyFrom("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
	secure, secureErr := proxyFrom("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
	// The library is asked only whether a host is exempt, so any proxy will do.
	exemptions := httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))}
	return Proxies{plain, secure, exemptions.ProxyFunc()}, cmp.Or(plainErr, secureErr)
}

func proxyFrom(variables ...string) (*Proxy, error) {
	for _, variable := range variables {
		if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
			if p, ok := parseProxy(value); ok {
				return p, nil
			}
			// The value is not shown, since it may hold a password.
			return nil, fmt.Errorf("%s is not a proxy's URL; write it as http://host:port, with https:// or socks5:// if need be", variable)
		}
	}
	return nil, nil
}

func parseProxy(value string) (*Proxy, bool) {
	scheme, rest, found := strings.Cut(value, "://")
	if !found {
		scheme, rest = "http", value
	}
	p := &Proxy{socks: strings.EqualFold(scheme, "socks5") || strings.EqualFold(scheme, "socks5h")}
	if p.socks {
		scheme = "http"
	}
	var err error
	p.URL, err = weburl.Parse(scheme + "://" + rest)
	if err != nil {
		return nil, false
	}
	if p.socks && p.URL.Port == 80 && !strings.Contains(rest, ":80") {
		p.URL.Port = 1080
	}
	if p.URL.User != "" {
		name, password := credentials(p.URL.User)
		p.auth, p.header = &proxy.Auth{User: name, Password: password}, "Proxy-"+BasicAuth(p.URL.User)
	}
	return p, true
}

// BasicAuth returns the Authorization line for a URL's credentials.
func BasicAuth(user string) string {
	name, password := credentials(user)
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password)) + "\r\n"
}

func credentials(user string) (name, password string) {
	name, password, _ = strings.Cut(user, ":")
	name, _ = url.PathUnescape(name) // weburl leaves only valid escapes
	password, _ = url.PathUnescape(password)
	return name, password
}

// For returns the proxy that leads to a URL, or nil.
func (p Proxies) For(u weburl.URL) *Proxy {
	chosen := p.plain
	if u.TLS {
		chosen = p.secure
	}
	if chosen == nil || u.NamesLoopback() {
		return nil
	}
	if through, err := p.pick(&url.URL{Scheme: u.Scheme(), Host: u.HostPort()}); through == nil && err == nil {
		return nil
	}
	return chosen
}

// Relays reports whether p reads the requests to an origin and answers them
// itself, as it does for plain HTTP. A nil Proxy does not.
func (p *Proxy) Relays(origin weburl.Origin) bool {
	return p != nil && !p.socks && !origin.TLS
}

// tunnel makes a new connection to a proxy lead to the request's host.
func (s *Session) tunnel(request *Request) error {
	p, target := request.Proxy, request.URL.HostPort()
	if p.URL.TLS {
		if err := s.handshake(p.URL.Host); err != nil {
			return err
		}
	}
	if p.Relays(request.URL.Origin) {
		return nil
	}
	s.Stage = Tunnelling
	if p.socks {
		return s.socksTunnel(p, target)
	}
	if err := s.ask("CONNECT ", target, " HTTP/1.1\r\nHost: ", target, "\r\nUser-Agent: ", s.dialer.UserAgent, "\r\n", p.header); err != nil {
		return err
	}
	switch status := s.head.Status; {
	case status < 300:
		return nil
	case status == http.StatusProxyAuthRequired:
		return ErrProxyAuth
	case status == http.StatusForbidden, status == http.StatusMethodNotAllowed:
		return ErrProxyRefused
	}
	return errProxyFailed
}

func (s *Session) socksTunnel(p *Proxy, target string) error {
	dialer, err := proxy.SOCKS5("tcp", p.URL.HostPort(), p.auth, opened{s.conn.stream})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	// The library's errors have no types.
	switch {
	case err == nil || errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case strings.Contains(err.Error(), "authentication"):
		return ErrProxyAuth
	case strings.Contains(err.Error(), "not allowed by ruleset"):
		return ErrProxyRefused
	}
	return errProxyFailed
}

// opened dials a connection that is open already.
type opened struct{ conn net.Conn }

func (o opened) Dial(_, _ string) (net.Conn, error) { return o.conn, nil }
