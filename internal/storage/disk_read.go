package storage

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"
)

func (d *disk) Open(ctx context.Context, name string) (opened File, err error) {
	err = d.read(ctx, name, func(path string) (err error) {
		opened, err = openOnDisk(path)
		return err
	})
	return opened, err
}

func (d *disk) ReadRange(ctx context.Context, name string, offset int64, into []byte) error {
	if len(into) == 0 {
		return nil
	}
	return d.read(ctx, name, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // only read
		_, err = file.ReadAt(into, offset)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	})
}

func openOnDisk(path string) (File, error) {
	file, info, err := openAndDescribe(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return pipeFile{file}, nil
	case info.Size() > headSize:
		large := &largeFile{path: path, info: info, file: file}
		return sectionFile{io.NewSectionReader(large, 0, info.Size()), large, info.ModTime()}, nil
	}
	// A small file is read at once, so that it is of one version even on NFS.
	defer file.Close() //nolint:errcheck // only read
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	size, err := data.ReadFrom(file)
	if err != nil {
		return nil, err
	}
	return sectionFile{io.NewSectionReader(bytes.NewReader(data.Bytes()), 0, size), io.NopCloser(nil), info.ModTime()}, nil
}

func openAndDescribe(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = syscall.EISDIR
	}
	if err != nil {
		_ = file.Close() // nothing was written
		return nil, nil, err
	}
	return file, info, nil
}

type pipeFile struct{ *os.File }

func (pipeFile) Size() int64 { return -1 }

type sectionFile struct {
	*io.SectionReader
	io.Closer
	modified time.Time
}

func (f sectionFile) ModTime() time.Time { return f.modified }

// A largeFile outlives its replacement on NFS by an equal file, as when two
// prepares write one shard. It goes on in the new file if that agrees with all
// that was read of the old.
type largeFile struct {
	path string
	info fs.FileInfo

	mu      sync.Mutex
	file    *os.File
	retired []*os.File // other reads may still be using them
	reads   []readSum
	summed  int
}

type readSum struct {
	span
	sum uint32
}

// These are far more than a plan's shard takes. A tar or a huge list pays no further.
const mostReadSums, mostSummedBytes = 4096, 64 << 20

func (f *largeFile) sumsAll() bool { return len(f.reads) < mostReadSums && f.summed < mostSummedBytes }

func (f *largeFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	file := f.file
	f.mu.Unlock()
	n, err := file.ReadAt(p, offset)

	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(err, syscall.ESTALE) || file != f.file {
		err = uncached(f.path, func() error {
			if err := f.reopen(); err != nil {
				return err
			}
			n, err = f.file.ReadAt(p, offset)
			return err
		})
	}
	if f.sumsAll() {
		f.summed += n
		f.reads = append(f.reads, readSum{span{offset, int64(n)}, crc32.ChecksumIEEE(p[:n])})
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, Explain("read", f.path, err)
	}
	return n, err
}

func (f *largeFile) reopen() error {
	file, info, err := openAndDescribe(f.path)
	if err != nil {
		return err
	}
	if err := f.checkAgrees(file, info); err != nil {
		_ = file.Close() // nothing was written
		return err
	}
	f.retired = append(f.retired, f.file)
	f.file = file
	return nil
}

func (f *largeFile) checkAgrees(file *os.File, info fs.FileInfo) error {
	if info.Size() != f.info.Size() {
		return ErrChanged
	}
	if !f.sumsAll() && !info.ModTime().Equal(f.info.ModTime()) {
		return ErrChanged
	}
	for _, read := range f.reads {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, io.NewSectionReader(file, read.offset, read.length)); err != nil {
			return err
		}
		if sum.Sum32() != read.sum {
			return ErrChanged
		}
	}
	return nil
}

func (f *largeFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.retired {
		_ = file.Close() // it is stale
	}
	return f.file.Close()
}
