package fetch

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// blame turns a request's error into a kind and a cause.
func blame(t *policy.Try, err error, stage wire.Stage, proxy *wire.Proxy) {
	_, onDisk := errors.AsType[*fs.PathError](err)
	failsAtProxy := stage == wire.Connecting || errors.Is(err, wire.ErrProxyAuth)
	switch {
	case onDisk:
		t.Kind = policy.Ours
		t.Shortage = true
		t.Err = fmt.Errorf("a large download has no place to wait for memory (%w); free some room there, or give another --spool_dir", err)
	case wire.IsShortage(err):
		blameShortage(t, err)
	case proxy != nil && failsAtProxy:
		t.Kind = policy.Ours
		t.Err = proxyTrouble(proxy.URL.HostPort(), err)
	default:
		t.Kind, t.Cause = causeOf(err, stage)
		t.TimedOut = t.Cause == row.CauseTimeout
		t.Hopeless = errors.Is(err, wire.ErrTooSlow)
		t.Contact = t.Contact || t.Cause == row.CauseRefused
		t.NoRoute = errors.Is(err, syscall.ENETUNREACH)
	}
}

func causeOf(err error, stage wire.Stage) (policy.Kind, string) {
	timeout, _ := errors.AsType[net.Error](err)
	_, lost := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, wire.ErrForbidden):
		return policy.Forbidden, row.CauseGuard
	case errors.Is(err, wire.ErrTooLarge):
		return policy.Unwanted, row.CauseTooLarge
	case errors.Is(err, wire.ErrEncoding):
		return policy.Broken, row.CauseBadEncoding
	case errors.Is(err, wire.ErrTooSlow), timeout != nil && timeout.Timeout():
		return policy.Silence, row.CauseTimeout
	case errors.Is(err, wire.ErrProxyRefused):
		return policy.Broken, row.CauseProxyRefused
	case stage == wire.Tunnelling:
		return policy.Silence, row.CauseProxyFailed
	case errors.Is(err, syscall.ECONNREFUSED):
		return policy.Silence, row.CauseRefused
	case stage == wire.Connecting && !errors.Is(err, syscall.ECONNRESET):
		return policy.Silence, row.CauseUnreachable
	case stage == wire.Reading:
		return policy.Silence, row.CauseCut
	case lost || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return policy.Silence, row.CauseReset
	}
	return policy.Broken, protocolCause(err, stage)
}

func protocolCause(err error, stage wire.Stage) string {
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	switch {
	case wrongName:
		return row.CauseCertName
	case isInvalid && invalid.Reason == x509.Expired:
		return row.CauseCertExpired
	case errors.Is(err, wire.ErrUntrusted):
		return row.CauseCertificate
	case stage == wire.Handshaking:
		return row.CauseHandshake
	}
	return row.CauseBadResponse
}

// rootCause drops the layers of an error that name a row's address or path.
func rootCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func blameShortage(t *policy.Try, err error) {
	t.Kind = policy.Ours
	t.Shortage = true
	t.Err = fmt.Errorf("this machine is out of descriptors, ports or buffers (%w); raise ulimit -n, or lower --thread_count", rootCause(err))
}

func proxyTrouble(proxy string, err error) error {
	return fmt.Errorf("cannot use the proxy %s: %w; check HTTP_PROXY and HTTPS_PROXY", proxy, rootCause(err))
}

// Failure says why a row has no picture.
type Failure struct {
	// Cause is short and stable, and names no URL or address. It ends in
	// "(unconfirmed)" if it is final as a rule, but may not be the row's own.
	Cause string
	// The rest describes the last response, if there was one.
	Status                int
	FinalURL, ContentType string
}

// Error returns the cause.
func (f *Failure) Error() string { return f.Cause }
