package fetch

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// sniffBytes is how much of a body tells a page from a picture, and all that a control reads.
const sniffBytes = 512

// A reply is what the client keeps of a try, beside what the policy is told.
type reply struct {
	status      int
	contentType string
	response    *Response

	missingIssuer string // a certificate's URL, to be fetched
	unconfirmed   bool   // the failure rests on another that may pass
}

func replyOf(t *policy.Try) *reply {
	if t.Data == nil {
		t.Data = &reply{}
	}
	return t.Data.(*reply)
}

// perform makes a request and fills in its outcome, without the lock.
func (c *Client) perform(session *wire.Session, t *policy.Try) {
	e := entryOf(t.Row)
	if e.path != "" {
		c.readFile(e, t)
		return
	}
	request := wire.Request{
		URL: t.Target.URL, Header: c.headers.of(t.Target, e.cookiesFor(t.Target)),
		Proxy: c.proxies.For(t.Target.URL), Addrs: t.Addrs, First: t.FirstAddr, Local: t.Target.Local,
		Timeout: c.Timeout, HeadWait: t.HeadWait, Spent: t.Before, MaxBytes: c.MaxBytes,
	}
	idle, _ := t.Conn.(*wire.Conn)
	c.requests.Add(1)
	head, err := session.Send(e.group.ctx, &request, idle)
	t.Addr = session.Addr
	t.Spent = session.Spent()
	t.Contact = session.Stage > wire.Connecting
	if err == nil && c.takeHead(e, t, &head, request.Proxy) {
		err = c.takeBody(session, e, t)
	}
	if err != nil {
		blame(t, err, session.Stage, request.Proxy)
		c.noteMissingIssuer(e, t, err)
	}
	c.tryAlternate(e, t)
	t.Conn = nil
	if conn := session.End(); conn != nil {
		t.Conn = conn
	}
}

// takeHead reports whether the body is wanted.
func (c *Client) takeHead(e *entry, t *policy.Try, head *wire.Head, proxy *wire.Proxy) bool {
	status, got := head.Status, replyOf(t)
	got.status = status
	got.contentType = head.ContentType
	t.Answered = true
	if status/100 == 2 {
		return e.isSideFile() || !c.optsOut(t, head)
	}
	t.Cause = row.HTTPCause(status)
	t.RetryAfter = parseRetryAfter(head.RetryAfter, time.Now())
	t.Kind = kindOf(status)
	relayed := proxy.Relays(t.Target.URL.Origin)
	isProxyError := head.FromProxy || status == http.StatusBadGateway || status == http.StatusGatewayTimeout
	switch {
	case status/100 == 3 && head.Location != "":
		c.takeRedirect(e, t, head)
	case relayed && status == http.StatusProxyAuthRequired:
		blame(t, wire.ErrProxyAuth, wire.Reading, proxy)
	case relayed && status/100 == 5 && isProxyError:
		t.Kind = policy.Silence // the proxy's word for it
		t.Answered = false
	}
	if t.Kind != policy.Busy && t.Kind != policy.Denied && t.Kind != policy.Passing {
		t.RetryAfter = 0
	}
	return false
}

func kindOf(status int) policy.Kind {
	switch {
	case status == http.StatusNotFound, status == http.StatusGone:
		return policy.Gone
	case status == http.StatusForbidden:
		return policy.Denied
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		return policy.Busy
	case row.StatusPasses(status):
		return policy.Passing
	}
	return policy.Broken
}

func (s *settings) optsOut(t *policy.Try, head *wire.Head) bool {
	switch {
	case slices.ContainsFunc(head.RobotsTags, s.tags.Disallow):
		t.Cause = row.CauseOptOut
	case head.TDMReserved && slices.Contains(s.tags.Directives, "tdm-reservation"):
		t.Cause = row.CauseTDM
	default:
		return false
	}
	t.Kind = policy.Unwanted
	if isHTML(head.ContentType) { // login pages say noindex too
		t.Kind = policy.Broken
	}
	return true
}

func (c *Client) takeBody(session *wire.Session, e *entry, t *policy.Try) error {
	c.reading.Add(1)
	defer c.reading.Add(-1)
	body, length, err := session.Body()
	if err != nil {
		return err
	}
	limit := c.MaxBytes
	if e.IsControl() {
		limit = sniffBytes
	} else if e.isSideFile() {
		limit = e.sideLimit
	}
	if e.IsControl() || e.isSideFile() { // what is longer is cut, and no failure
		body = io.LimitReader(body, limit)
		length = min(length, limit)
	}
	from := reader{body: body, length: length, limit: limit, tempDir: c.TempDir, uncounted: session.Uncounted}
	if !wire.IsDecoded(body) { // only its end shows whether a compressed body is sound, and of a fit size
		from.screen = e.screen
	}
	response, err := c.memory.read(from)
	if err != nil {
		return err
	}
	got := replyOf(t)
	response.FinalURL, response.Status, response.ContentType = t.Target.URL.String(), got.status, got.contentType
	response.Redirects = e.via[:e.Redirects]
	t.Bytes = len(response.Body)
	switch {
	case e.keepsPage:
		t.Kind = policy.Done
	case isPage(response):
		t.Kind, t.Cause = policy.Page, row.CausePage
	case e.isSideFile():
		t.Kind = policy.Unwanted
	case len(response.Body) == 0:
		t.Kind, t.Cause = policy.Page, row.CauseEmptyBody
	default:
		t.Kind = policy.Picture
	}
	if e.IsControl() || t.Kind == policy.Page {
		response.Release()
	} else {
		got.response = response
	}
	return nil
}

// isPage goes by the bytes, since servers label pictures as HTML too.
func isPage(response *Response) bool {
	sniffed := http.DetectContentType(response.Body)
	labelled := isHTML(response.ContentType) || strings.HasPrefix(response.ContentType, "application/json")
	isLabelledText := labelled && len(response.Body) > 0 && strings.HasPrefix(sniffed, "text/")
	return isHTML(sniffed) || isLabelledText
}

func isHTML(contentType string) bool {
	return strings.HasPrefix(strings.ToLower(contentType), "text/html")
}

// parseRetryAfter returns 0 for a value that is missing, past or unreadable.
func parseRetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e8) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), 1e8*time.Second)
	}
	return 0
}
