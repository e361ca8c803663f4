package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// uncached runs an action on a path, past what an NFS client remembers. A client
// keeps "no such file" for up to a minute, and gets ESTALE for a file that another
// has replaced since it was looked up.
func uncached(path string, do func() error) error {
	const tries = 20 // each needs a new replacement to fail
	var err error
	refreshed := false
	for range tries {
		err = do()
		trulyMissing := refreshed && errors.Is(err, fs.ErrNotExist)
		if trulyMissing || !isGone(err) {
			break
		}
		refreshFolder(filepath.Dir(filepath.Clean(path)))
		refreshed = true
	}
	return err
}

// refreshFolder makes an NFS client ask whether a folder has changed, and if so
// forget its names. Opening it does that, unless the mount has the option nocto.
func refreshFolder(dir string) {
	err := openAndClose(dir)
	parent := filepath.Dir(dir)
	if isGone(err) && parent != dir {
		refreshFolder(parent)
		_ = openAndClose(dir) // the action itself will tell what is wrong
	}
}

func openAndClose(dir string) error {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return folder.Close()
}

// lookUp is os.Lstat, uncached.
func lookUp(path string) error {
	return uncached(path, func() error {
		_, err := os.Lstat(path)
		return err
	})
}
