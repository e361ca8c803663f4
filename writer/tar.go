package writer

import (
	"context"
	"errors"
	"io"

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
