package raster

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// SlabSize is the memory that an Arena keeps between pictures. It holds all
// but the largest, and only the pages that were touched take room.
const SlabSize = 16 << 20

// slack follows every allocation, so that vector loops may run past its end.
const slack = 64

// Arena hands out the memory for one picture at a time. The memory lies outside
// Go's heap: C may point to it, it never drives the collector, and what a huge
// picture took goes back to the system at Reset. The zero value is ready.
type Arena struct {
	slab   []byte
	used   int
	mapped [][]byte
	pinned runtime.Pinner
	kept   axisCache // outlives Reset
}

// Bytes returns n bytes of unspecified content, valid until Reset.
func (a *Arena) Bytes(n int) []byte {
	size := arith.RoundUp(n, slack) + slack
	if a.slab == nil {
		a.slab = mapMemory(SlabSize)
	}
	if size <= len(a.slab)-a.used {
		a.used += size
		return a.slab[a.used-size:][:n:n]
	}
	b := mapMemory(size)
	if b == nil {
		// Lack of memory is no fault of the picture: let the runtime find
		// some, or end the process with the shard unfinished.
		b = make([]byte, n+slack)
		a.pinned.Pin(&b[0])
	} else {
		a.mapped = append(a.mapped, b)
		if runtime.GOOS == "linux" {
			const hugePages = 14           // MADV_HUGEPAGE, which spares a large picture most of its page faults
			_ = unix.Madvise(b, hugePages) // only advice
		}
	}
	return b[:n:n]
}

// Clone returns a copy of b.
func (a *Arena) Clone(b []byte) []byte { return append(a.Bytes(len(b))[:0], b...) }

// Alloc is Bytes for n values of a type that holds no pointers.
func Alloc[T any](a *Arena, n int) []T {
	var v T
	return unsafe.Slice((*T)(unsafe.Pointer(&a.Bytes(max(1, n*int(unsafe.Sizeof(v))))[0])), n)
}

// Reset ends the life of everything that was handed out.
func (a *Arena) Reset() {
	for _, b := range a.mapped {
		_ = unix.Munmap(b) // fails only for memory that is not mapped
	}
	a.pinned.Unpin()
	a.mapped, a.used = nil, 0
}

// Close is Reset, and gives up the slab too.
func (a *Arena) Close() {
	if a.slab != nil {
		a.mapped, a.slab = append(a.mapped, a.slab), nil
	}
	a.Reset()
}

// mapMemory returns nil if the memory must come from Go's heap.
func mapMemory(n int) []byte {
	if sanitized {
		return nil
	}
	b, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil
	}
	return b
}
