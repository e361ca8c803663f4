//go:build !cgo || !isal

package native

import (
	"io"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// HasISAL says that ISA-L is linked in, to inflate PNG.
const HasISAL = false

// inflateQuickly is never called in this build.
func inflateQuickly(*raster.Arena, []byte) io.Reader { return nil }
