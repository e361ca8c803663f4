package catalog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"os"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A record is a row whose types are not known yet: the name, form and text of each cell.
// A cell of the form Typed is text, whatever it looks like.
type record []byte

func (r record) with(name string, form column.Form, text []byte) record {
	r = append(binary.AppendUvarint(r, uint64(len(name))), name...)
	return appendSized(append(r, byte(form)), text)
}

func (r record) withText(name, text string) record { return r.with(name, column.Typed, []byte(text)) }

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

// each visits the records of some chunks. A record is valid only during its visit.
func (s *scratch) each(chunks []chunk, visit func(record) error) error {
	var packed, data []byte
	for _, c := range chunks {
		packed = append(packed[:0], make([]byte, c.size)...)
		_, err := io.ReadFull(io.NewSectionReader(s.file, c.offset, c.size), packed)
		if err == nil {
			data, err = s2.Decode(data[:cap(data)], packed)
		}
		if err != nil {
			return s.explain(err)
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

func (s *scratch) close() {
	if s.file != nil {
		_ = s.file.Close() // only scratch
	}
}

// A recorder writes a run of records.
type recorder struct {
	scratch *scratch
	chunks  []chunk
	buffer  []byte
}

func (w *recorder) add(r []byte) error {
	const chunkBytes = 256 << 10
	w.buffer = appendSized(w.buffer, r)
	if len(w.buffer) < chunkBytes {
		return nil
	}
	_, err := w.finish()
	return err
}

// finish returns the chunks of all that was added.
func (w *recorder) finish() ([]chunk, error) {
	if len(w.buffer) == 0 {
		return w.chunks, nil
	}
	written, err := w.scratch.write(w.buffer)
	w.chunks = append(w.chunks, written)
	w.buffer = w.buffer[:0]
	return w.chunks, err
}
