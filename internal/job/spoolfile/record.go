package spoolfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// FrameSize is the length and the CRC-32C that stand before each record.
const FrameSize = 8

// The tags of a column's value.
const (
	tagString = iota + 1
	tagInt64
	tagFloat64
	tagFloats
)

var errDamaged = errors.New("a record is damaged")

// A Record is one finished row.
type Record struct {
	RowID
	row.Outcome
}

// URLSum is the checksum that ties a record to its URL.
func URLSum(url string) uint32 { return checksum([]byte(url)) }

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) // the table is made once
}

// The order of these fields is the file format.
func (r *Record) numbers() [6]*int {
	return [...]*int{&r.Index, &r.Width, &r.Height, &r.OriginalWidth, &r.OriginalHeight, &r.HTTPStatus}
}

func (r *Record) texts() [6]*string {
	return [...]*string{&r.Error, &r.Extension, &r.EXIF, &r.Hash, &r.FinalURL, &r.ContentType}
}

// Encode writes the framed record over buf, in the current version.
func (r *Record) Encode(buf []byte) ([]byte, error) {
	buf = binary.LittleEndian.AppendUint64(buf[:0], 0)
	for _, n := range [...]uint64{uint64(r.Status), uint64(r.URL), uint64(r.Size)} {
		buf = binary.AppendUvarint(buf, n)
	}
	for _, n := range r.numbers() {
		buf = binary.AppendUvarint(buf, uint64(*n))
	}
	for _, text := range r.texts() {
		buf = appendText(buf, *text)
	}
	buf = binary.AppendUvarint(buf, uint64(len(r.Columns)))
	for name, value := range r.Columns {
		buf = appendText(buf, name)
		switch value := value.(type) {
		case string:
			buf = appendText(append(buf, tagString), value)
		case int64:
			buf = binary.AppendUvarint(append(buf, tagInt64), uint64(value))
		case float64:
			buf = binary.AppendUvarint(append(buf, tagFloat64), math.Float64bits(value))
		case []float64:
			buf = binary.AppendUvarint(append(buf, tagFloats), uint64(len(value)))
			for _, item := range value {
				buf = binary.AppendUvarint(buf, math.Float64bits(item))
			}
		default:
			return buf, fmt.Errorf("the column %q cannot hold a %T", name, value)
		}
	}
	buf = append(buf, r.Image...)
	if len(buf) > math.MaxUint32 {
		return buf, errors.New("it is over the limit of 4 GiB; lower --max_bytes")
	}
	binary.LittleEndian.PutUint32(buf, uint32(len(buf)-FrameSize))
	binary.LittleEndian.PutUint32(buf[4:], checksum(buf[FrameSize:]))
	return buf, nil
}

func appendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

// Decode reads a framed record. Its Image points into data.
func Decode(data []byte, version int) (Record, error) {
	if len(data) <= FrameSize || binary.LittleEndian.Uint32(data[4:]) != checksum(data[FrameSize:]) {
		return Record{}, errDamaged
	}
	in := fields{rest: data[FrameSize:]}
	var r Record
	in.numbers(&r)
	for _, text := range r.texts() {
		*text = in.text()
	}
	if version > 1 {
		in.columns(&r.Outcome)
	}
	if in.damaged || !row.Valid(r.Status) {
		return Record{}, errDamaged
	}
	if r.Status == row.Success {
		r.Image = in.rest
	}
	return r, nil
}

// fields reads the fields of a record in turn.
type fields struct {
	rest    []byte
	damaged bool
}

func (f *fields) number() uint64 {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.damaged = true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

// numbers reads those that start a record.
func (f *fields) numbers(r *Record) {
	r.Status = row.Status(f.number())
	r.URL = uint32(f.number())
	r.Size = int64(f.number())
	for _, n := range r.numbers() {
		*n = int(f.number())
	}
}

func (f *fields) text() string {
	size := f.number()
	if size > uint64(len(f.rest)) {
		f.damaged = true
		return ""
	}
	text := string(f.rest[:size])
	f.rest = f.rest[size:]
	return text
}

func (f *fields) floats() (items []float64) {
	for left := f.number(); left > 0 && !f.damaged; left-- {
		items = append(items, math.Float64frombits(f.number()))
	}
	return items
}

func (f *fields) columns(o *row.Outcome) {
	for left := f.number(); left > 0 && !f.damaged; left-- {
		name := f.text()
		tag := f.number()
		switch tag {
		case tagString:
			o.Set(name, f.text())
		case tagInt64:
			o.Set(name, int64(f.number()))
		case tagFloat64:
			o.Set(name, math.Float64frombits(f.number()))
		case tagFloats:
			o.Set(name, f.floats())
		default:
			f.damaged = true
		}
	}
}
