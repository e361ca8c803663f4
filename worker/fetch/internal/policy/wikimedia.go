package policy

import (
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
)

// Wikimedia's robot policy, https://wikitech.wikimedia.org/wiki/Robot_policy, has
// limits for media and for pages, over all its hosts together. We keep to both.
const (
	wikimediaRequests = 2        // at once
	wikimediaBytes    = 25e6 / 8 // a second
	// WikimediaRate is in requests a second: below 20.
	WikimediaRate = 19
	// wikimediaNotice is the request at which the user is told.
	wikimediaNotice = 100
)

// IsWikimedia reports whether a host is one of the Wikimedia Foundation's.
func IsWikimedia(host string) bool {
	rest, isOrg := strings.CutSuffix(host, ".org")
	return isOrg && slices.Contains([]string{
		"wikimedia", "wikipedia", "wiktionary", "wikibooks", "wikinews", "wikiquote", "wikisource",
		"wikiversity", "wikivoyage", "wikidata", "wikifunctions", "mediawiki",
	}, rest[strings.LastIndexByte(rest, '.')+1:])
}

// isWikimedia reports whether a scope stands for all those hosts. It may be nil.
func (s *scope) isWikimedia() bool { return s != nil && s.quota != nil }

// quota keeps a worker to its share of those limits. With less than one request
// to its share, it rests in proportion after each. A nil quota allows all.
type quota struct {
	next Time
	paid Time // when the bytes so far will have been earned
}

func (q *quota) opensAt(open, workers int) Time {
	switch {
	case q == nil:
		return 0
	case open >= max(wikimediaRequests/workers, 1):
		return never
	}
	return q.next
}

func (p *Policy) useQuota(s *scope) {
	s.quota.next = max(s.quota.next, p.now+limit.Seconds(1/p.shareOf(s)))
	if s.requests == wikimediaNotice {
		p.notify("Wikimedia's hosts are asked only as fast as its robot policy allows, and less is served without --contact; see --wikimedia_limits")
	}
}

func (q *quota) charge(t *Try, workers int) {
	if q != nil {
		q.paid = max(q.paid, t.started) + limit.Seconds(float64(t.Bytes*workers)/wikimediaBytes)
		q.next = max(q.next, q.paid, t.started+(t.ended-t.started)*Time(workers)/wikimediaRequests)
	}
}
