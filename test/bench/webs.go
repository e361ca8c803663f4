//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

const (
	usualDelay  = 100 * time.Millisecond
	captchaPage = "/pic/captcha?fault=html"
)

// A webCase is a list and a web that try one thing about the fetcher.
type webCase struct {
	name   string
	target string
	twin   bool // also measure it with nothing dead or flaky

	rows   int
	hosts  int // the default is one
	pool   int // addresses of each, if more than one; then one of them is stale
	https  bool
	delay  time.Duration // the median; the default is usualDelay
	steady bool          // every reply takes just that long
	bytes  int           // of each picture, if it is to be large
	query  string        // on every row; see package standin

	flaky   int    // percent of replies that are a 503
	captcha string // the host to whose page a refusal redirects
	dead    []deadRows

	web   standin.Options
	flags string // for our program
}

// deadRows lie at random places in the list.
type deadRows struct {
	rows   int
	prefix string // of their hosts' names
	host   string // or one host for all of them
	query  string
}

func (b *bench) webs() error {
	cases := slices.DeleteFunc(webCases(), func(c webCase) bool { return !b.webNames.MatchString(c.name) })
	if len(cases) == 0 {
		return fmt.Errorf("no case matches %q; choose from %s", &b.webNames, webCaseNames())
	}
	for _, c := range cases {
		if err := c.measure(b); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func webCaseNames() string {
	var names []string
	for _, c := range webCases() {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}

func (c webCase) measure(b *bench) error {
	command := b.ours(strings.Fields(c.flags)...)
	ours, theirs, err := b.tryInTurns(c.trial(b), command, 1)
	if err != nil {
		return err
	}
	target := c.target
	if c.twin {
		twin, err := b.try(c.allLive().trial(b), command)
		if err != nil {
			return err
		}
		target += fmt.Sprintf(" (all live: %.1f s, %s saved)", twin.wall, twin.ofLive(twin.fetched))
	}
	b.row(fmt.Sprintf("`%s`: %d rows, %d live", c.name, c.rows, ours.list.live), ours.String(), theirs, target)
	return nil
}

func (c webCase) allLive() webCase {
	c.name += "-all-live"
	c.dead = nil
	c.flaky = 0
	return c
}

func (c webCase) trial(b *bench) trial {
	return trial{name: c.name, web: c.web, bytes: c.bytes, rows: c.rows, list: func() (list, error) { return c.list(b) }}
}

func (c webCase) list(b *bench) (list, error) {
	random := rand.New(rand.NewPCG(1, 2))
	fates := c.fates(random)
	scheme := "http"
	if c.https {
		scheme = "https"
	}
	common := c.commonQuery(b.web, scheme)
	return b.writeList(c.name, c.rows, func(row int) (string, bool) {
		fate := fates[row]
		host, ofHost := c.host(row % max(c.hosts, 1))
		host = cmp.Or(fate.host, fate.prefix+host)
		delay := c.drawDelay(random)
		path := fmt.Sprintf("/pic/%d?delay=%dms%s%s%s", row, delay.Milliseconds(), common, ofHost, further(fate.query))
		return b.web.URL(scheme, host, path), fate == deadRows{}
	})
}

func (c webCase) drawDelay(random *rand.Rand) time.Duration {
	if c.steady {
		return c.delay
	}
	return delayAround(random, cmp.Or(c.delay, usualDelay))
}

// host returns a host's name and its part of the query. The stale address of
// the first host comes first in its first DNS reply, the second's second, and so on.
func (c webCase) host(n int) (name, query string) {
	if c.pool == 0 {
		return fmt.Sprintf("site%d.test", n), ""
	}
	return fmt.Sprintf("pool%dsite%d.test", c.pool, n), fmt.Sprint("&stale=", 1+n%c.pool)
}

// fates has an entry for each row, which is zero for a live one.
func (c webCase) fates(random *rand.Rand) []deadRows {
	fates := make([]deadRows, c.rows)
	places := random.Perm(c.rows)
	for _, dead := range c.dead {
		for _, row := range places[:dead.rows] {
			fates[row] = dead
		}
		places = places[dead.rows:]
	}
	return fates
}

func (c webCase) commonQuery(w *web, scheme string) string {
	query := further(c.query)
	if c.flaky > 0 {
		query += fmt.Sprint("&flaky=", c.flaky)
	}
	if c.captcha != "" {
		query += "&refuse_to=" + url.QueryEscape(w.URL(scheme, c.captcha, captchaPage))
	}
	return query
}

// further makes a query fit to follow another.
func further(query string) string {
	if query == "" {
		return ""
	}
	return "&" + query
}
