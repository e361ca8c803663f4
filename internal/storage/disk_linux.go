package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncsTogether says that syncTogether also covers the files in the folder.
const syncsTogether = true

// syncTogether flushes the folder's file system: one wait for the disk instead
// of one for each of a shard's 30,000 files.
func syncTogether(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return finish(folder, unix.Syncfs(int(folder.Fd())), false)
}

// renameNew renames a file unless the new name is taken.
func renameNew(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

// startWriteback has the disk begin on a part of a file, and does not wait for it.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // only a hint; the final sync reports errors
}

// dropCache drops the cache of a part of a file, as far as that has reached the disk.
func dropCache(file *os.File, from, to int64) {
	if to > from { // a length of 0 would mean all
		_ = unix.Fadvise(int(file.Fd()), from, to-from, unix.FADV_DONTNEED) // only a hint
	}
}
