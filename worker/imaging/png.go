package imaging

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zlib"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

func openPNG(src []byte) (header, error) {
	f, err := container.ReadPNG(src)
	h := header{w: f.W, h: f.H, orientation: orientation(f.EXIF), sound: f.Sound, profile: f.Profile, channels: 3}
	if f.IsGray() {
		h.channels = 1
	}
	model, byRows := native.PNGModel(f)
	if !byRows {
		decode := func(t *task) (*raster.Image, error) { return native.DecodePNGInGo(t.arena, src, f) }
		h.general = fixedDecoder(pngInGoFootprint(f), decode)
		return h, err
	}
	h.general, h.byRows = pngByRows(f, model, false), true
	if native.HasISAL {
		h.quick = pngByRows(f, model, true)
	}
	return h, err
}

func pngByRows(f *container.PNG, model raster.Model, quick bool) *decoder {
	memory := func(t *task) footprint {
		const rows = 8 // some copies of one
		return footprint{direct: int64(f.DataSize) + padded(f.W, rows)*int64(f.Channels()*f.Depth)/8}.plus(t.rowsFootprint(model))
	}
	return &decoder{memory, func(t *task) (*raster.Image, error) {
		rows, err := t.codec.PNGRows(t.arena, f, t.keep, quick)
		if err != nil {
			return nil, err
		}
		return t.decodeRows(rows)
	}}
}

func pngInGoFootprint(f *container.PNG) footprint {
	pixels := padded(f.W, f.H)
	// image/png has one sample a pixel or four, and holds interlaced passes apart.
	perPixel := int64(max(f.Depth/8, 1))
	grayWithKey := f.Color == container.PNGGray && f.Transparency != nil
	if f.Channels() > 1 || grayWithKey {
		perPixel *= 4
	}
	if f.Interlaced {
		perPixel *= 2
	}
	return footprint{direct: 3 * pixels, garbage: perPixel * pixels}
}

// encodePNG appends a grey or RGB picture. Unlike image/png it has all ten
// levels, and it spends no time on choosing a filter for each row: on
// photographs the average of left and above is within a few percent of the best.
func encodePNG(a *raster.Arena, dst []byte, m *raster.Image, level int) []byte {
	const filterAverage = 3
	size := m.Model.Channels()
	raw := (1 + size*m.W) * m.H
	packed := bytes.NewBuffer(a.Bytes(raw + raw/64 + 1024)[:0])          // room even for noise
	z, _ := zlib.NewWriterLevel(packed, level)                           // New has checked the level, and a buffer takes any write
	row, above := make([]byte, size*(1+m.W)), make([]byte, size*(1+m.W)) // after a pixel of zeros
	filtered := make([]byte, 1+size*m.W)
	filtered[0] = filterAverage
	for y := range m.H {
		m.Interleave(row[size:], y, size)
		for i, v := range row[size:] {
			filtered[1+i] = v - byte((int(row[i])+int(above[size+i]))/2)
		}
		_, _ = z.Write(filtered)
		row, above = above, row
	}
	_ = z.Close()
	info := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(m.W)), uint32(m.H))
	info = append(info, 8, byte(size-1), 0, 0, 0) // colour type 0 is grey and 2 is RGB
	dst = slices.Grow(dst, packed.Len()+64)       // at once, with the other chunks
	dst = container.AppendPNGChunk(append(dst, container.PNGSignature...), "IHDR", info)
	return container.AppendPNGChunk(container.AppendPNGChunk(dst, "IDAT", packed.Bytes()), "IEND", nil)
}
