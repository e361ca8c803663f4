package writer

import (
	"io"
	"slices"
)

// A window reads a file at any offset, and ahead, since each read may be a request
// to an object store. After an error of the store it gives nothing more.
type window struct {
	file   *watchedFile
	offset int64
	data   []byte
	err    error
	flips  []flip // to undo
}

// at returns bytes that are valid until the next call, and fewer at the end of the file.
func (w *window) at(offset, size int64) []byte {
	const ahead = 1 << 20
	size = min(size, w.file.Size()-offset)
	if size <= 0 || w.err != nil {
		return nil
	}
	if offset < w.offset || offset+size > w.offset+int64(len(w.data)) {
		length := int(min(max(size, ahead), w.file.Size()-offset))
		w.offset, w.data = offset, slices.Grow(w.data[:0], length)[:length]
		if n, err := w.file.ReadAt(w.data, offset); n < length {
			w.err = w.file.explain(err)
			return nil
		}
		for _, f := range w.flips {
			f.undo(w.data, offset)
		}
	}
	return w.data[offset-w.offset:][:size]
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, w.at(offset, int64(len(p))))
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (w *window) reader(offset, size int64) func() ([]byte, error) {
	return func() ([]byte, error) {
		data := w.at(offset, size)
		return data, w.err
	}
}

// maxGap is the most that is taken for one picture whose header is lost.
const maxGap = 64 << 20

func (s *salvage) searchArchive(name string, scan func(*salvage, *window)) error {
	file, err := s.open(name)
	if err != nil {
		return err
	}
	look := func() error {
		s.found = newFindings()
		w := &window{file: file}
		scan(s, w)
		return w.err
	}
	intact := func() bool {
		s.fail(look())
		if s.err != nil || s.found.broken {
			return false
		}
		if s.usable && len(s.orphans()) > 0 {
			return false
		}
		for _, p := range s.found.candidates {
			want := uint32(0)
			if index, known := s.rowOf[p.key]; known {
				want = s.sums.pictureSum(index)
			}
			if !s.looksRight(p, want) {
				return false
			}
		}
		return true
	}
	proof, err := s.mend(file, intact, func() bool { return s.sums.pictures != "" })
	if err != nil {
		return err
	}
	err = look()
	s.found.proof = proof
	return err
}
