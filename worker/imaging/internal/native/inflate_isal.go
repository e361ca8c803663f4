//go:build isal

package native

/*
#cgo LDFLAGS: -lisal
#include <isa-l/igzip_lib.h>
*/
import "C"

import (
	"io"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// HasISAL says that ISA-L is linked in, to inflate PNG.
const HasISAL = true

// inflateQuickly reads deflate data. Both that and what it is read into must be an arena's.
func inflateQuickly(a *raster.Arena, data []byte) io.Reader {
	state := &zeroed[C.struct_inflate_state](a, 1)[0]
	C.isal_inflate_init(state)
	state.next_in, state.avail_in = cBytes(data), C.uint32_t(len(data))
	return inflater{state}
}

type inflater struct{ state *C.struct_inflate_state }

// Read fills p, or fails with ErrIrregular: the library reads ahead, so a fault
// may lie past the picture's end, where it does no harm.
func (z inflater) Read(p []byte) (int, error) {
	z.state.next_out, z.state.avail_out = cBytes(p), C.uint32_t(len(p))
	status := C.isal_inflate(z.state)
	if status != C.ISAL_DECOMP_OK || z.state.avail_out > 0 {
		return 0, ErrIrregular
	}
	return len(p), nil
}
