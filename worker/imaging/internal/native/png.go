package native

import (
	"bytes"
	"image/png"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// DecodePNGInGo decodes any PNG file, and refuses a flawed one.
func DecodePNGInGo(a *raster.Arena, src []byte, f *container.PNG) (*raster.Image, error) {
	decoded, err := png.Decode(bytes.NewReader(src))
	if err != nil {
		return nil, err
	}
	m := raster.FromStd(a, decoded)
	if f.IsGray() {
		m.Model = raster.Gray // image/png spreads grey with alpha over three channels
	}
	m.Flattened = !f.OpaqueStill()
	return m, nil
}
