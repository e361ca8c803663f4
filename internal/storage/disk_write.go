package storage

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

func (d *disk) Put(ctx context.Context, name string, data []byte, mode Mode) error {
	return d.at(ctx, "write", name, func(target string) error {
		dir := filepath.Dir(target)
		// A concurrent Remove of the folder takes the temporary file with it.
		return retryWhileGone(func() error {
			file, err := createTemporary(dir)
			if err != nil {
				return err
			}
			_, err = file.Write(data)
			err = finish(file, err, mode&Durable != 0)
			if err == nil && mode&Exclusive != 0 {
				err = d.claim(ctx, file.Name(), target)
			} else if err == nil {
				err = os.Rename(file.Name(), target)
			}
			if err != nil {
				_ = os.Remove(file.Name()) // the first error is the one to tell
				return err
			}
			if mode&Durable != 0 {
				return syncFolder(dir)
			}
			return nil
		})
	})
}

// Stage writes under scratch. The token is the file's name within the store,
// so it holds when the store is moved.
func (d *disk) Stage(ctx context.Context, name, scratch string) (staged Staged, err error) {
	// Large enough that a network file system sees few calls.
	const bufferSize = 256 << 10
	err = d.at(ctx, "write", name, func(target string) error {
		if err := checkName(scratch); err != nil {
			return err
		}
		return retryWhileGone(func() error {
			file, err := createTemporary(d.Location(scratch))
			if err == nil {
				token := path.Join(scratch, filepath.Base(file.Name()))
				staged = &diskStaged{file: file, buffer: bufio.NewWriterSize(&writebackFile{file: file}, bufferSize), target: target, token: token}
			}
			return err
		})
	})
	return staged, err
}

// A writebackFile keeps the disk busy while it is written, which leaves little for its sync.
// It gives back the cache of all but its end, so that the next writes reuse that memory.
type writebackFile struct {
	file             *os.File
	written, started int64
}

func (f *writebackFile) Write(p []byte) (int, error) {
	const step, cached = 8 << 20, 32 << 20
	n, err := f.file.Write(p)
	f.written += int64(n)
	if whole := f.written / step * step; whole > f.started {
		startWriteback(f.file, f.started, whole-f.started)
		dropCache(f.file, max(f.started-cached, 0), max(whole-cached, 0))
		f.started = whole
	}
	return n, err
}

type diskStaged struct {
	file          *os.File
	buffer        *bufio.Writer // keeps the first error of a write; nil once the file is closed
	target, token string
}

func (s *diskStaged) Write(p []byte) (int, error) {
	if s.buffer == nil {
		return 0, Explain("write", s.target, fs.ErrClosed)
	}
	n, err := s.buffer.Write(p)
	return n, Explain("write", s.target, err)
}

func (s *diskStaged) Seal() (string, error) {
	if s.buffer == nil {
		return "", Explain("write", s.target, fs.ErrClosed)
	}
	err := finish(s.file, s.buffer.Flush(), true)
	s.buffer = nil
	if err == nil {
		err = syncFolder(filepath.Dir(s.file.Name()))
	}
	if err != nil {
		return "", Explain("write", s.target, err)
	}
	return s.token, nil
}

func (s *diskStaged) Abort() {
	s.buffer = nil
	// Whatever fails here leaves a hidden file that goes with its scratch folder.
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

func (d *disk) Publish(ctx context.Context, name, token string) error {
	return d.at(ctx, "publish", name, func(target string) error {
		if checkName(token) != nil || !isTemporary(path.Base(token)) {
			return fmt.Errorf("%q is no file staged on this disk: %w", token, fs.ErrNotExist)
		}
		source, dir := d.Location(token), filepath.Dir(target)
		var spent error
		err := retryWhileGone(func() error {
			err := os.Rename(source, target)
			if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			spent = lookUp(source)
			if spent != nil {
				return nil
			}
			if err := makeFolder(dir); err != nil {
				return err
			}
			return os.Rename(source, target)
		})
		if err != nil {
			return err
		}
		// Also for a spent token: whoever spent it may have died before this step.
		return cmp.Or(syncFolder(dir), spent)
	})
}

// retryWhileGone repeats an action while folders are removed from under it.
func retryWhileGone(do func() error) (err error) {
	const tries = 100 // each needs a new Remove to fail; a dangling link fails them all
	for range tries {
		err = do()
		if !isGone(err) {
			break
		}
	}
	return err
}

// Temporary files are hidden from globs such as *.json and *.tar, and from List.
const (
	temporaryPrefix = ".img2dataset-"
	temporarySuffix = ".tmp"
)

func isTemporary(base string) bool {
	return strings.HasPrefix(base, temporaryPrefix) && strings.HasSuffix(base, temporarySuffix)
}

func temporaryName() string { return temporaryPrefix + rand.Text() + temporarySuffix }

// createTemporary makes a new file in dir, and dir if need be. Unlike
// os.CreateTemp it leaves the mode to the umask, so that a group can share it.
func createTemporary(dir string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	name := filepath.Join(dir, temporaryName())
	file, err := os.OpenFile(name, flags, 0o666)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	return os.OpenFile(name, flags, 0o666)
}

// finish closes a file whose writes ended in writeErr, and returns the first
// error. NFS often reports a full disk only on sync or close.
func finish(file *os.File, writeErr error, durable bool) error {
	if writeErr == nil && durable {
		writeErr = file.Sync()
	}
	return cmp.Or(writeErr, file.Close())
}

// makeFolder is os.MkdirAll, but durable: a synced file is lost all the same
// if its folder is.
func makeFolder(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeFolder(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o777)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

// syncFolder makes the names in a folder durable, where that can be asked for:
// some network and FUSE file systems refuse, and a folder may be writable but
// not readable. One that was just removed has nothing left to keep.
func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err == nil {
		err = finish(folder, nil, true)
	}
	if isAny(err, fs.ErrNotExist, syscall.ESTALE, syscall.EACCES, syscall.EINVAL, errors.ErrUnsupported) {
		return nil
	}
	return err
}
