package storage

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// timeouts bound every wait for a server.
type timeouts struct {
	stall      time.Duration // without a byte in either direction
	outage     time.Duration // of retries, once the server has answered
	unanswered time.Duration // of retries, while it never has
	pause      time.Duration // before the first retry; it doubles up to 32 times this
	settle     time.Duration // for rival writes to land, in a store without conditions
}

func defaultTimeouts() timeouts {
	return timeouts{
		stall:      time.Minute,     // a busy store takes tens of seconds to join a large upload
		outage:     2 * time.Minute, // outlasts a failover or a restarted switch
		unanswered: 5 * time.Second, // the address is more likely wrong than down
		pause:      200 * time.Millisecond,
		settle:     2 * time.Second, // many times the gap between two small requests
	}
}

// A network is the way to one server: an HTTP transport on which nothing waits
// for ever, and the retries around it.
type network struct {
	timeouts
	transport *http.Transport
	answered  atomic.Bool
	date      atomic.Pointer[dateReading]
}

func newNetwork(p timeouts) *network { return &network{timeouts: p, transport: newTransport(p.stall)} }

// A dateReading is the Date of a reply, and when it came on our own clock.
type dateReading struct{ date, received time.Time }

// now tells the time on the server's clock, once a reply has shown it.
func (n *network) now() (time.Time, bool) {
	last := n.date.Load()
	if last == nil {
		return time.Time{}, false
	}
	return last.date.Add(time.Since(last.received)), true
}

// newTransport speaks only HTTP/1.1: a connection for each transfer is faster
// for bulk data, and makes a stalled transfer a stalled connection.
func newTransport(stall time.Duration) *http.Transport {
	dialer := net.Dialer{Timeout: stall / 4}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return deadlineConn{conn, stall}, nil
		},
		TLSHandshakeTimeout:   stall / 2,
		ResponseHeaderTimeout: stall,
		IdleConnTimeout:       stall / 4, // S3 hangs up after about 20 s
		MaxIdleConnsPerHost:   128,
		DisableCompression:    true, // offsets must count the bytes of the file
	}
}

// deadlineConn fails a read or write that nothing has moved for too long.
type deadlineConn struct {
	net.Conn
	stall time.Duration
}

func (c deadlineConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // fails only if closed, which Read reports
	return c.Conn.Read(p)
}

func (c deadlineConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // as in Read
	return c.Conn.Write(p)
}

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := n.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	n.answered.Store(true)
	date, err := http.ParseTime(response.Header.Get("Date"))
	// A server's error may come from a proxy, with a clock of its own.
	if err == nil && response.StatusCode < http.StatusInternalServerError {
		n.date.Store(&dateReading{date, time.Now()})
	}
	return response, nil
}

// retry repeats an attempt while its failures are transient, up to a timeout.
func (n *network) retry(ctx context.Context, attempt func() error) error {
	var firstFailure time.Time
	pause := backoff.Backoff{First: n.pause, Most: 32 * n.pause}
	for tries := 1; ; tries++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if !isTransient(err) {
			return withoutURL(err)
		}
		if tries == 1 {
			firstFailure = time.Now()
		}
		limit := n.unanswered
		if n.answered.Load() {
			limit = n.outage
		}
		if time.Since(firstFailure) > limit {
			return fmt.Errorf("%w (tried %d times)", withoutURL(err), tries)
		}
		wait := pause.Next()
		if status, ok := errors.AsType[statusError](err); ok {
			wait = max(wait, min(status.retryAfter, limit))
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// transientError marks a failure as worth another try.
type transientError struct{ error }

func (p transientError) Unwrap() error { return p.error }

func isTransient(err error) bool {
	if err == nil || isAny(err, http.ErrSchemeMismatch, errRedirects) || is[*tls.CertificateVerificationError](err) {
		return false
	}
	if is[transientError](err) {
		return true
	}
	if status, ok := errors.AsType[statusError](err); ok {
		return isTransientStatus(status.code)
	}
	if refusal, ok := errors.AsType[gcsError](err); ok {
		return isTransientStatus(refusal.status)
	}
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch reply.Code {
		case "RequestTimeout", "InternalError", "ServiceUnavailable", "SlowDown", "BadDigest", "IncompleteBody",
			"ConditionalRequestConflict", "OperationAborted":
			return true
		}
		return isTransientStatus(reply.StatusCode)
	}
	return is[*url.Error](err) || is[*net.OpError](err) || isAny(err, io.EOF, io.ErrUnexpectedEOF)
}

func isTransientStatus(code int) bool {
	switch code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return false
	}
	return code >= http.StatusInternalServerError
}

// withoutURL drops the address that net/http adds, which may hold a secret. It
// also keeps a lost connection from reading as the end of a file.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

var errCut = errors.New("the connection was cut")
