package storage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// claim moves a whole temporary file to target unless that exists, in the best
// way that the file system has.
func (d *disk) claim(ctx context.Context, temporary, target string) error {
	err := d.link(temporary, target)
	// NFS repeats a request whose reply was lost, and then reports our own link as a clash.
	if err == nil || sameFile(temporary, target) {
		_ = os.Remove(temporary) // the claim stands even if the hidden name stays
		return nil
	}
	if !isAny(err, errors.ErrUnsupported, syscall.EPERM, syscall.EMLINK) {
		return err
	}
	if err := d.renameNew(temporary, target); !isAny(err, errors.ErrUnsupported, syscall.EINVAL) {
		return err
	}
	return claimByGuard(ctx, temporary, target)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Lstat(a)
	second, errSecond := os.Lstat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// claimByGuard serves file systems with neither hard links nor a rename that
// keeps its target. Writers take turns by creating a hidden folder.
func claimByGuard(ctx context.Context, temporary, target string) error {
	// A guard is held for two calls, so one this old belongs to a dead process.
	const stale = time.Minute
	guard := guardOf(target)
	for {
		err := os.Mkdir(guard, 0o777)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if _, err := os.Lstat(target); err == nil {
			return syscall.EEXIST
		}
		// Touching our own file reads the file server's clock.
		if err := unix.Utimes(temporary, nil); err != nil {
			return err
		}
		now, errNow := os.Lstat(temporary)
		held, errHeld := os.Lstat(guard)
		if errNow == nil && errHeld == nil && now.ModTime().Sub(held.ModTime()) > stale {
			if err := os.Remove(guard); IgnoreMissing(err) != nil {
				return err
			}
		}
		if err := backoff.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	defer os.Remove(guard) //nolint:errcheck // one left behind goes stale
	_, err := os.Lstat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Rename(temporary, target)
	}
	return cmp.Or[error](err, syscall.EEXIST)
}

func guardOf(target string) string {
	sum := sha256.Sum256([]byte(filepath.Base(target)))
	return filepath.Join(filepath.Dir(target), fmt.Sprintf("%s%x%s", temporaryPrefix, sum[:12], temporarySuffix))
}
