// Package hashlist reads lists of banned pictures: md5, sha256, sha512 and PDQ
// hashes in hex.
//
// A SHA-256 and a PDQ hash both have 64 digits. One that the file does not label is
// matched as both, which cannot take a wrong picture: no SHA-256 comes near a
// picture's PDQ hash by chance.
package hashlist

import (
	"encoding/hex"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
)

// The kinds of hash, by the names of their columns.
const (
	md5    = "md5"
	sha256 = "sha256"
	sha512 = "sha512"
	pdq    = row.PDQColumn
	// either is that of 64 digits with no label.
	either = ""
)

// MinQuality is the least pdq_quality at which a picture's PDQ hash means anything.
// Callers ask Has about no others.
const MinQuality = 50

// A List is that of one file. Once sealed it is safe for concurrent use.
type List struct {
	exact map[string]struct{} // the bytes of digests, whose length tells their kind
	near  pdqIndex
	count map[string]int // entries by kind
	// balanced counts the entries of either kind that have half their bits set. PDQ
	// hashes do, and one SHA-256 in twenty.
	balanced int
	// heading is the last line that held nothing but the name of a kind.
	heading string
}

// New returns a list to Add to. It can be asked once it is sealed.
func New() *List { return &List{exact: map[string]struct{}{}, count: map[string]int{}} }

// Seal must follow the last Add.
func (l *List) Seal() { l.near.build() }

// Read returns a list for each file of an option, as each is judged by its own looks.
func Read(files string) ([]*List, error) {
	var lists []*List
	for _, file := range option.Each(files) {
		list := New()
		if err := sidefile.ReadAll(file, File, list.Add); err != nil {
			return nil, err
		}
		list.Seal()
		lists = append(lists, list)
	}
	return lists, nil
}

func (l *List) add(e entry) {
	l.count[e.kind]++
	if e.kind != pdq {
		l.exact[string(e.digest)] = struct{}{}
	}
	if e.kind == pdq || e.kind == either {
		hash := newPDQHash(e.digest)
		l.near.hashes = append(l.near.hashes, hash)
		if e.kind == either && hash.distance(&pdqHash{}) == pdqBits/2 {
			l.balanced++
		}
	}
}

// Kinds names the columns that could match an entry. Check all that a shard has;
// Needs and Doubtful say what it means if it lacks one.
func (l *List) Kinds() []string {
	return slices.DeleteFunc([]string{md5, sha256, sha512, pdq}, func(kind string) bool {
		has64Digits := kind == sha256 || kind == pdq
		mayBeUnlabelled := has64Digits && l.count[either] > 0
		return l.count[kind] == 0 && !mayBeUnlabelled
	})
}

// Needs reports whether the list has entries of a kind, by their labels or by their
// looks. Pictures without that kind of hash are then not checked.
func (l *List) Needs(kind string) bool {
	switch {
	case l.count[kind] > 0:
		return true
	case kind == sha256:
		return l.balanced < l.count[either]
	case kind == pdq:
		return 2*l.balanced > l.count[either] || l.tooManyBalanced()
	}
	return false
}

// tooManyBalanced reports whether chance would hardly give so many among SHA-256s.
func (l *List) tooManyBalanced() bool {
	const share = 0.0498 // of 256 coins, that show 128 heads
	expected := share * float64(l.count[either])
	return float64(l.balanced) > expected+4*math.Sqrt(expected)+1
}

// Doubtful counts the entries that could be of a kind which the list does not seem
// to need. Where that column is lacking they deserve a warning, whose way out is to
// write sha256 or pdq before them, or as the file's first line.
func (l *List) Doubtful(kind string) int {
	const certain = 3 // so many SHA-256s are all balanced in one list of 8,000
	switch {
	case l.Needs(kind):
		return 0
	case kind == pdq, kind == sha256 && l.balanced < certain:
		return l.balanced
	}
	return 0
}

// Has reports whether a picture's hash is on the list. A PDQ hash is if it lies
// within 31 bits of an entry. Anything but a hash of that kind is not.
func (l *List) Has(kind, hexDigest string) bool {
	digest, err := hex.DecodeString(hexDigest)
	if err != nil || len(digest) != digestSizes[kind] {
		return false
	}
	if kind == pdq {
		return l.near.has(newPDQHash(digest))
	}
	_, ok := l.exact[string(digest)]
	return ok
}

// HasRoughly reports whether an entry may be that of a picture whose PDQ hash was taken from too few pixels.
// It reads the whole list.
func (l *List) HasRoughly(hexDigest string) bool {
	digest, _ := hex.DecodeString(hexDigest)
	if len(digest) != digestSizes[pdq] {
		return false
	}
	hash := newPDQHash(digest)
	return slices.ContainsFunc(l.near.hashes, func(entry pdqHash) bool { return entry.distance(&hash) <= roughDistance })
}

// Exact yields in hex the entries that may be md5, sha256 or sha512 hashes.
func (l *List) Exact(yield func(hexDigest string) bool) {
	for digest := range l.exact {
		if !yield(hex.EncodeToString([]byte(digest))) {
			return
		}
	}
}
