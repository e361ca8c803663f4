package standin

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"io"
	"math"
	"math/big"
	"math/bits"
	mathrand "math/rand/v2"
	"slices"
	"sync"
)

// A quickRSA is an RSA-2048 key whose modulus has 32 primes of 64 bits. That keeps no
// secret, but a client cannot tell, and has all the usual work to verify with it. The
// server makes such a key a thousand times faster than a real one, and signs over ten
// times faster, so it leaves the cores to what is being measured.
type quickRSA struct {
	public  rsa.PublicKey
	factors [32]factor
}

type factor struct {
	prime    uint64
	exponent uint64 // the private one, for this prime
	inverse  uint64 // of the product of the primes before it
}

const (
	rsaBytes       = 256
	publicExponent = 65537
)

// somePrimes lie in the top hundredth of 64 bits, so that any 32 multiply to 2048.
var somePrimes = sync.OnceValue(func() (primes []factor) {
	e := big.NewInt(publicExponent)
	for len(primes) < 128 {
		candidate := math.MaxUint64 - mathrand.Uint64N(math.MaxUint64/100)
		if new(big.Int).SetUint64(candidate).ProbablyPrime(0) && (candidate-1)%publicExponent != 0 {
			exponent := new(big.Int).ModInverse(e, new(big.Int).SetUint64(candidate-1))
			primes = append(primes, factor{prime: candidate, exponent: exponent.Uint64()})
		}
	}
	return primes
})

func newQuickRSA() *quickRSA {
	key := &quickRSA{public: rsa.PublicKey{N: big.NewInt(1), E: publicExponent}}
	for i, chosen := range mathrand.Perm(len(somePrimes()))[:len(key.factors)] {
		f := somePrimes()[chosen]
		f.inverse = f.power(f.reduce(key.public.N), f.prime-2)
		key.factors[i] = f
		key.public.N.Mul(key.public.N, new(big.Int).SetUint64(f.prime))
	}
	return key
}

func (f factor) reduce(n *big.Int) (rest uint64) {
	for _, word := range slices.Backward(n.Bits()) {
		rest = bits.Rem64(rest>>(64-bits.UintSize), rest<<(bits.UintSize-1)<<1|uint64(word), f.prime)
	}
	return rest
}

func (f factor) times(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	_, rest := bits.Div64(high, low, f.prime)
	return rest
}

func (f factor) power(base, exponent uint64) uint64 {
	result := uint64(1)
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 == 1 {
			result = f.times(result, base)
		}
		base = f.times(base, base)
	}
	return result
}

func (k *quickRSA) Public() crypto.PublicKey { return &k.public }

// Sign pads as TLS and certificates ask, and joins the primes' results one by one.
func (k *quickRSA) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	var padded []byte
	if _, pss := opts.(*rsa.PSSOptions); pss {
		padded = padPSS(opts.HashFunc(), digest)
	} else if opts.HashFunc() == crypto.SHA256 {
		padded = padPKCS1(digest)
	} else {
		return nil, errors.New("this key signs with PSS, or with SHA-256")
	}
	message, signature, product := new(big.Int).SetBytes(padded), new(big.Int), big.NewInt(1)
	var word, step big.Int
	for _, f := range k.factors {
		lacking, borrowed := bits.Sub64(f.power(f.reduce(message), f.exponent), f.reduce(signature), 0)
		lacking += borrowed * f.prime
		signature.Add(signature, step.Mul(product, word.SetUint64(f.times(lacking, f.inverse))))
		product.Mul(product, word.SetUint64(f.prime))
	}
	return signature.FillBytes(padded), nil
}

// padPKCS1 follows section 9.2 of RFC 8017, for SHA-256.
func padPKCS1(digest []byte) []byte {
	const sha256Info = "\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20"
	tail := slices.Concat([]byte{0}, []byte(sha256Info), digest)
	return slices.Concat([]byte{0, 1}, slices.Repeat([]byte{0xff}, rsaBytes-2-len(tail)), tail)
}

// padPSS follows section 9.1.1, with a salt as long as the digest.
func padPSS(hash crypto.Hash, digest []byte) []byte {
	sum := func(parts ...[]byte) []byte {
		h := hash.New()
		h.Write(slices.Concat(parts...))
		return h.Sum(nil)
	}
	salt := make([]byte, len(digest))
	rand.Read(salt)
	seal := sum(make([]byte, 8), digest, salt)
	block := slices.Concat(make([]byte, rsaBytes-len(seal)-len(salt)-2), []byte{1}, salt)
	var mask []byte
	for counter := byte(0); len(mask) < len(block); counter++ {
		mask = append(mask, sum(seal, []byte{0, 0, 0, counter})...)
	}
	for i := range block {
		block[i] ^= mask[i]
	}
	block[0] &= 0x7f
	return slices.Concat(block, seal, []byte{0xbc})
}
