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
