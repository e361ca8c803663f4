package testenv

import (
	"fmt"
	"testing"
)

// A Disk is a small file system of a test's own.
type Disk struct {
	Dir string // where it is mounted
	t   testing.TB
}

// Tmpfs mounts a disk of size bytes, rounded up to whole pages. Only services
// started later can see it.
func Tmpfs(t testing.TB, size int64) Disk {
	t.Helper()
	Isolated(t)
	disk := Disk{Dir: t.TempDir(), t: t}
	if _, err := output(nil, Program(t, "mount"), "-t", "tmpfs", "-o", sizeOption(size), "tmpfs", disk.Dir); err != nil {
		Missing(t, "cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { run(t, "umount", "--lazy", disk.Dir) })
	return disk
}

// Grow gives the disk a new size and keeps its files.
func (d Disk) Grow(size int64) {
	d.t.Helper()
	d.remount(sizeOption(size))
}

// SetReadOnly forbids or allows writing. No file may be open for writing.
func (d Disk) SetReadOnly(readOnly bool) {
	d.t.Helper()
	if readOnly {
		d.remount("ro")
	} else {
		d.remount("rw")
	}
}

// remount names the source too, or mount would repeat the current options,
// whose uid means nothing inside a user namespace.
func (d Disk) remount(option string) {
	d.t.Helper()
	run(d.t, "mount", "-o", "remount,"+option, "tmpfs", d.Dir)
}

// sizeOption never says 0, which tmpfs takes for no limit.
func sizeOption(size int64) string { return fmt.Sprintf("size=%d", max(size, 1)) }
