package sidefile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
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
	data, err := io.ReadAll(io.LimitReader(pipe, mostBytes+1))
	f.Open = func(context.Context) (storage.File, error) {
		return table.Section(bytes.NewReader(data), int64(len(data)), nil), nil
	}
	return f, err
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
	return table.Section(file, info.Size(), file), nil
}

// A sized is a File as the lists' reader wants it.
type sized struct {
	File
	size int64
}

func (s sized) Name() string                                     { return s.Path }
func (s sized) Size() int64                                      { return s.size }
func (s sized) OpenAt(ctx context.Context) (storage.File, error) { return s.Open(ctx) }
