package standin

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"sync"
	"time"
)

// issuerPath serves the intermediate certificate.
const issuerPath = "/issuer.der"

// rsaKey is made once in a process, since that takes longer than most tests.
var rsaKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// issuer is a certificate authority's certificate and key.
type issuer struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// sign completes a template and returns it as a certificate for key.
func (i issuer) sign(template *x509.Certificate, key crypto.Signer) ([]byte, error) {
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = template.NotBefore.AddDate(0, 3, 0)
	template.BasicConstraintsValid = true
	return x509.CreateCertificate(rand.Reader, template, i.cert, key.Public(), i.key)
}

// newIssuer makes an authority under parent, or a root if that is nil.
func (a *authority) newIssuer(name string, parent *issuer) (issuer, error) {
	key, err := a.newKey()
	if err != nil {
		return issuer{}, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		IsCA:     true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := cmp.Or(parent, &issuer{template, key}).sign(template, key)
	if err != nil {
		return issuer{}, err
	}
	cert, err := x509.ParseCertificate(der)
	return issuer{cert, key}, err
}

// authority gives each host its TLS settings. All hosts share two keys, unless allRSA is set.
type authority struct {
	root, intermediate, untrusted issuer
	rsaKey, ecdsaKey              crypto.Signer
	allRSA                        bool
	issuerURL                     string
	configs                       sync.Map // host to *tls.Config
}

func (a *authority) newKey() (crypto.Signer, error) {
	if a.allRSA {
		return newQuickRSA(), nil
	}
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

func newAuthority(allRSA bool) (a *authority, err error) {
	a = &authority{allRSA: allRSA}
	a.root, err = a.newIssuer("Stand-in root", nil)
	if err != nil {
		return nil, err
	}
	a.intermediate, err = a.newIssuer("Stand-in intermediate", &a.root)
	if err != nil {
		return nil, err
	}
	a.untrusted, err = a.newIssuer("Stand-in stranger", nil)
	if err != nil {
		return nil, err
	}
	a.rsaKey, err = rsaKey()
	if err != nil {
		return nil, err
	}
	a.ecdsaKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return a, err
}

func (a *authority) rootPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.cert.Raw})
}

func (a *authority) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	host := strings.ToLower(hello.ServerName)
	if host == "" { // the client dialled an address
		host = hello.Conn.LocalAddr().(*net.TCPAddr).IP.String()
	}
	config, ok := a.configs.Load(host)
	if !ok {
		made, err := a.newConfig(host)
		if err != nil {
			return nil, err
		}
		config, _ = a.configs.LoadOrStore(host, made)
	}
	return config.(*tls.Config), nil
}

func (a *authority) newConfig(host string) (*tls.Config, error) {
	config := &tls.Config{NextProtos: []string{"http/1.1"}}
	signer, key := a.intermediate, a.ecdsaKey
	if a.allRSA {
		key = newQuickRSA()
	} else if hash(host)%3 == 0 {
		key = a.rsaKey
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Stand-in web"}},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
	} else {
		leaf.DNSNames = []string{host}
	}
	switch {
	case strings.HasPrefix(host, "oldtls"):
		key = a.rsaKey
		leaf.KeyUsage |= x509.KeyUsageKeyEncipherment
		config.MinVersion, config.MaxVersion = tls.VersionTLS10, tls.VersionTLS10
		config.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA}
	case strings.HasPrefix(host, "badcert"):
		signer = a.untrusted
	case strings.HasPrefix(host, "partial"):
		leaf.IssuingCertificateURL = []string{a.issuerURL}
	case strings.HasPrefix(host, "h2"):
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	der, err := signer.sign(leaf, key)
	if err != nil {
		return nil, err
	}
	chain := [][]byte{der}
	if leaf.IssuingCertificateURL == nil {
		chain = append(chain, signer.cert.Raw)
	}
	config.Certificates = []tls.Certificate{{Certificate: chain, PrivateKey: key}}
	return config, nil
}
