package standin

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// hostAdmits reports whether a request gets past its host's address, cache and limit.
func (w *Web) hostAdmits(req *http.Request, wish wish) bool {
	host := strings.ToLower((&url.URL{Host: req.Host}).Hostname())
	switch {
	case w.cameTo(req, host, wish.stale):
		w.refusals.Add(1)
		return false
	case wish.limit.Rate == 0:
		return true
	case wish.isSet("cache") && w.wasServed(req):
		return true
	}
	return w.admit(w.hostLimiter(host, wish.limit))
}

// cameTo reports whether a request came to the nth of a host's addresses, from 1.
func (w *Web) cameTo(req *http.Request, host string, n int) bool {
	if n < 1 {
		return false
	}
	addresses := w.addresses(host)
	local := req.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return n <= len(addresses) && addresses[n-1] == local.AddrPort().Addr().Unmap()
}

// hostLimiter returns a host's limiter, which has the first limit that was asked of it.
func (w *Web) hostLimiter(host string, limit Limit) *limiter {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hostLimits[host] == nil {
		w.hostLimits[host] = newLimiter(limit)
	}
	return w.hostLimits[host]
}

// markServed notes that a URL gives its picture, and reports whether for the first time.
func (w *Web) markServed(req *http.Request) bool {
	_, before := w.served.LoadOrStore(hostAndURI(req), nil)
	return !before
}

func (w *Web) wasServed(req *http.Request) bool {
	_, served := w.served.Load(hostAndURI(req))
	return served
}

func hostAndURI(req *http.Request) string { return req.Host + req.URL.RequestURI() }

// refuse answers a request that its host did not admit.
func (w wish) refuse(out http.ResponseWriter) {
	switch {
	case w.Has("refuse_to"):
		out.Header().Set("Location", w.Get("refuse_to"))
		out.WriteHeader(http.StatusFound)
	case w.refusal == 0:
		w.fail(out, http.StatusTooManyRequests)
	case w.refusal < http.StatusMultipleChoices:
		out.WriteHeader(w.refusal)
	default:
		w.fail(out, w.refusal)
	}
}
