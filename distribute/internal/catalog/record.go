package catalog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// A record is a row whose types are not known yet: the name, form and text of each cell.
// A cell of the form Typed is text, whatever it looks like.
type record []byte

func (r record) with(name string, form column.Form, text []byte) record {
	r = append(binary.AppendUvarint(r, uint64(len(name))), name...)
	return appendSized(append(r, byte(form)), text)
}

func (r record) withText(name, text string) record { return r.with(name, column.Typed, []byte(text)) }

func (r record) withPlace(p place.Place) record {
	return r.withText(export.PlaceColumn, string(p.Append(nil)))
}

// withCell takes the cell without its form, so that its text is as the file has it.
func (r record) withCell(name string, cell column.Cell, form column.Form) record {
	text, present := cell.Text()
	if !present {
		form = column.JSON
	}
	return r.with(name, form, text)
}

// withJSON keeps the name alone of a null, and of the NaN that pandas means it by.
func (r record) withJSON(name string, value []byte) record {
	if value[0] == 'n' || value[0] == 'N' {
		value = nil
	}
	return r.with(columnName(name), column.JSON, value)
}

func (r record) cells() iter.Seq2[[]byte, column.Cell] {
	return func(yield func([]byte, column.Cell) bool) {
		for rest := []byte(r); len(rest) > 0; {
			name, afterName := cutSized(rest)
			cell := column.Cell{Form: column.Form(afterName[0])}
			cell.Raw, rest = cutSized(afterName[1:])
			if !yield(name, cell) {
				return
			}
		}
	}
}

func (r record) text(name string) []byte {
	for found, cell := range r.cells() {
		if string(found) == name {
			return cell.Raw
		}
	}
	return nil
}

func appendSized(out, data []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(data))), data...)
}

func cutSized(in []byte) (data, rest []byte) {
	size, width := binary.Uvarint(in)
	return in[width:][:size], in[width:][size:]
}

// scratch is a file of chunks of records. It has no name, so it vanishes however the process ends.
type scratch struct {
	dir string

	mu   sync.Mutex
	file *os.File
	size int64
}

type chunk struct{ offset, size int64 }

func (s *scratch) write(data []byte) (written chunk, err error) {
	data = s2.Encode(nil, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		s.file, err = os.CreateTemp(s.dir, "img2dataset-go-catalog-")
		if err != nil {
			return chunk{}, s.explain(err)
		}
		_ = os.Remove(s.file.Name()) // at worst it stays until the folder is cleaned
	}
	written = chunk{s.size, int64(len(data))}
	s.size += written.size
	_, err = s.file.Write(data)
	return written, s.explain(err)
}

func (s *scratch) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the sources' metadata in %s: %w; give --scratch_dir a folder with room", cmp.Or(s.dir, os.TempDir()), err)
}

// records is a sequence of them in the scratch file.
type records struct {
	scratch *scratch
	chunks  []chunk
	buffer  []byte
}

func (c *Catalog) newRecords() *records { return &records{scratch: &c.scratch} }

func (rs *records) add(r []byte) error {
	const chunkBytes = 256 << 10
	rs.buffer = appendSized(rs.buffer, r)
	if len(rs.buffer) < chunkBytes {
		return nil
	}
	return rs.flush()
}

func (rs *records) flush() error {
	if len(rs.buffer) == 0 {
		return nil
	}
	written, err := rs.scratch.write(rs.buffer)
	rs.chunks = append(rs.chunks, written)
	rs.buffer = rs.buffer[:0]
	return err
}

// each visits all that were added. A record is valid only during its visit.
func (rs *records) each(visit func(record) error) error {
	if err := rs.flush(); err != nil {
		return err
	}
	rs.buffer = nil // there may be thousands of sources
	var packed, data []byte
	for _, c := range rs.chunks {
		packed = slices.Grow(packed[:0], int(c.size))[:c.size]
		_, err := rs.scratch.file.ReadAt(packed, c.offset)
		if err == nil {
			data, err = s2.Decode(data[:cap(data)], packed)
		}
		if err != nil {
			return rs.scratch.explain(err)
		}
		for rest := data; len(rest) > 0; {
			var r record
			r, rest = cutSized(rest)
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// sidecars are the cells that the small files of a sample give, in a folder or a tar.
type sidecars struct {
	// The fields of JSON come last, so that it is they that move aside if a name is taken.
	plain, fields record
}

// read takes a file by its extension, which may have several parts, as in en.txt.
func (s *sidecars) read(extension string, content io.Reader, size int64) error {
	if size < 0 || size > table.MaxLine {
		return fmt.Errorf("it is no file of up to %d MiB, the limit for a caption or metadata; shorten it, or move it away", table.MaxLine>>20)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(content, text); err != nil {
		return err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	text = bytes.TrimSpace(text)
	switch kind := lastExtension("." + extension); {
	case kind == "json" && jsonscan.Check(text) == nil:
		s.addJSON(extension, text)
	case kind == "cls":
		s.plain = s.plain.with(columnName(extension), column.Text, text)
	case extension == textColumn:
		s.plain = s.plain.with(row.CaptionColumn, column.Typed, text).with(textColumn, column.Typed, text)
	default: // JSON that is malformed too, so that nothing is lost
		s.plain = s.plain.with(columnName(extension), column.Typed, text)
	}
	return err
}

func (s *sidecars) addJSON(extension string, value []byte) {
	if value[0] != '{' {
		s.fields = s.fields.withJSON(extension, value)
		return
	}
	for name, member := range jsonscan.Items(value) {
		s.fields = s.fields.withJSON(string(name), member)
	}
}
