package native

import "github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"

// widenRange takes lossy WebP's samples, 16 to 235 for luma and 16 to 240 for
// chroma, to the full range.
func widenRange(m *raster.Image) *raster.Image {
	var luma, chroma [256]byte
	for v := range 256 {
		luma[v] = byte(min(max(((v-16)*255+109)/219, 0), 255))
		chroma[v] = byte(min(max(((v-128)*255+128*224+112)/224, 0), 255))
	}
	for i, table := range []*[256]byte{&luma, &chroma, &chroma} {
		for y := range m.Planes[i].H {
			row := m.Planes[i].Row(y)
			for x, v := range row {
				row[x] = table[v]
			}
		}
	}
	return m
}

// flattenYCbCr blends a 4:2:0 picture onto white.
func flattenYCbCr(a *raster.Arena, m *raster.Image, alpha raster.Plane) *raster.Image {
	out := raster.NewImage(a, raster.YCbCr, m.W, m.H)
	out.Flattened = true
	for y := range m.H {
		opacity, from, to := alpha.Row(y), m.Planes[0].Row(y), out.Planes[0].Row(y)
		for x, v := range opacity {
			to[x] = raster.OnWhite(from[x], v)
		}
		for i := 1; i < 3; i++ {
			from, to = m.Planes[i].Row(y/2), out.Planes[i].Row(y)
			for x, v := range opacity {
				to[x] = byte((uint(from[x/2])*uint(v) + 128*uint(255-v) + 127) / 255)
			}
		}
	}
	return out
}
