package table

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A NumPy file is one column of ids, which takes the name that is asked for.

const npyMagic = "\x93NUMPY"

var (
	npyShape = regexp.MustCompile(`'shape': \((\d+),\)`)
	npyPlain = regexp.MustCompile(`'descr': '[<|]([iufSU])(\d{1,4})'`)
	// DataComp keeps a uid's 32 hexadecimal digits as two numbers.
	npyHalves = regexp.MustCompile(`'descr': \[\('\w+', '<u8'\), \('\w+', '<u8'\)\]`)

	errNPY = errors.New("this NumPy file is not one row of integers, strings or u8,u8 pairs; save it so, or as text with one id a line")
)

// An npy is the header of such a file.
type npy struct {
	rows       int64
	width      int
	appendText func(into, item []byte) []byte
}

func describeNPY(_ context.Context, sample *input, options Options) (*Table, error) {
	header, err := readNPYHeader(sample)
	if err != nil {
		return nil, err
	}
	file, name := sample.file, "1"
	if len(options.Columns) > 0 {
		name = options.Columns[0].Name
	}
	t := &Table{Form: column.Text, Names: []string{name}, Rows: header.rows, Exact: true, Empty: header.rows == 0}
	t.read = func(ctx context.Context, pass Pass) error {
		return withInput(ctx, file, pass.Sample, func(in *input) error {
			if _, err := readNPYHeader(in); err != nil {
				return err
			}
			out := newBatcher(pass, len(options.Columns))
			return out.end(header.read(endless{in}, make([][]byte, len(options.Columns)), out.add))
		})
	}
	_, err = locate(t.Names, options.Columns)
	return t, err
}

func (f npy) read(in io.Reader, row [][]byte, add func([][]byte) error) error {
	item, text := make([]byte, f.width), []byte{}
	for range f.rows {
		if _, err := io.ReadFull(in, item); err != nil {
			return err
		}
		text = f.appendText(text[:0], item)
		for i := range row {
			row[i] = text
		}
		if err := add(row); err != nil {
			return err
		}
	}
	return io.EOF
}

func readNPYHeader(in io.Reader) (npy, error) {
	start := make([]byte, len(npyMagic)+4)
	if _, err := io.ReadFull(in, start); err != nil {
		return npy{}, err
	}
	if start[len(npyMagic)] != 1 { // later versions are for headers of over 64 KiB
		return npy{}, errNPY
	}
	header := make([]byte, binary.LittleEndian.Uint16(start[len(npyMagic)+2:]))
	if _, err := io.ReadFull(in, header); err != nil {
		return npy{}, err
	}
	file := itemsOf(header)
	shape := npyShape.FindSubmatch(header)
	if shape == nil || file.width == 0 {
		return npy{}, errNPY
	}
	var err error
	file.rows, err = strconv.ParseInt(string(shape[1]), 10, 64)
	return file, err
}

// itemsOf has a width of 0 for a type that is not known.
func itemsOf(header []byte) npy {
	if npyHalves.Match(header) {
		return npy{width: 16, appendText: func(into, item []byte) []byte {
			return fmt.Appendf(into, "%016x%016x", binary.LittleEndian.Uint64(item), binary.LittleEndian.Uint64(item[8:]))
		}}
	}
	found := npyPlain.FindSubmatch(header)
	if found == nil {
		return npy{}
	}
	width, _ := strconv.Atoi(string(found[2])) // it is digits
	switch kind := found[1][0]; {
	case kind == 'S':
		return npy{width: width, appendText: func(into, item []byte) []byte { return append(into, bytes.TrimRight(item, "\x00")...) }}
	case kind == 'U':
		return npy{width: 4 * width, appendText: appendUTF32}
	case kind == 'f' && width == 8:
		return npy{width: width, appendText: appendFloat}
	case kind != 'f' && width <= 8:
		return npy{width: width, appendText: func(into, item []byte) []byte { return appendInteger(into, item, kind == 'i') }}
	}
	return npy{}
}

func appendUTF32(into, item []byte) []byte {
	for ; len(item) > 0; item = item[4:] {
		into = utf8.AppendRune(into, rune(binary.LittleEndian.Uint32(item)))
	}
	return bytes.TrimRight(into, "\x00")
}

// appendFloat leaves out NaN, for which pandas has made floats of integers.
func appendFloat(into, item []byte) []byte {
	number := math.Float64frombits(binary.LittleEndian.Uint64(item))
	if math.IsNaN(number) {
		return into
	}
	return strconv.AppendFloat(into, number, 'f', -1, 64)
}

func appendInteger(into, item []byte, signed bool) []byte {
	var word [8]byte
	copy(word[8-len(item):], item) // at the top, so that shifting down extends the sign
	bits, unused := binary.LittleEndian.Uint64(word[:]), 64-8*len(item)
	if signed {
		return strconv.AppendInt(into, int64(bits)>>unused, 10)
	}
	return strconv.AppendUint(into, bits>>unused, 10)
}
