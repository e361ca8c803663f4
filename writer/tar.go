package writer

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"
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

// A tarWriter writes the webdataset format.
type tarWriter struct {
	file *stagedFile
	// blank is a ustar header without name, size and checksum.
	blank    [tarBlock]byte
	blankSum int64
	header   [tarBlock]byte
	zeros    [tarRecord]byte
}

func createTar(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	file, err := a.stage(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &tarWriter{file: file}
	putOctal(w.blank[100:107], tarMode)
	putOctal(w.blank[108:115], 0) // user id
	putOctal(w.blank[116:123], 0) // group id
	putOctal(w.blank[136:147], tarTime)
	copy(w.blank[148:], "        0") // the checksum counts itself as spaces; the type is a plain file
	copy(w.blank[257:], "ustar\x0000")
	copy(w.blank[265:], tarOwner)
	copy(w.blank[297:], tarOwner)
	w.blankSum = byteSum(w.blank[:])
	return w, nil
}

func (w *tarWriter) write(s *sample) error {
	if s.outcome.Status != Success {
		return nil
	}
	return s.eachMember(func(extension string, data []byte) error {
		if err := w.writeHeader(s.key, extension, int64(len(data))); err != nil {
			return err
		}
		w.file.add(data)
		w.file.add(w.zeros[:-len(data)&(tarBlock-1)])
		return w.file.err
	})
}

func (w *tarWriter) writeHeader(key, extension string, size int64) error {
	const maxName, maxSize = 100, 1<<33 - 1
	if len(key)+1+len(extension) > maxName || size > maxSize || utf8.RuneCountInString(key) != len(key) {
		return tar.NewWriter(w.file).WriteHeader(&tar.Header{
			Name: key + "." + extension, Size: size, Mode: tarMode, ModTime: time.Unix(tarTime, 0),
			Uname: tarOwner, Gname: tarOwner, Format: tar.FormatPAX,
		})
	}
	w.header = w.blank
	name := append(append(append(w.header[:0], key...), '.'), extension...)
	putOctal(w.header[124:135], size)
	putOctal(w.header[148:154], w.blankSum+byteSum(name)+byteSum(w.header[124:135]))
	w.header[154] = 0
	w.file.add(w.header[:])
	return nil
}

func (w *tarWriter) seal() (part, error) {
	w.file.add(w.zeros[:2*tarBlock])
	w.file.add(w.zeros[:(tarRecord-w.file.sum.size%tarRecord)%tarRecord])
	return w.file.seal()
}

func putOctal(field []byte, number int64) {
	for i := len(field) - 1; i >= 0; i-- {
		field[i] = '0' + byte(number&7)
		number >>= 3
	}
}

func byteSum(data []byte) (sum int64) {
	for _, b := range data {
		sum += int64(b)
	}
	return sum
}

func openTar(s *Stored, name string) (sampleReader, error) {
	return openArchive(s, name, newTarDecoder)
}

// newTarDecoder takes neighbouring members with one key for a sample, as webdataset does.
func newTarDecoder(input *countingReader) decoder {
	var (
		reader = tar.NewReader(input)
		// The member that has been reached but not read, and where its headers begin.
		ahead   *tar.Header
		aheadAt int64
	)
	return func(s *storedSample) (int64, error) {
		*s = storedSample{picture: s.picture[:0]}
		start := int64(-1)
		for {
			if ahead == nil {
				aheadAt = (input.position + tarBlock - 1) / tarBlock * tarBlock
				var err error
				if ahead, err = reader.Next(); errors.Is(err, io.EOF) && start >= 0 {
					return start, nil
				} else if err != nil {
					return 0, err
				}
			}
			key, extension, _ := strings.Cut(ahead.Name, ".")
			if start < 0 {
				start, s.key = aheadAt, key
			} else if key != s.key {
				return start, nil
			}
			var err error
			if s.note(extension) {
				s.picture, err = input.readInto(s.picture, reader, ahead.Size)
			} else {
				_, err = io.Copy(io.Discard, reader)
			}
			if ahead = nil; err != nil {
				return 0, err
			}
		}
	}
}
