package fetch

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// maxRedirects is urllib's limit, so that the same rows arrive as with img2dataset.
const maxRedirects = 10

// outcome is how a try ended, which decides what becomes of its row.
type outcome int

const (
	failed     outcome = iota // for good
	succeeded                 // with a response
	redirected                // to a location
	passing                   // the server has an error that may pass
	refused                   // the server wants fewer requests
	suspect                   // no whole answer came, for which the host or our network may be to blame
	forbidden                 // by the guard
	ours                      // this machine or its proxy failed, with err
)

// try is one request for a row, or one lookup for it.
type try struct {
	row            *row
	host           *host
	request        wire.Request
	conn           *wire.Conn // to use, and afterwards to keep
	evicted        *wire.Conn // to close first, for its descriptor
	slot           int64      // from hostLoad.open
	company        int        // requests open to the host, this one included
	started, ended time.Time

	outcome     outcome
	cause       string
	err         error
	spoke       bool // the host did, so the network works
	hopeless    bool // if the host is to blame, another try is of no use
	trace       wire.Trace
	spent       time.Duration
	status      int
	contentType string
	retryAfter  time.Duration
	location    weburl.URL
	response    *Response
}

func (t *try) connected() bool { return t.trace.Stage > wire.Connecting }

func (t *try) inDNS() bool { return t.cause == causeDNSTimeout || t.cause == causeDNSFailure }

func (t *try) failure() *Failure {
	failure := &Failure{Cause: t.cause, Status: t.status, ContentType: t.contentType}
	if t.status != 0 {
		failure.FinalURL = t.request.URL.String()
	}
	return failure
}

// perform makes a try, without the lock.
func (c *Client) perform(session *wire.Session, t *try) {
	if t.evicted != nil {
		t.evicted.Close()
		t.evicted = nil
	}
	if t.row.path != "" {
		c.readFile(t)
		return
	}
	t.request.Header = c.headers.of(t.row)
	c.requests.Add(1)
	head, err := session.Send(t.row.group.ctx, &t.request, t.conn)
	t.trace, t.spent = session.Trace, session.Spent()
	if err == nil && c.takeHead(t, &head) {
		err = c.takeBody(session, t)
	}
	if err != nil {
		t.blame(err)
	}
	t.conn = session.End()
}

// takeHead reports whether the body is wanted.
func (c *Client) takeHead(t *try, head *wire.Head) bool {
	status := head.Status
	t.status, t.contentType, t.spoke = status, head.ContentType, true
	if status/100 == 2 {
		if !t.row.isRobots && slices.ContainsFunc(head.RobotsTags, c.tags.Disallow) {
			t.cause = causeOptOut
		}
		return t.cause == ""
	}
	t.cause, t.retryAfter = httpCause(status), parseRetryAfter(head.RetryAfter, time.Now())
	relayed := t.request.Proxy.Relays(t.request.URL.Origin)
	switch {
	case status/100 == 3 && head.Location != "":
		var err error
		if t.location, err = t.request.URL.Resolve(head.Location); err != nil {
			t.cause = causeBadRedirect
		} else if t.cause = causeRedirects; t.row.redirects < maxRedirects {
			t.outcome = redirected
		}
	case relayed && status == http.StatusProxyAuthRequired:
		t.spoke = false
		t.blame(wire.ErrProxyAuth)
	case relayed && http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout && t.retryAfter == 0:
		t.outcome, t.spoke = suspect, false // it may be the proxy's own word
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		t.outcome = refused
	case statusPasses(status):
		t.outcome = passing
	}
	return false
}

