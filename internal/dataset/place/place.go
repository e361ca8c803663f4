// Package place says where a picture lies in a source of an export that is no
// dataset, and reads it from there.
package place

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A Kind is how a file holds pictures.
type Kind string

// The kinds, as a plan names them.
const (
	Picture   Kind = "picture" // the file is one
	Tar       Kind = "tar"     // each is a range of its bytes
	PackedTar Kind = "packed"  // so it can be read only from its start
	Table     Kind = "table"
)

// A Root is the folder that a source's files lie below. It is given by the
// source's own location, so a plan stays right when that is moved.
type Root struct {
	Source int // in Config.URLList
	Up     int // how many names are cut off the end of that
}

// Location returns the folder's.
func (r Root) Location(sources []string) string {
	location := sources[r.Source]
	for range r.Up {
		location = location[:max(strings.LastIndex(location, "/"), 1)]
	}
	return location
}

// A File is one state of a source's file.
type File struct {
	Root
	Name  string // within the root
	Kind  Kind
	State uint64 // 0 for a Picture, which is taken as it is then
}

// A Place is that of one picture.
type Place struct {
	File
	// At is an offset in a tar, once that is unpacked, or the number of a table's row.
	At   int64
	Size int64 // in a tar
}

// Append writes a place in ASCII, as a file's name may be any bytes.
func (p Place) Append(text []byte) []byte {
	text = fmt.Appendf(text, "%d %d %s %d %d %d ", p.Source, p.Up, p.Kind, p.State, p.At, p.Size)
	return strconv.AppendQuoteToASCII(text, p.Name)
}

// Parse undoes Append.
func Parse(text string) (p Place, err error) {
	if _, err := fmt.Sscanf(text, "%d %d %s %d %d %d %q", &p.Source, &p.Up, &p.Kind, &p.State, &p.At, &p.Size, &p.Name); err != nil {
		return p, fmt.Errorf("%q is not the place of a picture", text)
	}
	return p, nil
}

// StateOf identifies a file by its size and its two ends.
func StateOf(file storage.File) (uint64, error) {
	if file.Size() < 0 {
		return 0, errors.New("it can be read only once; save it to a file")
	}
	end := make([]byte, min(64<<10, file.Size()))
	hash := xxh3.NewSeed(uint64(file.Size()))
	for _, offset := range []int64{0, file.Size() - int64(len(end))} {
		if _, err := io.ReadFull(io.NewSectionReader(file, offset, file.Size()), end); err != nil {
			return 0, err
		}
		_, _ = hash.Write(end) // it cannot fail
	}
	return hash.Sum64(), nil
}

// TableOptions are those for the pictures of a table. Every reading must start from
// them, so that rows are counted alike.
func TableOptions(c config.Config) table.Options {
	return table.Options{
		Format: c.InputFormat, Encoding: c.InputEncoding, Delimiter: c.Delimiter, Quoting: c.Quoting,
		Decimal: c.Decimal, ColumnNames: c.ColumnNames, Memory: c.MaxMemory, NoURLs: true, Whole: true, Pictures: true,
		Columns: []table.Column{{Name: c.ImageCol, Flag: "--image_col"}},
	}
}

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
