package writer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
)

// A window reads a file at any offset, and ahead, since each read may be a request
// to an object store. After an error of the store it gives nothing more.
type window struct {
	file   *watchedFile
	offset int64
	data   []byte
	err    error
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
	intact := func() (bool, error) {
		if err := look(); err != nil || s.found.broken || s.usable && len(s.orphans()) > 0 {
			return false, err
		}
		for _, p := range s.found.pieces {
			want := uint32(0)
			if index, known := s.rowOf[p.key]; known {
				want = s.sums.pictureSum(index)
			}
			if right, err := s.looksRight(p, want); !right {
				return false, err
			}
		}
		return true, nil
	}
	proof, err := s.mend(file, intact, func() bool { return s.sums.pictures != "" })
	if err != nil {
		return err
	}
	err = look()
	s.found.proof = proof
	return err
}

func searchTar(s *salvage, name string) error { return s.searchArchive(name, scanTar) }

// scanTar goes on after damage at the next block that is a header.
func scanTar(s *salvage, w *window) {
	var end int64 // of the last member
	lastKey := ""
	for at := int64(0); at < w.file.Size() && w.err == nil; at += tarBlock {
		if !hasMagic(w.at(at, tarBlock)) {
			continue
		}
		input := &countingReader{reader: io.NewSectionReader(w, at, w.file.Size()-at)}
		member, err := (&tarReader{input: input}).readHeader()
		start := at + input.position
		if err != nil || member.size > w.file.Size()-start {
			continue
		}
		key, extension, _ := strings.Cut(member.name, ".")
		s.searchTarGap(w, end, at, lastKey, member.name)
		switch {
		case extension == jsonExtension:
			s.found.described[key] = bytes.Clone(w.at(start, member.size))
		case slices.Contains(pictureExtensions, extension):
			s.found.add(piece{key: key, extension: extension, read: w.reader(start, member.size)}, w.at(start, member.size))
		}
		padding := -member.size & (tarBlock - 1)
		s.found.broken = s.found.broken || !isZero(w.at(start+member.size, padding))
		end, lastKey = start+member.size+padding, key
		at = end - tarBlock
	}
	s.searchTarGap(w, end, w.file.Size(), lastKey, "")
}

func hasMagic(block []byte) bool {
	return len(block) == tarBlock && bytes.HasPrefix(block[magicAt:], []byte("ustar"))
}

func isZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// searchTarGap looks between two members for a picture whose header is lost. It is
// what follows the last block that looks like a header, as one of zeros does too.
func (s *salvage) searchTarGap(w *window, from, to int64, lastKey, nextName string) {
	from = max(from, to/tarBlock*tarBlock-maxGap)
	gap := w.at(from, to-from)
	size := len(bytes.TrimRight(gap, "\x00"))
	s.found.broken = s.found.broken || size > 0 || len(gap) > 0 && nextName != ""
	if size <= tarBlock {
		return
	}
	start := (size - 1) / tarBlock * tarBlock
	for start > tarBlock && !hasMagic(gap[start-tarBlock:start]) && !isZero(gap[start-tarBlock+prefixAt:start]) {
		start -= tarBlock
	}
	header, content := gap[start-tarBlock:start], gap[start:min(size+-size&(tarBlock-1), len(gap))]
	name, _, _ := bytes.Cut(header[:nameEnd], []byte{0})
	_, extension, _ := strings.Cut(string(name), ".")
	if !slices.Contains(pictureExtensions, extension) {
		extension = s.Layout.EncodeFormat
	}
	// A sample's members are sorted by extension.
	key, nextExtension, _ := strings.Cut(nextName, ".")
	if nextExtension < extension || key == "" {
		key = lastKey
		if bytes.Contains(gap[:start], zeroBlock[:]) { // whole samples may lie between
			key = ""
		}
	}
	// The picture may end in zeros, which look like padding.
	size -= start
	if told := int(octal(header[sizeStart:sizeEnd])); told >= size && told <= len(content) {
		size = told
	}
	add := func(key string, size int) {
		s.found.add(piece{key: key, extension: extension, guessed: true, read: w.reader(from+int64(start), int64(size))}, content[:size])
	}
	add(key, size)
	const zerosTried = 16
	for longer := size + 1; longer <= min(len(content), size+zerosTried); longer++ {
		add("", longer)
	}
}

