package table

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const bom = "\ufeff"

// charsetOf returns how to decode a file that starts so; nil means not at all.
// Bytes that are not UTF-8 are then mended cell by cell, wherever they turn up.
func charsetOf(start []byte, name string) (encoding.Encoding, error) {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	var stated encoding.Encoding
	name = strings.ToLower(name)
	if name != "" && name != "auto" && !strings.HasPrefix(name, "utf-32") {
		for _, spelling := range []string{name, strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(name, "-", ""), strings.TrimSuffix(name, "-sig")} {
			if found, err := htmlindex.Get(spelling); err == nil {
				stated = found
			}
		}
		if stated == nil {
			return nil, fmt.Errorf("--input_encoding cannot be %q; give a name such as utf-8, utf-16le, windows-1252, shift_jis or gbk", name)
		}
	}
	switch {
	case has("\xff\xfe\x00\x00") || name == "utf-32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	case has("\x00\x00\xfe\xff") || name == "utf-32be":
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM), nil
	case has("\xff\xfe") || has("\xfe\xff"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), nil
	case has(bom) || stated == unicode.UTF8:
		return nil, nil
	case stated != nil:
		return stated, nil
	}
	// A URL is ASCII, which in UTF-16 has a zero in every other byte.
	var zeros [2]int
	for i, c := range start {
		if c == 0 {
			zeros[i%2]++
		}
	}
	switch least := len(start) / 16; {
	case zeros[1] > least && zeros[1] > 8*zeros[0]:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case zeros[0] > least && zeros[0] > 8*zeros[1]:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	}
	return nil, nil
}

// decoded returns a list's text without its byte order mark.
func decoded(in *bufio.Reader, charset encoding.Encoding) io.Reader {
	if charset != nil {
		return transform.NewReader(in, charset.NewDecoder())
	}
	if start, _ := in.Peek(len(bom)); string(start) == bom {
		_, _ = in.Discard(len(bom)) // it has just been seen
	}
	return in
}

// withoutBOM drops the mark that a line keeps where files were joined with cat.
func withoutBOM(line []byte) []byte { return bytes.TrimPrefix(line, []byte(bom)) }
