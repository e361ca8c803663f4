package place

import (
	"bytes"
	"encoding/base64"
	"math/bits"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A Content is a picture's bytes, or else the cause for which its row fails.
type Content struct {
	Bytes []byte
	Cause string

	buffer *[]byte // from buffers, or nil
}

// buffers has a pool for each power of two. Collecting pictures as garbage would cost a tenth of the work.
var buffers [bits.UintSize]sync.Pool

func newContent(size int) Content {
	class := bits.Len(uint(size))
	buffer, ok := buffers[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class-1))
	}
	return Content{Bytes: (*buffer)[:size], buffer: buffer}
}

// Release may be called once, when Bytes are no longer used.
func (c Content) Release() {
	if c.buffer != nil {
		buffers[bits.Len(uint(len(*c.buffer)))].Put(c.buffer)
	}
}

// ContentOf returns a cell's bytes, those of its {bytes, path}, or what either has in base64.
func ContentOf(cell column.Cell) Content {
	const shortest = 32 // of a picture
	if inner := cell.At([]string{"bytes"}); !inner.IsNull() {
		cell = inner
	}
	raw, _ := cell.Text()
	text := bytes.TrimSpace(raw)
	if bytes.HasPrefix(text, []byte("data:")) {
		_, text, _ = bytes.Cut(text, []byte(","))
	}
	text = bytes.Trim(bytes.TrimPrefix(text, []byte("b'")), "'=") // Python's str of bytes
	if len(text) < shortest {
		return Content{Bytes: raw}
	}
	decoded := newContent(base64.RawStdEncoding.DecodedLen(len(text)))
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		size, err := encoding.Decode(decoded.Bytes, text)
		if err == nil {
			decoded.Bytes = decoded.Bytes[:size]
			return decoded
		}
	}
	decoded.Release()
	return Content{Bytes: raw}
}
