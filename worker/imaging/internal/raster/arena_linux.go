package raster

import "golang.org/x/sys/unix"

// preferHugePages spares a large picture most of its page faults.
func preferHugePages(b []byte) {
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only advice
}
