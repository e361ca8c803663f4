package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"syscall"
)

// A Folder is the part of a Store that reads, which the Hub has too. So has a web
// server, but for List.
type Folder interface {
	Open(ctx context.Context, name string) (File, error)
	Stat(ctx context.Context, name string) (Info, error)
	List(ctx context.Context, dir string) iter.Seq2[Entry, error]
	Location(name string) string
}

// OpenFolder takes any location that OpenFile does. It contacts nothing.
func OpenFolder(location string, options Options) (Folder, error) {
	files, _, err := holder(location, options)
	if err != nil {
		return nil, err
	}
	switch files := files.(type) {
	case *disk:
		return localFolder{files}, nil
	case Folder:
		return files, nil
	}
	return remoteFolder{files, location}, nil
}

// ErrIrregular is the cause when a Folder is to open a pipe or a device.
var ErrIrregular = errors.New("it is no regular file")

// A localFolder holds files that nobody replaces, so it need not read a small one at once.
type localFolder struct{ *disk }

func (d localFolder) Open(ctx context.Context, name string) (opened File, err error) {
	err = d.at(ctx, "read", name, func(path string) error {
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a named pipe would wait for a writer
		if err != nil {
			return err
		}
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			_ = file.Close() // nothing was written
			return cmp.Or(err, ErrIrregular)
		}
		opened = sectionFile{io.NewSectionReader(file, 0, info.Size()), file, info.ModTime()}
		return nil
	})
	return opened, err
}

// A remoteFolder is on the Hub or the web, whose readers take whole locations.
type remoteFolder struct {
	files    reader
	location string
}

func (f remoteFolder) Location(name string) string { return Redact(Join(f.location, name)) }

func (f remoteFolder) Open(ctx context.Context, name string) (File, error) {
	return f.files.Open(ctx, Join(f.location, name))
}

func (f remoteFolder) Stat(ctx context.Context, name string) (Info, error) {
	return f.files.Stat(ctx, Join(f.location, name))
}

func (f remoteFolder) List(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		hub, isHub := f.files.(*Hub)
		if !isHub {
			yield(Entry{}, fmt.Errorf("cannot list %s, as it is on a web server; name its files, as in {00000..00099}.tar", f.Location(dir)))
			return
		}
		entries, err := hub.List(ctx, Join(f.location, dir))
		if err != nil {
			yield(Entry{}, err)
		}
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}
