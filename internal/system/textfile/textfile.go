// Package textfile turns the small files beside a job, such as settings and lists of
// machines, into UTF-8. A byte order mark selects UTF-8 or UTF-16 and is
// dropped; a file without one is passed on as it is.
package textfile

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text of r.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode returns the text of a file that is in memory.
func Decode(content string) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), content) // what cannot be decoded becomes U+FFFD
	return text
}

// Read returns the start of a file's text, up to so many bytes.
func Read(path string, most int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	return io.ReadAll(io.LimitReader(NewReader(file), most))
}
