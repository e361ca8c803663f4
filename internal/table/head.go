package table

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// headBytes is what a layout is judged by: several hundred lines.
const headBytes = 128 << 10

// A head is the start of a text list, as UTF-8.
type head struct {
	file    File
	format  string            // by --input_format or the extension, or ""
	stated  bool              // by --input_format
	charset encoding.Encoding // nil for UTF-8
	text    []byte
	whole   bool    // the file has no more
	share   float64 // of the file; 0 if its size is unknown
}

// isPlain reports whether the format's name promises no columns.
func (h *head) isPlain() bool { return h.format == "" || h.format == "txt" }

// lines returns those of the head's text.
func (h *head) lines() *lines { return newLines(bytes.NewReader(h.text), h.lineEnd()) }

func readHead(in *input, charset string) (*head, error) {
	var start bytes.Buffer
	_, err := io.CopyN(&start, in, headBytes)
	h := &head{file: in.file, text: start.Bytes(), whole: errors.Is(err, io.EOF)}
	// A long first line is no reason to judge by less than two.
	for err == nil && start.Len() < MaxLine && bytes.Count(h.text, []byte("\n"))+bytes.Count(h.text, []byte("\r")) < 4 && !looksLikeJSON(h.text[:headBytes]) {
		_, err = io.CopyN(&start, in, int64(start.Len()))
		h.text, h.whole = start.Bytes(), errors.Is(err, io.EOF)
	}
	pausedLate := errors.Is(err, ErrPaused) && bytes.Count(h.text, []byte("\n")) >= 2
	if err != nil && !h.whole && !pausedLate {
		return nil, err
	}
	if h.whole {
		h.share = 1
	} else if in.file.Size() > 0 {
		h.share = float64(in.raw.n) / float64(in.file.Size())
	}
	h.charset, err = charsetOf(h.text[:min(len(h.text), 4096)], charset)
	if err != nil {
		return nil, err
	}
	raw := h.text
	h.text, err = io.ReadAll(decoded(bufio.NewReader(&start), h.charset))
	if err != nil {
		return nil, err
	}
	h.text = bytes.TrimPrefix(h.text, []byte(bom)) // a writer may add a mark to text that has one
	return h, refuseBinary(raw, h.text)
}

// estimate scales a count within the head to the whole file.
func (h *head) estimate(count int) int64 {
	if h.share == 0 {
		return 0
	}
	return int64(float64(count) / h.share)
}

// lineEnd is a line feed, unless carriage returns alone end the lines.
func (h *head) lineEnd() byte {
	first := bytes.IndexAny(h.text, "\r\n")
	if first >= 0 && !bytes.HasPrefix(bytes.TrimLeft(h.text[first:], "\r"), []byte("\n")) &&
		bytes.Count(h.text, []byte("\r")) > bytes.Count(h.text, []byte("\n"))+bytes.Count(h.text, []byte("\r\n")) {
		return '\r'
	}
	return '\n'
}

// stream opens file, which is the head's, and hands it to use as UTF-8.
func (h *head) stream(ctx context.Context, file File, sample bool, use func(io.Reader) error) error {
	return withInput(ctx, file, sample, func(in *input) error { return use(decoded(in.Reader, h.charset)) })
}

const bom = "\ufeff"

// charsetOf returns how to decode a file that starts so; nil means not at all.
// Bytes that are not UTF-8 are then mended cell by cell, wherever they turn up.
func charsetOf(start []byte, name string) (encoding.Encoding, error) {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	var stated encoding.Encoding
	name = strings.ToLower(name)
	if name != "" && name != "auto" && !strings.HasPrefix(name, "utf-32") {
		for _, variant := range []string{name, strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(name, "-", ""), strings.TrimSuffix(name, "-sig")} {
			if found, err := htmlindex.Get(variant); err == nil {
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
