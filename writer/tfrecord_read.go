package writer

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

var errRecordChecksum = errors.New("a record's checksum is wrong")

func newTFRecordDecoder(input *countingReader) decoder {
	var record []byte
	return func(s *storedSample) (int64, error) {
		start := input.position
		var head [tfrecordHead]byte
		_, err := io.ReadFull(input, head[:])
		if err != nil {
			return 0, err
		}
		if maskedCRC(head[:8]) != binary.LittleEndian.Uint32(head[8:]) {
			return 0, errRecordChecksum
		}
		size := min(binary.LittleEndian.Uint64(head[:]), uint64(input.size))
		record, err = input.readInto(record, input, int64(size)+4)
		if err != nil {
			return 0, err
		}
		if maskedCRC(record[:size]) != binary.LittleEndian.Uint32(record[size:]) {
			return 0, errRecordChecksum
		}
		*s = parseExample(record[:size])
		s.place.Offset = start + tfrecordHead + int64(cap(record)-cap(s.picture)) // the picture is a slice of the record
		return start, nil
	}
}

// parseExample takes what it can find. A sample with parts missing is reported later.
func parseExample(example []byte) (s storedSample) {
	for entry := range fields(firstField(example, 1), 1) {
		content := firstField(firstField(firstField(entry, 2), bytesList), 1)
		switch name := string(firstField(entry, 1)); {
		case name == row.KeyColumn:
			s.key, s.hasMetadata = string(content), true
		case name == textExtension:
			s.hasCaption = true
		case slices.Contains(encodeFormats, name) && s.note(name):
			s.picture = content
		}
	}
	return s
}

// fields yields the contents of a message's length-delimited fields of one number.
func fields(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			number, kind, size := protowire.ConsumeField(message)
			if size < 0 {
				return
			}
			if number == wanted && kind == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(message)
				if content, _ := protowire.ConsumeBytes(message[tagSize:]); !yield(content) {
					return
				}
			}
			message = message[size:]
		}
	}
}

func firstField(message []byte, wanted protowire.Number) []byte {
	for content := range fields(message, wanted) {
		return content
	}
	return nil
}
