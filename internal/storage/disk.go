package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// disk is a Store in a folder of a local or network file system.
type disk struct {
	stagesInScratch
	root string
	// link and renameNew are the two ways to claim a name that a file system may
	// offer. Tests take them away.
	link, renameNew func(from, to string) error
}

func newDisk(root string) *disk {
	return &disk{root: root, link: os.Link, renameNew: renameNew}
}

func (d *disk) Location(name string) string {
	if name == "" {
		return d.root
	}
	return filepath.Join(d.root, filepath.FromSlash(name))
}

// at runs an action on the path of name and explains its failure.
func (d *disk) at(ctx context.Context, action, name string, do func(path string) error) error {
	err := checkName(name)
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = do(d.Location(name))
	}
	return Explain(action, d.Location(name), err)
}

// read is at for an action that may be repeated, and must see what other machines have done.
func (d *disk) read(ctx context.Context, name string, do func(path string) error) error {
	return d.at(ctx, "read", name, func(path string) error {
		return uncached(path, func() error { return do(path) })
	})
}

func (d *disk) Stat(ctx context.Context, name string) (described Info, err error) {
	err = d.read(ctx, name, func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		described = Info{ModTime: info.ModTime(), IsDir: info.IsDir()}
		if info.Mode().IsRegular() {
			described.Size = info.Size()
		} else if !info.IsDir() {
			described.Size = -1
		}
		return nil
	})
	return described, err
}

func (d *disk) List(ctx context.Context, dir string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := d.at(ctx, "list", dir, func(path string) error { return listFolder(ctx, path, yield) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield(Entry{}, err)
		}
	}
}

func listFolder(ctx context.Context, path string, yield func(Entry, error) bool) error {
	const batch = 1024
	var folder *os.File
	err := uncached(path, func() (err error) {
		folder, err = os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		return err
	})
	if err != nil {
		return err
	}
	defer folder.Close() //nolint:errcheck // only read
	for ctx.Err() == nil {
		entries, err := folder.ReadDir(batch)
		for _, entry := range entries {
			// NFS keeps a removed file that is still open under a name like .nfs0001.
			if isTemporary(entry.Name()) || strings.HasPrefix(entry.Name(), ".nfs0") {
				continue
			}
			if !yield(Entry{Name: entry.Name(), IsDir: leadsToFolder(path, entry)}, nil) {
				return nil
			}
		}
		// Another NFS client can have removed the folder only once it was empty.
		removed := errors.Is(err, syscall.ESTALE) && errors.Is(lookUp(path), fs.ErrNotExist)
		if removed || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// leadsToFolder costs a stat call only for a symbolic link.
func leadsToFolder(dir string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(filepath.Join(dir, entry.Name()))
	return err == nil && info.IsDir()
}

func (d *disk) Remove(ctx context.Context, name string) error {
	return d.at(ctx, "remove", name, func(path string) error {
		const sweeps = 5
		if errors.Is(lookUp(path), fs.ErrNotExist) {
			return nil
		}
		for range sweeps {
			err := os.RemoveAll(path)
			// These mean that a writer added a file behind us, or holds one open over NFS.
			if !isAny(err, syscall.ENOTEMPTY, syscall.EEXIST, syscall.EBUSY, syscall.ESTALE, syscall.ENOENT) {
				return err
			}
		}
		return nil // what is left is newer than this call
	})
}
