package writer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
)

// A decoder reads the next sample of a tar or tfrecord into s, or returns io.EOF.
// It says at which offset of its input the sample began.
type decoder func(s *storedSample) (offset int64, err error)

// A countingReader is a decoder's input.
type countingReader struct {
	reader         io.Reader
	position, size int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	c.position += int64(n)
	return n, err
}

// readInto reads size bytes, having checked that the file is long enough for them.
func (c *countingReader) readInto(buffer []byte, from io.Reader, size int64) ([]byte, error) {
	if size < 0 || size > c.size-c.position {
		return nil, errCutShort
	}
	if int64(cap(buffer)) < size {
		buffer = make([]byte, size)
	}
	_, err := io.ReadFull(from, buffer[:size])
	return buffer[:size], err
}

var errCutShort = errors.New("it is cut short")

// An archive is a sampleReader for a file with one sample after another.
type archive struct {
	*watchedFile
	shard      *Stored
	newDecoder decoding
	// passed has the offsets of samples by key, but only where they are not in
	// row order, as in img2dataset's shards.
	passed map[string]int64

	input   *countingReader
	next    decoder
	sum     digester
	samples int
	lastRow int
	sample  storedSample
}

// A decoding starts a decoder, which is all that it takes to read a format of archives.
type decoding func(*countingReader) decoder

// identify gives only the key of the first sample, which is "" in an empty archive.
func (newDecoder decoding) identify(ctx context.Context, d *Dataset, name string) ([]member, error) {
	file, err := d.openWatched(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	var sample storedSample
	_, err = newDecoder(&countingReader{reader: file, size: file.Size()})(&sample)
	if sample.key != "" || errors.Is(err, io.EOF) {
		return []member{{key: keyOfStem(sample.key)}}, nil
	}
	err = file.explain(err)
	if errors.Is(err, ErrDamaged) {
		return nil, nil
	}
	return nil, err
}

func (newDecoder decoding) open(s *Stored, name string) (sampleReader, error) {
	file, err := s.dataset.openWatched(s.ctx, name)
	if err != nil {
		return nil, err
	}
	a := &archive{watchedFile: file, shard: s, newDecoder: newDecoder}
	if s.order != nil {
		a.passed = map[string]int64{}
	}
	a.rewind()
	return a, nil
}

func (a *archive) rewind() {
	a.sum, a.samples, a.lastRow = digester{}, 0, -1
	// Each read may be a request to an object store.
	const bufferSize = 1 << 20
	whole := io.TeeReader(io.NewSectionReader(a, 0, a.Size()), &a.sum)
	a.input = &countingReader{reader: bufio.NewReaderSize(whole, bufferSize), size: a.Size()}
	a.next = a.newDecoder(a.input)
}

func (a *archive) find(row int, key string) (*storedSample, error) {
	if offset, ok := a.passed[key]; ok {
		const bufferSize = 64 << 10 // a typical sample
		rest := io.NewSectionReader(a, offset, a.Size()-offset)
		_, err := a.newDecoder(&countingReader{reader: bufio.NewReaderSize(rest, bufferSize), size: rest.Size()})(&a.sample)
		a.sample.place = Place{File: a.name, Offset: offset + a.sample.place.Offset}
		return &a.sample, a.explain(err)
	}
	if a.passed == nil && row <= a.lastRow {
		a.rewind()
	}
	a.lastRow = row
	for {
		if err := a.advance(); err != nil {
			return nil, err
		}
		if a.sample.key == key {
			return &a.sample, nil
		}
	}
}

func (a *archive) advance() error {
	offset, err := a.next(&a.sample)
	if errors.Is(err, io.EOF) {
		return errNoSample
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	if err != nil {
		return a.explain(err)
	}
	if a.sample.extension != "" || !a.shard.Layout.GroupRows {
		a.samples++
	}
	a.sample.place.File = a.name
	if a.passed != nil {
		a.passed[a.sample.key] = offset
	}
	return nil
}

func (a *archive) audit(successes int) error {
	err := a.advance()
	for err == nil {
		err = a.advance()
	}
	if !errors.Is(err, errNoSample) {
		return err
	}
	if _, err := io.Copy(io.Discard, a.input); err != nil {
		return a.explain(err)
	}
	return a.shard.checkTotals(a.sum.digest(), a.samples, successes)
}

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
