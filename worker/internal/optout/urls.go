package optout

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"net/url"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// URLs is a set of URLs, of which some are known only by a hash of their text.
// The zero value is empty. An entry takes 16 bytes.
type URLs struct {
	plain, md5, sha256 digests
}

// A digest is an MD5, or half of a SHA-256.
type digest [16]byte

// digests are sorted, once all are there.
type digests []digest

func compareDigests(a, b digest) int { return bytes.Compare(a[:], b[:]) }

func (d digests) has(sum digest) bool {
	_, found := slices.BinarySearchFunc(d, sum, compareDigests)
	return found
}

func halfSHA256(text string) digest {
	sum := sha256.Sum256([]byte(text))
	return digest(sum[:])
}

// plainDigest leaves out the scheme and how & is written, as all give the same picture.
func plainDigest(u weburl.URL) digest { return halfSHA256(u.Authority() + u.Unescaped().Target) }

// Seal must follow the last Add.
func (s *URLs) Seal() {
	for _, list := range []digests{s.plain, s.md5, s.sha256} {
		slices.SortFunc(list, compareDigests)
	}
}

// ContainsText reports whether the set has the hash of exactly this text.
func (s URLs) ContainsText(text string) bool {
	if len(s.md5) > 0 && s.md5.has(md5.Sum([]byte(text))) {
		return true
	}
	return len(s.sha256) > 0 && s.sha256.has(halfSHA256(text))
}

// Contains reports whether the set has a URL, or the hash of one of its usual
// forms: with either scheme or none, with or without percent-encoding, and with & or &amp;.
func (s URLs) Contains(u weburl.URL) bool {
	if len(s.plain) > 0 && s.plain.has(plainDigest(u)) {
		return true
	}
	if len(s.md5)+len(s.sha256) == 0 {
		return false
	}
	forms := []string{u.Authority() + u.Target}
	if decoded, err := url.PathUnescape(forms[0]); err == nil && decoded != forms[0] {
		forms = append(forms, decoded)
	}
	if plain := u.Authority() + u.Unescaped().Target; strings.Contains(plain, "&") {
		forms = append(forms, plain, strings.ReplaceAll(plain, "&", "&amp;"))
	}
	return slices.ContainsFunc(forms, func(rest string) bool {
		return s.ContainsText("http://"+rest) || s.ContainsText("https://"+rest) || s.ContainsText("//"+rest)
	})
}
