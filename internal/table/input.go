package table

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A File is one file of a list. Each opening starts at its beginning.
type File interface {
	// Name is a path whose extension may tell the format.
	Name() string
	// Size is -1 when it is not known.
	Size() int64
	// OpenAt opens the file for random access.
	OpenAt(ctx context.Context) (storage.File, error)
}

// A Stream is a File that may need a temporary copy for random access, but none to be read in order.
type Stream interface {
	// Open opens it for a sample, which may end in ErrPaused, or else for the last time, if it is a pipe.
	Open(ctx context.Context, sample bool) (io.ReadCloser, error)
}

// A FileIn is a File in a folder.
type FileIn struct {
	Folder storage.Folder
	Path   string
}

// Name is the file's location.
func (f FileIn) Name() string { return f.Folder.Location(f.Path) }

// Size is not known.
func (f FileIn) Size() int64 { return -1 }

// OpenAt opens the file.
func (f FileIn) OpenAt(ctx context.Context) (storage.File, error) { return f.Folder.Open(ctx, f.Path) }

// reopened hides that a file is a Stream, so that even a pipe opens any number of times.
type reopened struct{ File }

// An input is an open file, decompressed.
type input struct {
	*bufio.Reader
	file       File
	raw        *counter
	compressed bool
	name       string // the file's, or that of the list in its zip
	closers    []io.Closer
}

func (in *input) close() {
	for _, closer := range slices.Backward(in.closers) {
		_ = closer.Close() // it was only read
	}
}

// counter counts the bytes that pass, and stops them when ctx ends.
type counter struct {
	ctx context.Context
	in  io.Reader
	n   int64
}

func (c *counter) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.in.Read(p)
	c.n += int64(n)
	return n, err
}

func open(ctx context.Context, file File, sample bool) (in *input, err error) {
	var raw io.ReadCloser
	if stream, ok := file.(Stream); ok {
		raw, err = stream.Open(ctx, sample)
	} else {
		raw, err = file.OpenAt(ctx)
	}
	if err != nil {
		return nil, err
	}
	buffer := 64 << 10
	if sample {
		buffer = 4 << 10 // reading far ahead would spoil the estimate of rows
	}
	in = &input{file: file, raw: &counter{ctx: ctx, in: raw}, name: file.Name(), closers: []io.Closer{raw}}
	in.Reader = bufio.NewReaderSize(in.raw, buffer)
	// A list may be packed before it is zipped.
	for _, unpack := range []func(magic []byte) (io.Reader, error){in.unzip, in.decompress} {
		magic, err := in.Peek(4)
		var plain io.Reader
		if err == nil || errors.Is(err, io.EOF) {
			plain, err = unpack(magic)
		}
		if err != nil {
			in.close()
			return nil, err
		}
		if plain != nil {
			in.Reader, in.compressed = bufio.NewReaderSize(plain, buffer), true
		}
	}
	return in, nil
}

// withInput opens a file for the time of use.
func withInput(ctx context.Context, file File, sample bool, use func(*input) error) error {
	in, err := open(ctx, file, sample)
	if err != nil {
		return err
	}
	defer in.close()
	return use(in)
}

func (in *input) opener() opener {
	file := in.file
	if !in.compressed {
		return file.OpenAt
	}
	return func(ctx context.Context) (storage.File, error) {
		in, err := open(ctx, reopened{file}, false)
		if err != nil {
			return nil, err
		}
		defer in.close()
		return Spool(in)
	}
}

// decompress returns nil if the input is not compressed.
func (in *input) decompress(magic []byte) (io.Reader, error) {
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(in.Reader)
	case len(magic) == 4 && string(magic[:3]) == "BZh" && magic[3]-'1' < 9:
		return bzip2.NewReader(in.Reader), nil
	case string(magic) == "\x28\xb5\x2f\xfd" || string(magic) == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		// The window is that of zstd --long=31, and costs memory only if used.
		decoder, err := zstd.NewReader(in.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(2<<30))
		if err == nil {
			in.closers = append(in.closers, decoder.IOReadCloser())
		}
		return decoder, err
	}
	return nil, nil
}

// An opener gives random access to a file's decompressed bytes.
type opener func(context.Context) (storage.File, error)

// Spool copies a stream to a temporary file that is gone once it is closed.
func Spool(stream io.Reader) (storage.File, error) {
	const noRoom = "this format needs a temporary copy, but: %w; set TMPDIR to a folder with room"
	file, err := os.CreateTemp("", "img2dataset-go-list-")
	if err != nil {
		return nil, fmt.Errorf(noRoom, err)
	}
	_ = os.Remove(file.Name()) // at worst it stays until the folder is cleaned
	size, err := io.Copy(file, stream)
	if err != nil {
		_ = file.Close() // the copy has failed already
		if failure, ok := errors.AsType[*os.PathError](err); ok && failure.Path == file.Name() {
			err = fmt.Errorf(noRoom, err)
		}
		return nil, err
	}
	return Section(file, size, file), nil
}

// Section makes a file of the first bytes of data. Closing it closes closer, unless that is nil.
func Section(data io.ReaderAt, size int64, closer io.Closer) storage.File {
	return struct {
		*io.SectionReader
		io.Closer
	}{io.NewSectionReader(data, 0, size), cmp.Or[io.Closer](closer, io.NopCloser(nil))}
}

// An Unpacked is the content of a file that may be compressed, as a list may.
type Unpacked struct {
	io.Reader
	WasPacked bool
	Close     func()
}

// Unpack opens a file of any kind.
func Unpack(ctx context.Context, file File) (Unpacked, error) {
	in, err := open(ctx, file, false)
	if err != nil {
		return Unpacked{}, err
	}
	return Unpacked{in.Reader, in.compressed, in.close}, nil
}

// NameOfList returns the name whose extension may tell a file's format: its own, or that of the list in its zip.
func NameOfList(ctx context.Context, file File) (name string, err error) {
	err = withInput(ctx, file, true, func(in *input) error {
		name = in.name
		return nil
	})
	return name, err
}
