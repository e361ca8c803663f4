package photos

/*
#cgo LDFLAGS: -ljpeg
#cgo darwin,arm64 CFLAGS: -I/opt/homebrew/include
#cgo darwin,arm64 LDFLAGS: -L/opt/homebrew/lib
#include <stdlib.h>
#include "libjpeg.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"image"
	"time"
	"unsafe"
)

// Floor returns the CPU time per picture of libjpeg alone, with its contexts and
// buffers reused: one full decode to planes, and one 4:2:0 encode at quality 95
// of that picture as the default options lay it out on 256x256. The resize in
// between is not counted.
func Floor(jpegs [][]byte) (time.Duration, error) {
	if len(jpegs) == 0 {
		return 0, errors.New("no pictures to measure the floor on")
	}
	meter := C.meter_new()
	defer C.meter_free(meter)
	var total time.Duration
	for i, file := range jpegs {
		spent := C.meter_picture(meter, (*C.uint8_t)(unsafe.SliceData(file)), C.size_t(len(file)))
		if spent < 0 {
			return 0, fmt.Errorf("picture %d is not a grey or YCbCr JPEG file", i)
		}
		total += time.Duration(spent)
	}
	return total / time.Duration(len(jpegs)), nil
}

func encodeJPEG(m *image.RGBA, o jpegOptions) ([]byte, error) {
	flag := map[bool]C.int{true: 1}
	var size C.ulong
	file := C.encode_rgba((*C.uint8_t)(&m.Pix[0]), C.int(m.Rect.Dx()), C.int(m.Rect.Dy()),
		C.int(o.quality), flag[o.subsampled], flag[o.progressive], &size)
	if file == nil {
		return nil, fmt.Errorf("libjpeg cannot encode a picture of %v", m.Rect.Size())
	}
	defer C.free(unsafe.Pointer(file))
	return C.GoBytes(unsafe.Pointer(file), C.int(size)), nil
}
