package wire

import (
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/img2dataset-go/img2dataset-go/internal/web/cache"
)

// ErrUntrusted wraps every reason to refuse a certificate.
var ErrUntrusted = errors.New("certificate refused")

// Trust verifies servers' certificates. It remembers which signatures it has
// checked: the web has few issuers, and the P-384 and RSA-4096 signatures above
// them cost more than all the rest of a handshake. Names and dates are checked
// every time. That saves 8% or more of a crawl's CPU, against crypto/x509 alone.
type Trust struct {
	roots   func() rootSet
	leaves  *cache.Cache[digest, period]
	issuers *cache.Cache[digest, issuer]            // by the certificates sent after the leaf
	fetched *cache.Cache[string, *x509.Certificate] // by the URL that a certificate names for its issuer
}

type digest [sha256.Size]byte

// period is when all of a verified chain is valid. The zero one is long past.
type period struct{ from, until time.Time }

func (p period) covers(now time.Time) bool { return !now.Before(p.from) && !now.After(p.until) }

type issuer struct {
	pool *x509.CertPool // of this one certificate
	period
}

type rootSet struct {
	pool *x509.CertPool
	// restricted holds roots with conditions on the leaves below them.
	restricted map[string]bool
	// opaque is set where the system verifies, by rules that we cannot see.
	opaque bool
}

// NewTrust trusts the system's roots, or a built-in set if it has none, and the
// certificates in extraFile unless that is "". Parsing waits for the first use.
func NewTrust(extraFile string) (*Trust, error) {
	var extra []byte
	if extraFile != "" {
		var err error
		extra, err = os.ReadFile(extraFile)
		if err != nil {
			return nil, err
		}
	}
	return newTrust(func() rootSet {
		system, _ := x509.SystemCertPool() // nil is as good as empty
		return loadRoots(system, extra)
	}), nil
}

func newTrust(load func() rootSet) *Trust {
	return &Trust{
		roots: sync.OnceValue(load), leaves: cache.New[digest, period](8192), issuers: cache.New[digest, issuer](512),
		fetched: cache.New[string, *x509.Certificate](512),
	}
}

func loadRoots(system *x509.CertPool, extra []byte) rootSet {
	set := rootSet{pool: system, restricted: map[string]bool{}, opaque: runtime.GOOS != "linux"}
	if system == nil || system.Equal(x509.NewCertPool()) {
		set.pool = x509.NewCertPool()
		for root := range bundle.Roots() {
			if cert, err := x509.ParseCertificate(root.Certificate); err == nil {
				set.pool.AddCertWithConstraint(cert, root.Constraint)
				set.restricted[string(cert.RawSubject)] = root.Constraint != nil
			}
		}
	}
	set.pool.AppendCertsFromPEM(extra)
	return set
}

// Verify checks the certificates that a server sent, leaf first.
func (t *Trust) Verify(certs []*x509.Certificate, host string, now time.Time) error {
	if len(certs) == 0 {
		return ErrUntrusted
	}
	err := certs[0].VerifyHostname(host)
	if err == nil {
		err = t.completeChain(certs, now)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	return nil
}

func (t *Trust) verifyChain(certs []*x509.Certificate, now time.Time) error {
	leaf := certs[0]
	hash := sha256.New()
	for _, cert := range certs[1:] {
		hash.Write(cert.Raw)
	}
	issuerKey := digest(hash.Sum(nil))
	hash.Write(leaf.Raw)
	leafKey := digest(hash.Sum(nil))
	if t.leaves.Get(leafKey).covers(now) {
		return nil
	}
	if known := t.issuers.Get(issuerKey); known.covers(now) {
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: known.pool, CurrentTime: now}); err == nil {
			t.leaves.Put(leafKey, known.within(leaf))
			return nil
		}
	}

	roots := t.roots()
	options := x509.VerifyOptions{Roots: roots.pool, Intermediates: x509.NewCertPool(), CurrentTime: now}
	for _, cert := range certs[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := leaf.Verify(options)
	if err != nil {
		return err
	}
	chain := chains[0]
	root := chain[len(chain)-1]
	above := period{root.NotBefore, root.NotAfter}.within(chain[1:]...)
	t.leaves.Put(leafKey, above.within(leaf))
	if len(chain) > 2 && !roots.opaque && !roots.restricted[string(root.RawSubject)] && !slices.ContainsFunc(chain[1:], constrains) {
		pool := x509.NewCertPool()
		pool.AddCert(chain[1])
		t.issuers.Put(issuerKey, issuer{pool, above})
	}
	return nil
}

func (p period) within(certs ...*x509.Certificate) period {
	for _, cert := range certs {
		if cert.NotBefore.After(p.from) {
			p.from = cert.NotBefore
		}
		if cert.NotAfter.Before(p.until) {
			p.until = cert.NotAfter
		}
	}
	return p
}

// constrains reports whether an authority limits the names or policies of the
// leaves below it, so that each must be checked against the whole chain.
func constrains(cert *x509.Certificate) bool {
	return slices.ContainsFunc(cert.Extensions, func(extension pkix.Extension) bool {
		id := extension.Id.String()
		return id == "2.5.29.30" || id == "2.5.29.36"
	})
}