func (c *Client) takeBody(session *wire.Session, t *try) error {
	c.reading.Add(1)
	defer c.reading.Add(-1)
	body, length, err := session.Body()
	if err != nil {
		return err
	}
	limit := c.MaxBytes
	if t.row.isRobots {
		body, length, limit = io.LimitReader(body, optout.MaxRobotsBytes), min(length, optout.MaxRobotsBytes), optout.MaxRobotsBytes
	}
	if t.response, err = c.memory.read(body, length, limit, session.Uncounted); err != nil {
		return err
	}
	t.outcome = succeeded
	t.response.FinalURL, t.response.Status, t.response.ContentType = t.request.URL.String(), t.status, t.contentType
	return nil
}

// blame turns a request's error into an outcome and a cause.
func (t *try) blame(err error) {
	t.outcome, t.err = suspect, err
	stage, proxy := t.trace.Stage, t.request.Proxy
	timeout, _ := errors.AsType[net.Error](err)
	_, lost := errors.AsType[syscall.Errno](err)
	switch {
	case wire.IsShortage(err):
		t.outcome, t.err = ours, shortage(err)
	case proxy != nil && (stage == wire.Connecting || errors.Is(err, wire.ErrProxyAuth)):
		t.outcome, t.err = ours, proxyTrouble(proxy, err)
	case errors.Is(err, wire.ErrForbidden):
		t.outcome = forbidden
	case errors.Is(err, wire.ErrTooLarge):
		t.outcome, t.cause = failed, causeTooLarge
	case errors.Is(err, wire.ErrEncoding):
		t.outcome, t.cause = failed, causeBadEncoding
	case errors.Is(err, wire.ErrTooSlow):
		t.cause, t.hopeless = causeTimeout, true
	case timeout != nil && timeout.Timeout():
		t.cause = causeTimeout
	case errors.Is(err, wire.ErrProxyRefused):
		t.cause, t.hopeless = causeProxyRefused, true
	case stage == wire.Tunnelling:
		t.cause = causeProxyFailed
	case errors.Is(err, syscall.ECONNREFUSED):
		t.cause = causeRefused
	case stage == wire.Connecting && !errors.Is(err, syscall.ECONNRESET):
		t.cause = causeUnreachable
	case stage == wire.Reading:
		t.cause = causeCut
	case lost || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		t.cause = causeReset
	default:
		t.outcome, t.spoke, t.cause = failed, true, protocolCause(err, stage)
	}
}

func protocolCause(err error, stage wire.Stage) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	switch {
	case wrongName:
		return causeCertName
	case isInvalid && invalid.Reason == x509.Expired:
		return causeCertExpired
	case errors.Is(err, wire.ErrUntrusted):
		return causeCertificate
	case stage == wire.Handshaking:
		return causeHandshake
	}
	return causeBadResponse
}

// rootCause drops the layers of an error that name a row's address or path.
func rootCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func shortage(err error) error {
	return fmt.Errorf("this machine is out of descriptors, ports or buffers (%w); raise ulimit -n, or lower --thread_count", rootCause(err))
}

func proxyTrouble(proxy *wire.Proxy, err error) error {
	return fmt.Errorf("cannot use the proxy %s: %w; check HTTP_PROXY and HTTPS_PROXY", proxy.URL.HostPort(), rootCause(err))
}

// readFile makes the try for a row that is a path.
func (c *Client) readFile(t *try) {
	c.passed.Store(true)
	var err error
	switch t.response, err = c.loadFile(t.row); {
	case err == nil:
		t.outcome = succeeded
		c.dialer.BodyBytes.Add(int64(len(t.response.Body)))
	case wire.IsShortage(err):
		t.outcome, t.err = ours, shortage(err)
	case errors.Is(err, wire.ErrTooLarge):
		t.cause = causeTooLarge
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, syscall.EINVAL):
		t.cause = causeNoFile
	default:
		t.cause = causeBadFile
	}
}

func (c *Client) loadFile(r *row) (*Response, error) {
	info, err := os.Stat(r.path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // even opening a pipe or a device may block
		return nil, fs.ErrInvalid
	}
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return c.memory.read(file, info.Size(), c.MaxBytes, func(wait func(context.Context)) { wait(r.group.ctx) })
}
