package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk begin on a part of a file, and does not wait for it.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // only a hint; the final sync reports errors
}

// forget drops the cache of a part of a file, as far as that has reached the disk.
func forget(file *os.File, from, to int64) {
	if to > from { // a length of 0 would mean all
		_ = unix.Fadvise(int(file.Fd()), from, to-from, unix.FADV_DONTNEED) // only a hint
	}
}
