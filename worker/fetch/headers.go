package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"

	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// headers holds a request's header lines, ready to send.
type headers struct {
	agent      string
	public     string // for any host
	all        string // for a trusted host, if the row itself names it
	cookie     string // the user's, for that host too
	authorizes bool   // all has an Authorization line

	trusted trust.Hosts
	// sole is set if credentials have no hosts. It then takes the first row's.
	sole *atomic.Pointer[string]
}

// newHeaders never puts a header's text in an error, since it may be a secret.
func newHeaders(opts Options) (headers, error) {
	switch {
	case !httpguts.ValidHeaderFieldValue(opts.UserAgent):
		return headers{}, errors.New("--user_agent holds a line break or a control character")
	case !httpguts.ValidHeaderFieldValue(opts.Contact):
		return headers{}, errors.New("--contact holds a line break or a control character")
	case !httpguts.ValidHeaderFieldValue(opts.UserAgentToken + opts.Version):
		return headers{}, errors.New("--user_agent_token holds a line break or a control character")
	}
	// Naming no picture formats keeps CDNs from converting, which would change hashes.
	public := http.Header{"User-Agent": {opts.agent()}, "Accept": {"*/*"}, "Accept-Encoding": {"identity"}}
	secret := http.Header{}
	for i, line := range opts.Headers {
		name, value, found := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return headers{}, fmt.Errorf("--header number %d is not of the form 'Name: value', on one line", i+1)
		}
		switch name {
		case "Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade", "Accept-Encoding":
			return headers{}, fmt.Errorf("--header cannot set %s, which the protocol needs; leave it out", name)
		case "Proxy-Authorization":
			return headers{}, errors.New("--header cannot set Proxy-Authorization; put name:password@ in HTTP_PROXY and HTTPS_PROXY")
		}
		if trust.IsCredential(name) {
			secret.Add(name, value)
		} else {
			public.Set(name, value)
		}
	}
	var lines strings.Builder
	_ = public.Write(&lines) // a Builder takes everything
	h := headers{agent: public.Get("User-Agent"), public: lines.String(), authorizes: secret["Authorization"] != nil}
	if len(secret) > 0 && len(opts.HeaderHosts) == 0 {
		h.sole = new(atomic.Pointer[string])
	}
	h.cookie = strings.Join(secret.Values("Cookie"), "; ")
	secret.Del("Cookie")
	_ = secret.Write(&lines)
	h.all = lines.String()
	var err error
	h.trusted, err = trust.ParseHosts(opts.HeaderHosts)
	return h, err
}

// admit refuses a second host where credentials have none named.
func (h headers) admit(url string) error {
	if h.sole == nil {
		return nil
	}
	u, err := weburl.Parse(url)
	if err != nil {
		return nil //nolint:nilerr // it fails as a row
	}
	h.sole.CompareAndSwap(nil, new(u.Authority()))
	if h.trusts(u.Origin) {
		return nil
	}
	return fmt.Errorf("a header may be a credential, and the rows name %s as well as %s; %w", u.Authority(), *h.sole.Load(), trust.ErrWhichHosts)
}

func (h headers) trusts(origin weburl.Origin) bool {
	if h.sole == nil {
		return h.trusted.Contains(origin)
	}
	sole := h.sole.Load()
	return sole != nil && *sole == origin.Authority()
}

func (o Options) agent() string {
	contact := strings.TrimSpace(o.Contact)
	if o.UserAgent != "" && contact != "" {
		return o.UserAgent + " (" + contact + ")"
	}
	if o.UserAgent != "" {
		return o.UserAgent
	}
	product := strings.TrimSuffix("img2dataset-go/"+o.Version, "/")
	if o.UserAgentToken != "" {
		product = o.UserAgentToken + "; " + product
	}
	if contact != "" {
		product += "; " + contact
	}
	// The form that crawlers use, which fewer servers turn away than a bare name.
	return "Mozilla/5.0 (compatible; " + product + ")"
}

// of returns the lines of a request, given the cookies that its redirects have set.
func (h headers) of(target *policy.Target, cookies string) string {
	lines, authorizes := h.public, false
	if !target.Anonymous && h.trusts(target.URL.Origin) {
		lines, authorizes = h.all, h.authorizes
		cookies = strings.Trim(h.cookie+"; "+cookies, "; ")
	}
	if target.URL.User != "" && !authorizes {
		lines += wire.BasicAuth(target.URL.User)
	}
	if cookies != "" {
		lines += "Cookie: " + cookies + "\r\n"
	}
	return lines
}
