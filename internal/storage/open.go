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

const storeChoices = "a folder, or an s3:// or gs:// URL"

// Open returns the store at a folder, a file:// URL, s3://bucket/prefix or
// gs://bucket/prefix. The folder need not exist, and nothing is created or contacted.
func Open(_ context.Context, location string, options Options) (Store, error) {
	switch scheme, rest := splitScheme(location); scheme {
	case "":
		if rest == "" {
			return nil, fmt.Errorf("%q names no folder; give %s", location, storeChoices)
		}
		return newDisk(rest), nil
	case "s3":
		return openS3(rest, options)
	case "gs":
		return openGCS(rest)
	default:
		return nil, unsupported(location, storeChoices)
	}
}

// OpenFile opens one file by its path or its hf://, s3://, gs://, http:// or https:// URL.
// Size is -1 for a pipe, and where a server does not tell. Reads of a remote
// file end with ctx.
func OpenFile(ctx context.Context, location string, options Options) (File, error) {
	folder, err := openAny(location, options)
	if err != nil {
		return nil, err
	}
	return folder.Open(ctx, "")
}

// Stat describes what OpenFile would open, or a folder.
func Stat(ctx context.Context, location string, options Options) (Info, error) {
	folder, err := openAny(location, options)
	if err != nil {
		return Info{}, err
	}
	return folder.Stat(ctx, "")
}

// OpenFolder takes any location that OpenFile does. It contacts nothing.
func OpenFolder(location string, options Options) (Folder, error) {
	folder, err := openAny(location, options)
	if disk, isDisk := folder.(*disk); isDisk {
		return localFolder{disk}, nil
	}
	return folder, err
}

// openAny returns a Folder in which the location itself, which may be a file, is named "".
func openAny(location string, options Options) (Folder, error) {
	switch scheme, rest := splitScheme(location); scheme {
	case "":
		return newDisk(rest), nil
	case "s3":
		return openS3(rest, options)
	case "gs":
		return openGCS(rest)
	case "http", "https":
		return remoteFolder{newWeb(), location}, nil
	case "hf":
		return remoteFolder{cmp.Or(options.Hub, NewHub(nil, nil)), location}, nil
	default:
		return nil, unsupported(location, "a path, or an hf://, s3://, gs://, http:// or https:// URL")
	}
}

func unsupported(location, choices string) error {
	scheme, rest := splitScheme(location)
	hint := ""
	switch scheme {
	case "gcs":
		hint = fmt.Sprintf(" (write gs://%s)", rest)
	case "s3a", "s3n":
		hint = fmt.Sprintf(" (write s3://%s)", rest)
	case "hf":
		hint = " (only lists can be on the Hub)"
	}
	return fmt.Errorf("%s: %s:// is not supported here; give %s%s", Redact(location), scheme, choices, hint)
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
	files interface {
		Open(ctx context.Context, location string) (File, error)
		Stat(ctx context.Context, location string) (Info, error)
	}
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
