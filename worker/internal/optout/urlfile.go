package optout

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// URLFile describes a file of URLs, or of their MD5 or SHA-256 in hex.
var URLFile = sidefile.Kind{
	Plural:  "URLs",
	Heading: regexp.MustCompile(`^((image|img)[_ ]?)?urls?$`),
	Fit:     fitOfURL,
}

// separators may stand within a URL, or between it and a note.
const separators = ",;| "

var (
	anyURL = regexp.MustCompile(`(?i)^([a-z][a-z0-9]{1,7}:)?//\S`)
	date   = regexp.MustCompile(`^\d{1,4}/\d\d?/\d{1,4}\b`)

	errNoURL = errors.New("not an http:// or https:// URL, nor an MD5 or SHA-256 in hex; mend it, or take it out")
)

// ReadURLs reads the files of an option.
func ReadURLs(files string) (URLs, error) {
	var urls URLs
	err := sidefile.ReadAll(files, URLFile, urls.Add)
	urls.Seal()
	return urls, err
}

func fitOfURL(cell string) sidefile.Fit {
	switch {
	case anyURL.MatchString(cell):
		return sidefile.Sure
	case hashIn(cell) != nil:
		return sidefile.Likely
	}
	return sidefile.Misfit
}

// hashIn returns the one that a cell starts with, or nil.
func hashIn(cell string) []byte {
	if end := strings.IndexAny(cell, separators+"\t\""); end >= 0 {
		cell = cell[:end]
	}
	sum, err := hex.DecodeString(cell)
	isHash := len(sum) == md5.Size || len(sum) == sha256.Size
	if err != nil || !isHash {
		return nil
	}
	return sum
}

// Readings returns an entry with and without what seems to be a note after a comma. No
// rule can be sure of that, so both count.
func Readings(e sidefile.Entry) (whole, bare string) {
	whole, _, hasTab := strings.Cut(cmp.Or(e.Rest, e.Text), "\t")
	if e.Rest == "" || hasTab {
		return whole, whole
	}
	return whole, withoutNote(whole, e.InTable)
}

// Add takes an entry of a URLFile.
func (s *URLs) Add(e sidefile.Entry) error {
	text, bare := Readings(e)
	if s.addURL(text) {
		if bare != text {
			s.addURL(bare)
		}
		return nil
	}
	switch sum := hashIn(text); len(sum) {
	case md5.Size:
		s.md5 = append(s.md5, digest(sum))
	case sha256.Size:
		s.sha256 = append(s.sha256, digest(sum))
	default:
		return errNoURL
	}
	return nil
}

// addURL keeps by its text one that cannot be fetched, since a failed row may have it.
func (s *URLs) addURL(text string) bool {
	u, err := weburl.Parse(text)
	switch {
	case err == nil:
		s.plain = append(s.plain, plainDigest(u))
	case anyURL.MatchString(text):
		s.sha256 = append(s.sha256, halfSHA256(text))
	default:
		return false
	}
	return true
}

// withoutNote ends a line's URL after the last part that looks like more of it, or at
// a picture's extension that nothing of the sort follows.
func withoutNote(line string, inTable bool) string {
	at := strings.IndexAny(line, separators)
	if at < 0 {
		return line
	}
	end := at
	for at < len(line) {
		next := len(line)
		if length := strings.IndexAny(line[at+1:], separators); length >= 0 {
			next = at + 1 + length
		}
		part, afterPicture := line[at+1:next], row.IsPictureName(line[:at])
		switch {
		case line[at] == ' ' && !afterPicture && end == at: // a space that was not encoded
			end = next
		case line[at] == ' ', afterPicture && inTable, afterPicture && !continuesURL(part, false):
			return line[:end]
		case continuesURL(part, inTable):
			end = next
		}
		at = next
	}
	return line[:end]
}

// continuesURL tells such as w_100, 0/default.jpg and q=80 from words. In a table it takes more to show that.
func continuesURL(part string, inTable bool) bool {
	switch {
	case part == "", part[0] == '"', anyURL.MatchString(part), date.MatchString(part):
		return false
	case strings.ContainsAny(part, "/="), row.IsPictureName(part):
		return true
	case inTable:
		return false
	}
	return strings.ContainsAny(part, "&%_") || strings.Trim(part, "0123456789") == ""
}
