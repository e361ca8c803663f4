// Package exif reads EXIF data and formats it as Python's exifread does, because
// datasets made by img2dataset have those keys and values.
package exif

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on what one picture may add to its row. A camera writes about a hundred
// fields in two or three directories.
const (
	maxDirectories = 8
	maxFields      = 1024
	maxTextBytes   = 256 << 10
)

// Tags that say how a picture is stored.
const (
	Height       = 0x0101
	Compression  = 0x0103
	Photometric  = 0x0106
	StripOffsets = 0x0111
	Orientation  = 0x0112
	RowsPerStrip = 0x0116
	StripSizes   = 0x0117
	TileWidth    = 0x0142
	TileLength   = 0x0143
	TileOffsets  = 0x0144
	TileSizes    = 0x0145
	ExtraSamples = 0x0152
	Profile      = 0x8773
)

const (
	tagXResolution = 0x011a
	tagXMP         = 0x02bc
	tagEXIF        = 0x8769
	tagGPS         = 0x8825
	tagMakerNote   = 0x927c
	tagUserComment = 0x9286
	tagInterop     = 0xa005
)

// file is a TIFF structure.
type file struct {
	data  []byte
	order binary.ByteOrder
}

func parse(data []byte) (f file, ok bool) {
	f.data = bytes.TrimPrefix(data, []byte("Exif\x00\x00")) // which some put in WebP and PNG too
	switch {
	case len(f.data) < 8:
	case string(f.data[:2]) == "II":
		f.order = binary.LittleEndian
	case string(f.data[:2]) == "MM":
		f.order = binary.BigEndian
	}
	return f, f.order != nil
}

// number returns the unsigned number of 2 or 4 bytes at an offset, or 0 outside
// the data.
func (f file) number(at int64, size int64) int64 {
	switch {
	case at < 0 || at+size > int64(len(f.data)):
		return 0
	case size == 2:
		return int64(f.order.Uint16(f.data[at:]))
	}
	return int64(f.order.Uint32(f.data[at:]))
}

// fields yields those of a directory's fields that lie within the data.
func (f file) fields(directory int64) iter.Seq[field] {
	return func(yield func(field) bool) {
		for i := range min(f.number(directory, 2), maxFields) {
			v, ok := f.field(directory, i)
			if ok && !yield(v) {
				return
			}
		}
	}
}

// field is not ok, and has no data, if its kind is unknown or it lies outside the data.
func (f file) field(directory, i int64) (v field, ok bool) {
	entry := directory + 2 + 12*i
	v = field{tag: uint16(f.number(entry, 2)), kind: kind(f.number(entry+2, 2)), order: f.order, entry: entry, at: entry + 8}
	size := f.number(entry+4, 4) * int64(v.kind.size())
	if size > 4 {
		v.at = f.number(v.at, 4)
	}
	if v.kind.size() == 0 || v.at+size > int64(len(f.data)) {
		return v, false
	}
	v.data = f.data[v.at:][:size]
	return v, true
}

// find returns a field of the first directory that has a value.
func find(data []byte, tag uint16) (field, bool) {
	if f, ok := parse(data); ok {
		for v := range f.fields(f.number(4, 4)) {
			if v.tag == tag && v.count() > 0 {
				return v, true
			}
		}
	}
	return field{}, false
}

// Number returns the value of a tag in the first directory, or 0.
func Number(data []byte, tag uint16) int {
	if v, ok := find(data, tag); ok {
		return int(v.integer(0))
	}
	return 0
}

// Bytes returns the part of data that holds the values of a tag in the first directory, or nil.
func Bytes(data []byte, tag uint16) []byte {
	v, _ := find(data, tag)
	return v.data
}

// A Place holds the offsets of a field's entry and of its Count values. Size is that of
// each, or 0 unless they are shorts or longs.
type Place struct{ Entry, Values, Count, Size int }

// Locate returns the place of a tag in the first directory, or the zero Place.
func Locate(data []byte, tag uint16) Place {
	v, _ := find(data, tag)
	if !v.isInteger() {
		return Place{Entry: int(v.entry)}
	}
	return Place{int(v.entry), int(v.at), v.count(), v.kind.size()}
}

// JSON returns the fields as an object of strings. It leaves out what is broken,
// and maker notes, user comments, XMP and thumbnails.
func JSON(data []byte) string {
	f, ok := parse(data)
	if !ok {
		return "{}"
	}
	d := dump{file: f, out: append(make([]byte, 0, 2048), '{'), seen: make(map[fieldID]bool, 64)}
	var chain []int64
	for at := f.number(4, 4); at != 0 && len(chain) < maxDirectories && !slices.Contains(chain, at); {
		name := "IFD " + strconv.Itoa(len(chain))
		if len(chain) < 2 {
			name = [...]string{"Image", "Thumbnail"}[len(chain)]
		}
		d.directory(at, name, tagName)
		chain, at = append(chain, at), f.number(at+2+12*f.number(at, 2), 4)
	}
	if d.exifAt != 0 {
		d.directory(d.exifAt, "EXIF", tagName)
	}
	return string(append(d.out, '}'))
}

type fieldID struct {
	directory string
	tag       uint16
}

type dump struct {
	file
	out    []byte
	seen   map[fieldID]bool
	exifAt int64
}

func (d *dump) directory(at int64, name string, names func(uint16) string) {
	for v := range d.fields(at) {
		id := fieldID{name, keyOf(v.tag)}
		if v.tag == tagXMP || v.tag == tagMakerNote || v.tag == tagUserComment || d.seen[id] {
			continue
		}
		if len(d.seen) >= maxFields || len(d.out) > maxTextBytes {
			return
		}
		d.seen[id] = true // before any descent, which so cannot loop
		switch {
		case v.count() == 0:
		case v.tag == tagGPS:
			d.directory(v.integer(0), "GPS", gpsTagName)
		case v.tag == tagInterop:
			d.directory(v.integer(0), "Interoperability", interopTagName)
		case v.tag == tagEXIF && name == "Image":
			d.exifAt = v.integer(0)
		}
		key := names(v.tag)
		if key == "" {
			key = fmt.Sprintf("Tag 0x%04X", v.tag)
		}
		if len(d.out) > 1 {
			d.out = append(d.out, ", "...)
		}
		d.out = append(append(append(append(append(d.out, '"'), name...), ' '), key...), `": `...)
		d.out = appendString(d.out, strings.TrimSpace(v.text()))
	}
}

// appendString appends valid UTF-8 as a JSON string.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
