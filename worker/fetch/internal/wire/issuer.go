package wire

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"time"
)

// maxFetchedIssuers is how many certificates a chain may lack.
const maxFetchedIssuers = 3

// MissingIssuerError says that a chain lacks a certificate, which the one below it
// says is at URL. Give it to AddIssuer and connect again.
type MissingIssuerError struct {
	URL string
	err error
}

func (e *MissingIssuerError) Error() string { return e.err.Error() }
func (e *MissingIssuerError) Unwrap() error { return e.err }

// AddIssuer keeps a certificate, in DER or PEM, for the chains that point to its
// URL. It earns no trust by that: it is checked as if the server had sent it.
func (t *Trust) AddIssuer(url string, data []byte) error {
	if block, _ := pem.Decode(data); block != nil {
		data = block.Bytes
	}
	cert, err := x509.ParseCertificate(slices.Clone(data))
	if err == nil {
		t.fetched.Put(url, cert)
	}
	return err
}

// completeChain verifies a chain with the fetched certificates that it lacks.
func (t *Trust) completeChain(certs []*x509.Certificate, now time.Time) error {
	for fetched := 0; ; fetched++ {
		err := t.verifyChain(certs, now)
		_, unknown := errors.AsType[x509.UnknownAuthorityError](err)
		if !unknown || fetched == maxFetchedIssuers {
			return err
		}
		urls := topOf(certs).IssuingCertificateURL
		if len(urls) == 0 {
			return err
		}
		issuer := t.fetched.Get(urls[0])
		if issuer == nil {
			return &MissingIssuerError{URL: urls[0], err: err}
		}
		certs = append(slices.Clip(certs), issuer)
	}
}

// topOf follows a chain by its names as far as it goes. Servers also send
// certificates that are none of it.
func topOf(certs []*x509.Certificate) *x509.Certificate {
	top := certs[0]
	for range certs {
		i := slices.IndexFunc(certs, func(cert *x509.Certificate) bool { return string(cert.RawSubject) == string(top.RawIssuer) })
		if i < 0 {
			break
		}
		top = certs[i]
	}
	return top
}
