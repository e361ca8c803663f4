package table

import (
	"context"
	"io"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A FileIn is a Source in a folder.
type FileIn struct {
	Folder storage.Folder
	Path   string
}

// Name is the file's location.
func (f FileIn) Name() string { return f.Folder.Location(f.Path) }

// Size is not known.
func (f FileIn) Size() int64 { return -1 }

// Sample is Open.
func (f FileIn) Sample(ctx context.Context) (io.ReadCloser, error) { return f.OpenAt(ctx) }

// Open is OpenAt.
func (f FileIn) Open(ctx context.Context) (io.ReadCloser, error) { return f.OpenAt(ctx) }

// OpenAt opens the file.
func (f FileIn) OpenAt(ctx context.Context) (storage.File, error) { return f.Folder.Open(ctx, f.Path) }

// An Unpacked is the content of a file that may be compressed, as a list may.
type Unpacked struct {
	io.Reader
	WasPacked bool
	Close     func()
}

// Unpack opens a file of any kind.
func Unpack(ctx context.Context, source Source) (Unpacked, error) {
	in, err := open(ctx, source, false)
	if err != nil {
		return Unpacked{}, err
	}
	return Unpacked{in.Reader, in.compressed, in.close}, nil
}
