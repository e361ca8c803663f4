package fetch

import (
	"os"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// Some URLs have a second spelling, which is asked if the first fails. It is taken as a
// redirect, so the policy counts no failure, and block lists, removals and the guard see it.

// respell turns a request that has ended into a redirect, if its URL has such a spelling left.
func (s *settings) respell(e *entry, t *policy.Try) {
	u, status := t.Target.URL, replyOf(t).status
	isRefusal := status/100 == 4 && t.Kind != policy.Busy && t.Kind != policy.Passing
	refused := isRefusal || t.Kind == policy.Page
	unanswered := !t.Answered && (t.Kind == policy.Silence || t.Kind == policy.Broken)
	switch {
	case e.isSideFile() || e.Redirects >= maxRedirects:
		return
	case refused && u.Unescaped() != u:
		u = u.Unescaped()
	case u.AnyScheme && (refused || unanswered):
		u = u.OverHTTP()
	default:
		return
	}
	if !slices.Contains(e.via[:e.Redirects], u.String()) {
		s.redirect(e, t, u, u.String())
	}
}

// isFile tells a path that starts with two slashes from such a URL.
func isFile(text string) bool {
	_, err := os.Stat(weburl.Trim(text))
	return err == nil
}
