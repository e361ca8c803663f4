package fetch

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// maxRedirects is urllib's limit, so that the same rows arrive as with img2dataset.
const maxRedirects = 10

// takeRedirect leaves the kind Broken for one that cannot be followed. Where it
// leads is judged here, since a login page may lie at a private address.
func (s *settings) takeRedirect(e *entry, t *policy.Try, head *wire.Head) {
	location, err := t.Target.URL.Resolve(head.Location)
	if err != nil {
		t.Cause = row.CauseBadRedirect
		return
	}
	if e.Redirects >= maxRedirects {
		t.Cause = row.CauseRedirects
		return
	}
	s.redirect(e, t, location, head.Location)
	if t.Kind == policy.Redirect {
		e.keepCookies(t.Target, head.Cookies)
	}
}

// redirect sends a row on to a location, which was written as text, unless that is barred.
func (s *settings) redirect(e *entry, t *policy.Try, location weburl.URL, text string) {
	t.Next = follow(t.Target, location)
	cause := s.bars(t.Next)
	if s.blockedURLs.ContainsText(text) {
		cause = row.CauseBlockedURL
	}
	if cause != "" {
		t.Cause = cause
		*replyOf(t) = reply{}
		return
	}
	e.via = append(e.via[:e.Redirects], location.String())
	t.Kind = policy.Redirect
}

// follow returns where a redirect leads.
func follow(at *policy.Target, to weburl.URL) *policy.Target {
	from := at.URL
	upgrade := from.Host == to.Host && !from.TLS && from.Port == 80 && to.TLS && to.Port == 443
	leaves := to.Origin != from.Origin && !upgrade
	if !leaves && to.User == "" {
		to.User = from.User
	}
	return &policy.Target{URL: to, Local: at.Local && to.NamesLoopback(), Anonymous: at.Anonymous || leaves}
}

// tryAlternate has a URL that failed asked in its other form, if it has one left: with & for &amp;, or over
// HTTP. That is taken as a redirect, so the policy counts no failure, and block lists, removals and the guard see it.
func (s *settings) tryAlternate(e *entry, t *policy.Try) {
	u, status := t.Target.URL, replyOf(t).status
	isRefusal := status/100 == 4 && t.Kind != policy.Busy && t.Kind != policy.Passing
	refused := isRefusal || t.Kind == policy.Page
	isBroken := t.Kind == policy.Silence || t.Kind == policy.Broken
	switch {
	case e.isSideFile() || e.Redirects >= maxRedirects:
		return
	case refused && u.Unescaped() != u:
		u = u.Unescaped()
	case u.AnyScheme && refused, u.AnyScheme && isBroken && !t.Answered:
		u = u.OverHTTP()
	default:
		return
	}
	if !slices.Contains(e.via[:e.Redirects], u.String()) {
		s.redirect(e, t, u, u.String())
	}
}

// Some hosts redirect to set a cookie, and serve the picture only with it. Cookies
// last for one chain of redirects, and pass to no other row.

func (e *entry) keepCookies(from *policy.Target, lines []string) {
	for _, line := range lines {
		cookie, err := http.ParseSetCookie(line)
		if err != nil {
			continue
		}
		if e.cookies == nil {
			e.cookies, _ = cookiejar.New(nil) // it cannot fail
		}
		e.cookies.SetCookies(cookieURL(from), []*http.Cookie{cookie})
	}
}

// cookiesFor returns the value of a request's Cookie header, or "".
func (e *entry) cookiesFor(to *policy.Target) string {
	if e.Redirects == 0 {
		e.cookies = nil
	}
	if e.cookies == nil {
		return ""
	}
	var pairs []string
	for _, cookie := range e.cookies.Cookies(cookieURL(to)) {
		pairs = append(pairs, cookie.String())
	}
	return strings.Join(pairs, "; ")
}

func cookieURL(target *policy.Target) *url.URL {
	path, _, _ := strings.Cut(target.URL.Target, "?")
	return &url.URL{Scheme: target.URL.Scheme(), Host: target.URL.Authority(), Path: path}
}