func searchTFRecord(s *salvage, name string) error { return s.searchArchive(name, scanTFRecord) }

// scanTFRecord takes a record to end where the next head is found, if its own is damaged.
func scanTFRecord(s *salvage, w *window) {
	const tail = 4
	sizeAt := func(at int64) (int64, bool) {
		head := w.at(at, tfrecordHead)
		if len(head) < tfrecordHead || head[7] != 0 || maskedCRC(head[:8]) != binary.LittleEndian.Uint32(head[8:]) {
			return 0, false
		}
		return tfrecordHead + int64(binary.LittleEndian.Uint64(head)) + tail, true
	}
	lastKey := ""
	for at := int64(0); at < w.file.Size() && w.err == nil; {
		size, hasHead := sizeAt(at)
		for found := hasHead; !found && size < min(maxGap, w.file.Size()-at); {
			size++
			_, found = sizeAt(at + size)
		}
		record := w.at(at+tfrecordHead, size-tfrecordHead)
		example := record[:max(len(record)-tail, 0)]
		sealed := len(example) > 0 && maskedCRC(example) == binary.LittleEndian.Uint32(record[len(example):])
		sample := parseExample(example)
		if sealed {
			s.found.described[sample.key] = describeExample(example)
		} else {
			sample.picture, sample.extension = carveFeature(record, s.Layout.EncodeFormat), s.Layout.EncodeFormat
			if hasHead {
				sample.key = cmp.Or(s.keyAfter(lastKey, at == 0), sample.key)
			}
		}
		if len(sample.picture) > 0 {
			read := w.reader(at+tfrecordHead+int64(cap(record)-cap(sample.picture)), int64(len(sample.picture)))
			s.found.add(piece{key: sample.key, extension: sample.extension, sealed: sealed, guessed: !sealed, read: read}, sample.picture)
		}
		s.found.broken = s.found.broken || !sealed || !hasHead
		lastKey = sample.key
		at += size
	}
}

// keyAfter returns the key of the sample that was written after another, or first, or else "".
func (s *salvage) keyAfter(key string, first bool) string {
	last, known := s.rowOf[key]
	if !s.usable || !known && !first {
		return ""
	}
	after, next, nextKey := -1, s.Rows, ""
	if !first {
		after = s.stored.position(last)
	}
	for index, r := range s.rows {
		if at := s.stored.position(index); r.outcome.Status == Success && at > after && at < next {
			next, nextKey = at, r.key
		}
	}
	return nextKey
}

// carveFeature finds the last feature of a name in bytes that do not parse.
func carveFeature(data []byte, name string) []byte {
	marker := appendBytesField(nil, 1, name)
	at := bytes.LastIndex(data, marker)
	if at < 0 {
		return nil
	}
	return firstField(firstField(firstField(data[at+len(marker):], 2), bytesList), 1)
}

// describeExample returns the features but the picture as KEY.json would have them.
func describeExample(example []byte) []byte {
	var members []string
	for entry := range fields(firstField(example, 1), 1) {
		name, feature := string(firstField(entry, 1)), firstField(entry, 2)
		if slices.Contains(encodeFormats, name) || name == textExtension {
			continue
		}
		items := featureItems(feature)
		text := strings.Join(items, ",")
		if len(items) != 1 {
			text = "[" + text + "]"
		} else if text == `""` && name != row.KeyColumn {
			text = "null"
		}
		members = append(members, string(appendQuoted(nil, name))+":"+text)
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

func featureItems(feature []byte) (items []string) {
	for text := range fields(firstField(feature, bytesList), 1) {
		items = append(items, string(appendQuoted(nil, string(text))))
	}
	for packed := firstField(firstField(feature, floatList), 1); len(packed) >= 4; packed = packed[4:] {
		items = append(items, string(appendFloat(nil, float64(math.Float32frombits(binary.LittleEndian.Uint32(packed))))))
	}
	for packed := firstField(firstField(feature, int64List), 1); len(packed) > 0; {
		number, size := protowire.ConsumeVarint(packed)
		if size < 0 {
			break
		}
		items, packed = append(items, strconv.FormatInt(int64(number), 10)), packed[size:]
	}
	return items
}
