package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

const (
	// headBytes is what a layout is judged by: several hundred lines.
	headBytes = 128 << 10
	bom       = "\ufeff"
)

// A head is the start of a text list, as UTF-8.
type head struct {
	source  Source
	charset encoding.Encoding // nil for UTF-8
	text    []byte
	whole   bool    // the file has no more
	share   float64 // of the file; 0 if its size is unknown
}

// charsetOf returns how to decode a file that starts so; nil means not at all.
// Bytes that are not UTF-8 are then mended cell by cell, wherever they turn up.
func charsetOf(start []byte, name string) (encoding.Encoding, error) {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	var stated encoding.Encoding
	if name = strings.ToLower(name); name != "" && name != "auto" && !strings.HasPrefix(name, "utf-32") {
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

func readHead(source Source, in *input, charset string) (*head, error) {
	var start bytes.Buffer
	_, err := io.CopyN(&start, in, headBytes)
	h := &head{source: source, text: start.Bytes(), whole: errors.Is(err, io.EOF)}
	// A long first line is no reason to judge by less than two.
	for err == nil && start.Len() < MaxLine && bytes.Count(h.text, []byte("\n"))+bytes.Count(h.text, []byte("\r")) < 4 && !looksLikeJSON(h.text[:headBytes]) {
		_, err = io.CopyN(&start, in, int64(start.Len()))
		h.text, h.whole = start.Bytes(), errors.Is(err, io.EOF)
	}
	if err != nil && !h.whole && (!errors.Is(err, ErrPaused) || bytes.Count(h.text, []byte("\n")) < 2) {
		return nil, err
	}
	if h.whole {
		h.share = 1
	} else if source.Size() > 0 {
		h.share = float64(in.raw.n) / float64(source.Size())
	}
	if h.charset, err = charsetOf(h.text[:min(len(h.text), 4096)], charset); err != nil {
		return nil, err
	}
	if h.charset != nil {
		if h.text, err = h.charset.NewDecoder().Bytes(h.text); err != nil {
			return nil, err
		}
	}
	h.text = bytes.TrimPrefix(h.text, []byte(bom))
	if first := h.text[:min(len(h.text), 512)]; bytes.Count(first, []byte{0}) > 1 {
		return nil, errors.New("the file is not text, Parquet or Arrow; if it is text, name its character set with --input_encoding")
	}
	return h, nil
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

// stream opens source, which is the head's file, and hands it to use as UTF-8.
func (h *head) stream(ctx context.Context, source Source, sample bool, use func(io.Reader) error) error {
	in, err := open(ctx, source, sample)
	if err != nil {
		return err
	}
	defer in.close()
	if h.charset != nil {
		return use(transform.NewReader(in, h.charset.NewDecoder()))
	}
	if start, _ := in.Peek(len(bom)); string(start) == bom {
		_, _ = in.Discard(len(bom)) // it has just been seen
	}
	return use(in.Reader)
}

// A batcher gathers the rows of a text list into batches.
type batcher struct {
	pass     Pass
	builders []*array.BinaryBuilder
	rows     int // in all batches
	size     int // of this one
}

func newBatcher(pass Pass, columns int) *batcher {
	b := &batcher{pass: pass}
	for range columns {
		b.builders = append(b.builders, array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary))
	}
	return b
}

// add copies a row, in which a nil cell is a null.
func (b *batcher) add(cells [][]byte) error {
	for i, cell := range cells {
		if b.size += len(cell); cell == nil {
			b.builders[i].AppendNull()
		} else {
			b.builders[i].Append(cell)
		}
	}
	b.rows++
	if b.builders[0].Len() == batchRows || b.size > batchBytes || b.pass.Every > 0 && b.rows%b.pass.Every == 0 {
		return b.flush()
	}
	return nil
}

func (b *batcher) flush() error {
	batch := Batch{Len: b.builders[0].Len()}
	if batch.Len == 0 {
		return nil
	}
	for _, builder := range b.builders {
		size := builder.DataLen()
		batch.Columns = append(batch.Columns, builder.NewArray())
		builder.Reserve(batch.Len)
		builder.ReserveData(size + size/8)
	}
	b.size = 0
	return b.pass.Batch(batch)
}

// end hands on the last rows, and returns why reading stopped unless that is
// the end of the file.
func (b *batcher) end(stopped error) error {
	if err := b.flush(); err != nil || errors.Is(stopped, io.EOF) {
		return err
	}
	return stopped
}
