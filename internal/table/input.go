package table

import (
	"bufio"
	"bytes"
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

// An input is an open file, decompressed.
type input struct {
	*bufio.Reader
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
	ctx    context.Context
	source io.Reader
	n      int64
}

func (c *counter) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.source.Read(p)
	c.n += int64(n)
	return n, err
}

func open(ctx context.Context, source Source, sample bool) (*input, error) {
	opener, buffer := source.Open, 64<<10
	if sample {
		opener, buffer = source.Sample, 4<<10 // reading far ahead would spoil the estimate of rows
	}
	file, err := opener(ctx)
	if err != nil {
		return nil, err
	}
	in := &input{raw: &counter{ctx: ctx, source: file}, name: source.Name(), closers: []io.Closer{file}}
	in.Reader = bufio.NewReaderSize(in.raw, buffer)
	// A list may be packed before it is zipped.
	for _, unpack := range []func(magic []byte) (io.Reader, error){
		func(magic []byte) (io.Reader, error) { return in.unzip(ctx, source, magic) },
		in.decompress,
	} {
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

func unpacked(source Source, seen *input) opener {
	if !seen.compressed {
		return source.OpenAt
	}
	return func(ctx context.Context) (storage.File, error) {
		in, err := open(ctx, again{source}, false)
		if err != nil {
			return nil, err
		}
		defer in.close()
		return Spool(in)
	}
}

// again is a source that can be opened any number of times, even a pipe.
type again struct{ Source }

func (a again) Sample(ctx context.Context) (io.ReadCloser, error) { return a.OpenAt(ctx) }
func (a again) Open(ctx context.Context) (io.ReadCloser, error)   { return a.OpenAt(ctx) }

// Spool copies a stream to a temporary file that is gone once it is closed.
func Spool(stream io.Reader) (storage.File, error) {
	file, err := os.CreateTemp("", "img2dataset-go-list-")
	if err != nil {
		return nil, fmt.Errorf("this format needs a temporary copy, but: %w; set TMPDIR to a folder with room", err)
	}
	_ = os.Remove(file.Name()) // at worst it stays until the folder is cleaned
	size, err := io.Copy(file, stream)
	if err != nil {
		_ = file.Close() // the copy has failed already
		if failure := (*os.PathError)(nil); errors.As(err, &failure) && failure.Path == file.Name() {
			err = fmt.Errorf("this format needs a temporary copy, but: %w; set TMPDIR to a folder with room", err)
		}
		return nil, err
	}
	return spooled{io.NewSectionReader(file, 0, size), file}, nil
}

type spooled struct {
	*io.SectionReader
	io.Closer
}
