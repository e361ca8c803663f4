package hashlist

import (
	"cmp"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
)

var (
	digestSizes = map[string]int{md5: 16, sha256: 32, sha512: 64, pdq: pdqBits / 8}
	kindsBySize = map[int]string{16: md5, 32: either, 64: sha512}

	errNoHash = errors.New("not an md5, sha256, sha512 or PDQ hash in hex; mend it, or take it out")
)

type entry struct {
	kind   string
	digest []byte
}

// File describes a file of hashes. Unless a header names their columns, every word that
// is a hash counts. That reads what sha256sum, the PDQ tools and spreadsheets write:
//
//	HASH  banned.jpg
//	HASH,100,banned.jpg
//	hash=HASH,norm=128,quality=100
//	pdq HASH
var File = sidefile.Kind{
	Plural:  "hashes",
	Heading: regexp.MustCompile(`md5|sha-?(256|512)|pdq|hash|signal_str`),
	Every:   true,
	IsWhole: func(string) bool { return true },
	Fit: func(cell string) sidefile.Fit {
		if len(entriesIn(wordsOf(cell))) == 0 {
			return sidefile.Misfit
		}
		return sidefile.Sure
	},
}

// Add takes an entry of a File. The word pdq or sha256 labels the hashes of its row or
// column or, where it stands alone, those below.
func (l *List) Add(e sidefile.Entry) error {
	words := wordsOf(e.Text)
	entries := entriesIn(words)
	switch {
	case len(words) == 1 && len(e.Row) <= 1 && isHeading(words[0]):
		l.heading = words[0]
	case len(entries) == 0:
		return errNoHash
	}
	for _, found := range entries {
		if found.kind == either {
			found.kind = l.labelOf(e, words)
		}
		l.add(found)
	}
	return nil
}

func isHeading(word string) bool {
	return digestSizes[kindNamed(word)] > 0 || word == "hash" || word == "hashes"
}

func (l *List) labelOf(e sidefile.Entry, words []string) string {
	label := labelIn([]string{cmp.Or(l.heading, strings.ToLower(e.Column))}, either)
	if len(e.Row) <= 1 {
		return labelIn(words, label)
	}
	return cmp.Or(label, labelIn(wordsOf(strings.Join(e.Row, " ")), either))
}

func entriesIn(words []string) (entries []entry) {
	for _, word := range words {
		kind, isHash := kindsBySize[len(word)/2]
		if !isHash {
			continue
		}
		if digest, err := hex.DecodeString(word); err == nil {
			entries = append(entries, entry{kind, digest})
		}
	}
	return entries
}

// wordsOf returns the words before any comment, in lower case.
func wordsOf(line string) []string {
	words := strings.FieldsFunc(strings.ToLower(line), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(",;:=|\"'[]{}\ufeff", r)
	})
	if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
		return words[:comment]
	}
	return words
}

// labelIn returns the kind that words give to 64 digits, or usual if they name none.
func labelIn(words []string, usual string) string {
	names := func(kind string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return kindNamed(word) == kind })
	}
	isPDQ, isSHA256 := names(pdq), names(sha256)
	switch {
	case isPDQ && isSHA256:
		return either
	case isPDQ:
		return pdq
	case isSHA256:
		return sha256
	}
	return usual
}

// kindNamed reads names such as SHA-256, pdq_hash and HASH_PDQ.
func kindNamed(word string) string {
	word = strings.TrimPrefix(word, "photo")
	word = strings.TrimSuffix(strings.TrimPrefix(word, "hash"), "hash")
	return strings.Replace(strings.Trim(word, "_-"), "sha-", "sha", 1)
}
