//go:build !cgo

package photos

import (
	"errors"
	"image"
	"time"
)

var errNoCgo = errors.New("the benchmark needs libjpeg-turbo; build it with CGO_ENABLED=1")

// Floor cannot be measured in this build.
func Floor([][]byte) (time.Duration, error) { return 0, errNoCgo }

func encodeJPEG(*image.RGBA, jpegOptions) ([]byte, error) { return nil, errNoCgo }
