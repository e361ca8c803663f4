package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// headers holds a request's header lines, ready to send.
type headers struct {
	agent      string
	public     string // for any host
	all        string // for the host that the row names
	cookie     string // the user's, for that host too
	authorizes bool   // all has an Authorization line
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
		case "User-Agent", "Accept", "Accept-Language", "From", "Referer":
			public.Set(name, value)
		default: // any other may be a credential
			secret.Add(name, value)
		}
	}
	var lines strings.Builder
	_ = public.Write(&lines) // a Builder takes everything
	h := headers{agent: public.Get("User-Agent"), public: lines.String(), authorizes: secret["Authorization"] != nil}
	h.cookie = strings.Join(secret.Values("Cookie"), "; ")
	secret.Del("Cookie")
	_ = secret.Write(&lines)
	h.all = lines.String()
	return h, nil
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
	if !target.Anonymous {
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
