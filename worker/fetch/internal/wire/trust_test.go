package wire

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"
)

type signer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// sign makes a certificate that is valid for the given hours. A zero signer makes a root.
func (s signer) sign(t *testing.T, template x509.Certificate, name string, hours time.Duration) signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: name}, true
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(hours*time.Hour)
	if !template.IsCA {
		template.DNSNames = []string{name}
	}
	if s.cert == nil {
		s = signer{&template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, s.cert, &key.PublicKey, s.key)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return signer{cert, key}
}

// With its caches warm, Trust gives the verdicts of a full verification.
func TestCachesSkipNoCheck(t *testing.T) {
	ca, server := x509.Certificate{IsCA: true}, x509.Certificate{}
	root := signer{}.sign(t, ca, "root", 100)
	upper := root.sign(t, ca, "upper", 10)
	issuer := upper.sign(t, ca, "issuer", 100)
	impostor := signer{}.sign(t, ca, "issuer", 100)
	limited := root.sign(t, x509.Certificate{IsCA: true, PermittedDNSDomains: []string{"in.test"}}, "limited", 100)
	below := limited.sign(t, ca, "below", 100)
	good := issuer.sign(t, server, "a.test", 50)
	clientOnly := x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}

	roots := x509.NewCertPool()
	roots.AddCert(root.cert)
	trust := newTrust(func() rootSet { return rootSet{pool: roots} })
	for range 2 {
		for _, test := range []struct {
			name, host string
			hours      time.Duration
			chain      []signer
			want       bool
		}{
			{"first", "a.test", 0, []signer{good, issuer, upper}, true},
			{"a sibling", "b.test", 0, []signer{issuer.sign(t, server, "b.test", 2), issuer, upper}, true},
			{"another name", "b.test", 0, []signer{good, issuer, upper}, false},
			{"an expired leaf", "b.test", 3, []signer{issuer.sign(t, server, "b.test", 2), issuer, upper}, false},
			{"an expired authority", "a.test", 11, []signer{good, issuer, upper}, false},
			{"too early", "a.test", -2, []signer{good, issuer, upper}, false},
			{"a forged leaf", "a.test", 0, []signer{impostor.sign(t, server, "a.test", 2), issuer, upper}, false},
			{"signed by a leaf", "c.test", 0, []signer{good.sign(t, server, "c.test", 2), good, issuer, upper}, false},
			{"not for servers", "a.test", 0, []signer{issuer.sign(t, clientOnly, "a.test", 2), issuer, upper}, false},
			{"no intermediates", "a.test", 0, []signer{good}, false},
			{"within constraints", "x.in.test", 0, []signer{below.sign(t, server, "x.in.test", 2), below, limited}, true},
			{"outside constraints", "out.test", 0, []signer{below.sign(t, server, "out.test", 2), below, limited}, false},
		} {
			var certs []*x509.Certificate
			for _, link := range test.chain {
				certs = append(certs, link.cert)
			}
			if err := trust.Verify(certs, test.host, time.Now().Add(test.hours*time.Hour)); (err == nil) != test.want {
				t.Errorf("%s: %v", test.name, err)
			}
		}
	}

	trust.roots = func() rootSet { return rootSet{pool: x509.NewCertPool()} }
	fresh := issuer.sign(t, server, "d.test", 2)
	if err := trust.Verify([]*x509.Certificate{fresh.cert, issuer.cert, upper.cert}, "d.test", time.Now()); err != nil {
		t.Errorf("a known issuer's chain was verified again: %v", err)
	}
}

func TestMachineWithoutRootsGetsTheBundle(t *testing.T) {
	for _, system := range []*x509.CertPool{nil, x509.NewCertPool()} {
		if set := loadRoots(system, nil); set.pool.Equal(x509.NewCertPool()) || len(set.restricted) < 50 {
			t.Errorf("%d roots", len(set.restricted))
		}
	}
}
