package writer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

const (
	tarBlock = 512
	// tarRecord is what tar and Python pad an archive to.
	tarRecord = 20 * tarBlock
	// Members look as webdataset writes them, but for a fixed time: the start of
	// 2000, since GNU tar warns about 1970.
	tarMode  = 0o444
	tarOwner = "bigdata"
	tarTime  = 946684800
)

func init() {
	read := decoding(newTarDecoder)
	formats["webdataset"] = format{create: createTar, open: read.open, search: searchTar, identify: read.identify}
}

// A tarWriter writes the webdataset format.
type tarWriter struct {
	file   *stagedFile
	header []byte
	zeros  [tarRecord]byte
}

func createTar(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	file, err := a.stage(ctx, name)
	return a.byMembers(&tarWriter{file: file}), err
}

func (w *tarWriter) put(name string, data []byte) (err error) {
	w.header, err = appendTarHeader(w.header[:0], name, int64(len(data)))
	if err != nil {
		return err
	}
	w.file.add(w.header)
	w.file.add(data)
	w.file.add(w.zeros[:-len(data)&(tarBlock-1)])
	return w.file.err
}

func (w *tarWriter) own(string) {}

func (w *tarWriter) seal() (part, error) {
	w.file.add(w.zeros[:2*tarBlock])
	w.file.add(w.zeros[:(tarRecord-w.file.sum.size%tarRecord)%tarRecord])
	return w.file.seal()
}

// newTarDecoder takes neighbouring members with one key for a sample, as webdataset does.
// Of a grouped one it gives each picture under its stem, and then the rest under the key.
func newTarDecoder(input *countingReader) decoder {
	var (
		reader = &tarReader{input: input}
		// The member that has been reached but not read, and where its headers begin.
		ahead   tarMember
		reached bool
		aheadAt int64
	)
	return func(s *storedSample) (int64, error) {
		*s = storedSample{picture: s.picture[:0]}
		start := int64(-1)
		for {
			if !reached {
				aheadAt = arith.RoundUp(input.position, tarBlock)
				var err error
				ahead, err = reader.next()
				if errors.Is(err, io.EOF) && start >= 0 {
					return start, nil
				} else if err != nil {
					return 0, err
				}
				reached = true
			}
			key, extension := cutMember(ahead.name)
			if start < 0 {
				start, s.key = aheadAt, key
			} else if key != s.key {
				return start, nil
			}
			var err error
			if s.note(extension) {
				s.place.Offset = input.position
				s.picture, err = input.readInto(s.picture, reader.content, ahead.size)
			} else {
				_, err = io.Copy(io.Discard, reader.content)
			}
			reached = false
			if err != nil {
				return 0, err
			}
		}
	}
}

func searchTar(s *salvage, name string) error {
	err := s.searchArchive(name, scanTar)
	if errors.Is(err, fs.ErrNotExist) && s.isInferred() {
		return cmp.Or(s.checkInferredFormat(), err)
	}
	return err
}

// checkInferredFormat refuses to take pictures that lie elsewhere for a tar that was moved away.
func (s *salvage) checkInferredFormat() error {
	if s.stored != nil {
		if columns := s.stored.file.schema.Fields(); columns[len(columns)-1].Type.ID() == arrow.BINARY {
			return s.refuse(s.file.name, "its last column has no picture's name")
		}
	}
	if _, err := s.dataset.store.Stat(s.ctx, imagesFolder); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, s.refuseFolders())
	}
	return nil
}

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
		key, extension := cutMember(member.name)
		s.searchTarGap(w, end, at, lastKey, member.name)
		switch {
		case extension == jsonExtension:
			s.takeJSON(key, bytes.Clone(w.at(start, member.size)))
		case slices.Contains(pictureExtensions, extension):
			s.found.add(candidate{key: key, extension: extension, read: w.reader(start, member.size)}, w.at(start, member.size))
		}
		padding := -member.size & (tarBlock - 1)
		s.found.broken = s.found.broken || !isZero(w.at(start+member.size, padding))
		end, lastKey = start+member.size+padding, keyOfStem(key)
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
	splitsMembers := len(gap) > 0 && nextName != ""
	s.found.broken = s.found.broken || size > 0 || splitsMembers
	if size <= tarBlock {
		return
	}
	start := (size - 1) / tarBlock * tarBlock
	for start > tarBlock && !hasMagic(gap[start-tarBlock:start]) && !isZero(gap[start-tarBlock+prefixAt:start]) {
		start -= tarBlock
	}
	header, content := gap[start-tarBlock:start], gap[start:min(size+-size&(tarBlock-1), len(gap))]
	name, _, _ := bytes.Cut(header[:nameEnd], []byte{0})
	_, extension := cutMember(string(name))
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
		s.found.add(candidate{key: key, extension: extension, guessed: true, read: w.reader(from+int64(start), int64(size))}, content[:size])
	}
	add(key, size)
	const zerosTried = 16
	for longer := size + 1; longer <= min(len(content), size+zerosTried); longer++ {
		add("", longer)
	}
}
