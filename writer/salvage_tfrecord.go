package writer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

func searchTFRecord(s *salvage, name string) error { return s.searchArchive(name, scanTFRecord) }

// scanTFRecord takes a record to end where the next head is found, if its own is damaged.
func scanTFRecord(s *salvage, w *window) {
	sizeAt := func(at int64) (int64, bool) {
		head := w.at(at, tfrecordHead)
		if len(head) < tfrecordHead || head[7] != 0 || !endsInCRC(head) {
			return 0, false
		}
		return tfrecordHead + int64(binary.LittleEndian.Uint64(head)) + crcBytes, true
	}
	lastKey := ""
	for at := int64(0); at < w.file.Size() && w.err == nil; {
		size, hasHead := sizeAt(at)
		for found := hasHead; !found && size < min(maxGap, w.file.Size()-at); {
			size++
			_, found = sizeAt(at + size)
		}
		record := w.at(at+tfrecordHead, size-tfrecordHead)
		example := record[:max(len(record)-crcBytes, 0)]
		sealed := len(example) > 0 && endsInCRC(record)
		mended := !sealed && hasHead && w.mendRecord(at+tfrecordHead, record, example)
		sample := parseExample(example)
		if sealed || mended {
			s.found.described[sample.key] = describeExample(example)
		} else {
			sample.picture, sample.extension = carveFeature(record, s.Layout.EncodeFormat), s.Layout.EncodeFormat
			sample.key = string(carveFeature(record, row.KeyColumn))
			if hasHead {
				sample.key = cmp.Or(s.keyAfter(lastKey, at == 0), sample.key)
			}
		}
		if len(sample.picture) > 0 {
			read := w.reader(at+tfrecordHead+int64(cap(record)-cap(sample.picture)), int64(len(sample.picture)))
			s.found.add(candidate{key: sample.key, extension: sample.extension, sealed: sealed, guessed: !sealed && !mended, read: read}, sample.picture)
		}
		s.found.broken = s.found.broken || !sealed || !hasHead
		lastKey = sample.key
		at += size
	}
}

// mendRecord undoes a flipped bit by the record's own checksum. The
// record must be what at has just returned.
func (w *window) mendRecord(offset int64, record, example []byte) bool {
	if len(example) == 0 {
		return false
	}
	want := digester{size: int64(len(example)), crc: bits.RotateLeft32(binary.LittleEndian.Uint32(record[len(example):])-crcMask, 15)}
	flips := flipsBetween(digestOf(example), want.digest())
	if len(flips) != 1 {
		return false
	}
	flips[0].undo(example, 0)
	w.flips = append(w.flips, flip{offset + flips[0].offset, flips[0].mask})
	return true
}

// keyAfter returns the key of the sample that was written after another, or first, or else "".
func (s *salvage) keyAfter(key string, first bool) string {
	last, known := s.rowOf[key]
	hasPlace := known || first
	if !s.usable || !hasPlace {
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
