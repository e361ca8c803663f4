package sidefile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A File is a side file, which can be read any number of times.
type File struct {
	// Path tells its format, and names it in messages.
	Path string
	// Column is the name or number that the user gave after a #, or "".
	Column string
	// Open gives its bytes.
	Open func(context.Context) (storage.File, error)
}

// Split parts FILE#COLUMN, unless a file has all of that as its name.
func Split(given string) (path, column string) {
	at := strings.LastIndexByte(given, '#')
	if _, err := os.Stat(given); err == nil || at < 0 {
		return given, ""
	}
	return given[:at], given[at+1:]
}

// Local returns the file that a user has named on this machine. It reads a pipe whole.
func Local(given string) (File, error) {
	var f File
	f.Path, f.Column = Split(given)
	if !storage.IsStream(f.Path) {
		f.Open = func(context.Context) (storage.File, error) { return openRegular(f.Path) }
		return f, nil
	}
	pipe := os.Stdin
	if f.Path != "-" {
		var err error
		pipe, err = os.Open(f.Path)
		if err != nil {
			return f, err
		}
		defer pipe.Close() //nolint:errcheck // only read
	}
	data, err := io.ReadAll(io.LimitReader(pipe, MostBytes+1))
	f.Open = func(context.Context) (storage.File, error) {
		return opened{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), io.NopCloser(nil)}, nil
	}
	return f, err
}

type opened struct {
	*io.SectionReader
	io.Closer
}

func openRegular(path string) (storage.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; give each of its files with a flag of its own", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return opened{io.NewSectionReader(file, 0, info.Size()), file}, nil
}

// A source is a File as the lists' reader wants it.
type source struct {
	file File
	size int64
}

func (s source) Name() string                                      { return s.file.Path }
func (s source) Size() int64                                       { return s.size }
func (s source) Sample(ctx context.Context) (io.ReadCloser, error) { return s.file.Open(ctx) }
func (s source) Open(ctx context.Context) (io.ReadCloser, error)   { return s.file.Open(ctx) }
func (s source) OpenAt(ctx context.Context) (storage.File, error)  { return s.file.Open(ctx) }
