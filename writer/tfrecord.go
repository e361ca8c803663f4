package writer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

func init() {
	read := decoding(newTFRecordDecoder)
	search := func(s *salvage, name string) error { return s.searchArchive(name, scanTFRecord) }
	formats["tfrecord"] = format{create: createTFRecord, open: read.open, search: search, identify: read.identify}
}

// The field of a tf.train.Feature that holds its list.
const (
	bytesList protowire.Number = 1
	floatList protowire.Number = 2
	int64List protowire.Number = 3
)

// A tfrecordWriter writes each sample as a tf.train.Example.
type tfrecordWriter struct {
	file *stagedFile
	// picture names the picture's feature. Readers ask for features by name, so
	// it is the encode format whatever the true extension.
	picture              string
	features, list, head []byte
}

func createTFRecord(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	file, err := a.stage(ctx, name)
	return &tfrecordWriter{file: file, picture: a.shard.Layout.EncodeFormat}, err
}

func (w *tfrecordWriter) write(s *sample) error {
	if s.outcome.Status != Success {
		return nil
	}
	w.features = w.features[:0]
	w.addFeature(w.picture, bytesList, appendBytesField(w.list[:0], 1, s.outcome.Image))
	caption, hasCaption := s.caption()
	if hasCaption {
		w.addText(textExtension, caption)
	}
	for i, c := range s.cells {
		field := s.table.schema.Field(i)
		clashesWithCaption := hasCaption && field.Name == textExtension
		switch {
		case field.Name == w.picture || clashesWithCaption:
			// Such a column is kept in the Parquet file only.
		case c.number != 0:
			w.addFeature(field.Name, int64List, protowire.AppendVarint(w.list[:0], uint64(c.number)))
		case c.value.null():
			w.addText(field.Name, c.text)
		default:
			kind := listKind(field.Type)
			w.addFeature(field.Name, kind, appendFlat(w.list[:0], c.value, kind))
		}
	}

	// A record is a length, its checksum, the Example and its checksum.
	size := protowire.SizeTag(1) + protowire.SizeBytes(len(w.features))
	head := binary.LittleEndian.AppendUint64(w.head[:0], uint64(size))
	head = binary.LittleEndian.AppendUint32(head, maskedCRC(head))
	w.head = appendFieldStart(head, 1, len(w.features))
	w.features = binary.LittleEndian.AppendUint32(w.features, maskedCRC(w.head[tfrecordHead:], w.features))
	w.file.add(w.head)
	w.file.add(w.features)
	return w.file.err
}

const (
	crcBytes     = 4
	tfrecordHead = 8 + crcBytes
)

func (w *tfrecordWriter) seal() (part, error) { return w.file.seal() }

func (w *tfrecordWriter) addText(name, text string) {
	w.addFeature(name, bytesList, appendBytesField(w.list[:0], 1, text))
}

// addFeature adds an entry to the map of features. A list of numbers is packed.
func (w *tfrecordWriter) addFeature(name string, kind protowire.Number, list []byte) {
	w.list = list
	fieldSize := func(content int) int { return 1 + protowire.SizeBytes(content) }
	packed := kind != bytesList && len(list) > 0
	listSize := len(list)
	if packed {
		listSize = fieldSize(listSize)
	}
	out := appendFieldStart(w.features, 1, fieldSize(len(name))+fieldSize(fieldSize(listSize)))
	out = appendBytesField(out, 1, name)
	out = appendFieldStart(out, 2, fieldSize(listSize))
	out = appendFieldStart(out, kind, listSize)
	if packed {
		out = appendFieldStart(out, 1, len(list))
	}
	w.features = append(out, list...)
}

func appendFieldStart(out []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, field, protowire.BytesType), uint64(size))
}

func appendBytesField[T string | []byte](out []byte, field protowire.Number, content T) []byte {
	return append(appendFieldStart(out, field, len(content)), content...)
}

// listKind returns the list that holds a storable type.
func listKind(kind arrow.DataType) protowire.Number {
	switch id := kind.ID(); {
	case id == arrow.LIST:
		return listKind(kind.(*arrow.ListType).Elem())
	case id == arrow.BOOL || arrow.IsInteger(id):
		return int64List
	case id == arrow.FLOAT16 || id == arrow.FLOAT32 || id == arrow.FLOAT64:
		return floatList
	default:
		return bytesList
	}
}

// appendFlat appends a value to a feature's list, which cannot nest. A null
// inside a list is 0, NaN or empty.
func appendFlat(out []byte, v value, kind protowire.Number) []byte {
	if values, start, end, ok := v.elements(); ok && v.array.DataType().ID() != arrow.MAP {
		for i := start; i < end; i++ {
			out = appendFlat(out, valueAt(values, i), kind)
		}
		return out
	}
	switch kind {
	case int64List:
		number, _ := v.signed()
		if a, ok := v.array.(*array.Uint64); ok {
			number = int64(a.Value(v.index))
		} else if a, ok := v.array.(*array.Boolean); ok && a.Value(v.index) {
			number = 1
		}
		return protowire.AppendVarint(out, uint64(number))
	case floatList:
		const quietNaN = 0x7fc00000 // processors differ in which NaN a conversion gives
		if number, ok := v.float(); ok && !math.IsNaN(number) {
			return protowire.AppendFixed32(out, math.Float32bits(float32(number)))
		}
		return protowire.AppendFixed32(out, quietNaN)
	default:
		if data, ok := v.binary(); ok {
			return appendBytesField(out, 1, data)
		}
		return appendBytesField(out, 1, v.text())
	}
}

const crcMask = 0xa282ead8

func maskedCRC(pieces ...[]byte) uint32 {
	var sum uint32
	for _, piece := range pieces {
		sum = crc32.Update(sum, castagnoli(), piece)
	}
	return bits.RotateLeft32(sum, -15) + crcMask
}

// endsInCRC checks the head or the rest of a record.
func endsInCRC(data []byte) bool {
	end := len(data) - crcBytes
	return maskedCRC(data[:end]) == binary.LittleEndian.Uint32(data[end:])
}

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
		if !endsInCRC(head[:]) {
			return 0, errRecordChecksum
		}
		size := min(binary.LittleEndian.Uint64(head[:]), uint64(input.size))
		record, err = input.readInto(record, input, int64(size)+crcBytes)
		if err != nil {
			return 0, err
		}
		if !endsInCRC(record) {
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
