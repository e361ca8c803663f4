// Package textfile turns the small files beside a job, such as block lists and
// settings, into UTF-8. A byte order mark selects UTF-8 or UTF-16 and is
// dropped; a file without one is passed on as it is.
package textfile

import (
	"bufio"
	"bytes"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text of r.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Lines reads the text of r line by line.
func Lines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(NewReader(r))
	lines.Split(scanLines)
	return lines
}

// scanLines also ends a line at a lone carriage return, as some spreadsheets do.
// Otherwise a comment would hide the rest of such a file.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n")
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// Decode returns the text of a file that is in memory.
func Decode(content string) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), content) // what cannot be decoded becomes U+FFFD
	return text
}

// ParseFile opens a file for a parser, which names it in its errors.
func ParseFile[T any](path string, parse func(file io.Reader, name string) (T, error)) (parsed T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return parsed, err
	}
	defer file.Close() //nolint:errcheck // only read
	return parse(file, path)
}
