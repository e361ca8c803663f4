package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Explain returns an error of the form "cannot ACTION LOCATION: CAUSE; WAY OUT"
// that wraps the cause, or nil for nil. Code that writes files without a Store
// uses it too, so that all disk trouble reads alike.
func Explain(action, location string, err error) error {
	// The path in these is often a temporary one that means nothing to the user.
	switch cause := err.(type) { //nolint:errorlint // only an outermost wrapper may be dropped
	case nil:
		return nil
	case *fs.PathError:
		err = cause.Err
	case *os.LinkError:
		err = cause.Err
	}
	return fmt.Errorf("cannot %s %s: %w%s", action, location, err, wayOut(err))
}

func wayOut(err error) string {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ENOSPC:
		return "; free some space (see df and df -i) or move finished shards away, then run the same command again"
	case syscall.EDQUOT:
		return "; free some space or files, or have the quota raised, then run the same command again"
	case syscall.EROFS:
		return "; choose a folder on a writable file system, or have this one mounted for writing"
	case syscall.EACCES, syscall.EPERM:
		return "; check the owner and mode of it and of the folders above it"
	case syscall.EFBIG:
		return "; raise ulimit -f, or make smaller shards with --number_sample_per_shard"
	case syscall.EIO, syscall.ESTALE:
		return "; check the disk or the file server, then run the same command again"
	case syscall.ENOTDIR:
		return "; a file stands where a folder should be"
	case syscall.EXDEV:
		return "; keep the whole folder on one file system"
	default:
		return ""
	}
}

// checkName refuses a name that would lead out of its store. Names come from
// journals and lists as well as from code.
func checkName(name string) error {
	if name != "" && !filepath.IsLocal(name) {
		return fmt.Errorf("the name %q leads out of its folder: %w", name, fs.ErrInvalid)
	}
	return nil
}

// oneLine fits another's message into one of ours.
func oneLine(text string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(text), " "), ".")
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// isGone includes what NFS says of a file that another client has removed.
func isGone(err error) bool { return isAny(err, fs.ErrNotExist, syscall.ESTALE) }

// IgnoreMissing returns nil for the error of a file that is not there.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}
