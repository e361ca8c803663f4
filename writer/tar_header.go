package writer

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// archive/tar takes as long over a header as over a picture. So the plain ustar
// header, which nearly every member has, is written and read here, and any other by it.

// The fields of a ustar header that differ between members, or that mark it as plain.
const (
	nameEnd                    = 100
	sizeStart, sizeEnd         = 124, 135
	checksumStart, checksumEnd = 148, 154
	typeAt                     = 156
	magicAt, magic             = 257, "ustar\x0000"
	deviceStart, deviceEnd     = 329, 345
	prefixAt                   = 345
)

// appendTarHeader appends the header of a member.
func appendTarHeader(out []byte, name string, size int64) ([]byte, error) {
	const largestPlain = 1<<33 - 1
	isWide := func(r rune) bool { return r >= utf8.RuneSelf || r == 0 }
	if len(name) > nameEnd || size > largestPlain || strings.ContainsFunc(name, isWide) {
		return appendLibraryHeader(out, name, size, tar.FormatGNU) // DALI skips PAX headers, and so the name
	}
	out = append(out, plainHeader()...)
	header := out[len(out)-tarBlock:]
	copy(header, name)
	putOctal(header[sizeStart:sizeEnd], size)
	putOctal(header[checksumStart:checksumEnd], headerSum(header))
	return out, nil
}

var plainHeader = sync.OnceValue(func() []byte {
	header, _ := appendLibraryHeader(nil, "x", 0, tar.FormatUSTAR) // which is valid
	// Version 1 of the dataset format has empty device numbers, and archive/tar zeros.
	clear(header[deviceStart:deviceEnd])
	return header
})

func appendLibraryHeader(out []byte, name string, size int64, format tar.Format) ([]byte, error) {
	var buffer bytes.Buffer
	err := tar.NewWriter(&buffer).WriteHeader(&tar.Header{
		Name: name, Size: size, Mode: tarMode, ModTime: time.Unix(tarTime, 0),
		Uname: tarOwner, Gname: tarOwner, Format: format,
	})
	return append(out, buffer.Bytes()...), err
}

func putOctal(field []byte, number int64) {
	for i := len(field) - 1; i >= 0; i-- {
		field[i] = '0' + byte(number&7)
		number >>= 3
	}
}

// octal returns -1 for a field that is not all digits.
func octal(field []byte) (number int64) {
	for _, digit := range field {
		if digit < '0' || digit > '7' {
			return -1
		}
		number = number<<3 | int64(digit-'0')
	}
	return number
}

// headerSum adds up a header's bytes, with spaces for the checksum's eight.
func headerSum(header []byte) int64 {
	const evenBytes = 0x00ff00ff00ff00ff
	var lanes uint64 // four sums, of 128 bytes each
	for at := 0; at < tarBlock; at += 8 {
		word := binary.LittleEndian.Uint64(header[at:])
		lanes += word&evenBytes + word>>8&evenBytes
	}
	sum := int64(lanes&0xffff + lanes>>16&0xffff + lanes>>32&0xffff + lanes>>48)
	for _, b := range header[checksumStart:typeAt] {
		sum += ' ' - int64(b)
	}
	return sum
}

// A tarReader is a tar.Reader that gives only names and sizes.
type tarReader struct {
	input *countingReader
	// content is that of the current member.
	content io.Reader
	plain   io.LimitedReader
	block   [tarBlock]byte
	err     error
}

type tarMember struct {
	name string
	size int64
}

// next reads past the current member, and returns io.EOF after the last.
func (r *tarReader) next() (member tarMember, err error) {
	if r.err == nil {
		r.err = r.skip()
	}
	if r.err == nil {
		member, r.err = r.readHeader()
	}
	return member, r.err
}

func (r *tarReader) skip() error {
	if r.content != nil {
		if _, err := io.Copy(io.Discard, r.content); err != nil {
			return err
		}
	}
	if r.plain.N > 0 {
		return io.ErrUnexpectedEOF
	}
	_, err := io.ReadFull(r.input, r.block[:-r.input.position&(tarBlock-1)])
	if errors.Is(err, io.ErrUnexpectedEOF) { // only padding is lost
		return io.EOF
	}
	return err
}

func (r *tarReader) readHeader() (tarMember, error) {
	header := r.block[:]
	if _, err := io.ReadFull(r.input, header); err != nil {
		return tarMember{}, err
	}
	name, _, _ := bytes.Cut(header[:nameEnd], []byte{0})
	size := octal(header[sizeStart:sizeEnd])
	isPlain := header[typeAt] == tar.TypeReg && string(header[magicAt:magicAt+len(magic)]) == magic && header[prefixAt] == 0
	if isPlain && size >= 0 && header[sizeEnd] == 0 && octal(header[checksumStart:checksumEnd]) == headerSum(header) {
		r.plain = io.LimitedReader{R: r.input, N: size}
		r.content = &r.plain
		return tarMember{string(name), size}, nil
	}
	general := tar.NewReader(io.MultiReader(bytes.NewReader(header), r.input))
	found, err := general.Next()
	if err != nil {
		return tarMember{}, err
	}
	r.content = general
	return tarMember{found.Name, found.Size}, nil
}
