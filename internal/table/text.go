package table

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"golang.org/x/text/encoding"
)

// headBytes is what a layout is judged by: several hundred lines.
const headBytes = 128 << 10

// A head is the start of a text list, as UTF-8.
type head struct {
	source  Source
	charset encoding.Encoding // nil for UTF-8
	text    []byte
	whole   bool    // the file has no more
	share   float64 // of the file; 0 if its size is unknown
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
	h.charset, err = charsetOf(h.text[:min(len(h.text), 4096)], charset)
	if err != nil {
		return nil, err
	}
	raw := h.text
	h.text, err = io.ReadAll(decoded(bufio.NewReader(&start), h.charset))
	if err != nil {
		return nil, err
	}
	h.text = withoutBOM(h.text) // a writer may add a mark to text that has one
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

// stream opens source, which is the head's file, and hands it to use as UTF-8.
func (h *head) stream(ctx context.Context, source Source, sample bool, use func(io.Reader) error) error {
	in, err := open(ctx, source, sample)
	if err != nil {
		return err
	}
	defer in.close()
	return use(decoded(in.Reader, h.charset))
}
