package imaging

import (
	"image"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// mostShownWhole is the most pixels that a picture has which could be reduced row by
// row, and is held whole for a viewer. A larger one is decoded twice.
const mostShownWhole = 4 << 20

// decodeRows reduces a picture as its rows come, where the task needs no more of it.
func (t *task) decodeRows(rows raster.Rows) (*raster.Image, error) {
	size, filter := t.reducedSize()
	if filter == nil {
		return rows.Whole(t.arena)
	}
	return rows.Reduced(t.arena, size.X, size.Y, filter, t.resample)
}

// reducedSize returns no filter if the picture is needed whole.
func (t *task) reducedSize() (image.Point, raster.Filter) {
	size := image.Pt(t.layout.x.Scaled, t.layout.y.Scaled)
	if t.orientation.Swap {
		size.X, size.Y = size.Y, size.X
	}
	switch {
	case t.viewOnly && t.tooLargeToShow():
		by := max(1, min(t.w, t.h)/(2*max(t.viewer.Detail, cheapDetail)))
		return image.Pt(t.w/by, t.h/by), raster.Area
	case t.viewer.See == nil && t.layout.shrinks():
		return size, t.filter()
	}
	return image.Pt(t.w, t.h), nil
}

func (t *task) tooLargeToShow() bool {
	return t.byRows && int64(t.w)*int64(t.h) > mostShownWhole
}

// rowsFootprint counts the planes of decodeRows.
func (t *task) rowsFootprint(model raster.Model) footprint {
	planes := int64(model.Channels())
	size, filter := t.reducedSize()
	f := footprint{direct: planes * padded(size.X, size.Y)}
	if filter != nil {
		f.direct += planes * padded(t.w, raster.WindowRows(t.w, t.h, size.Y))
		f.direct += perWeightedPixel * int64(t.w+t.h+size.X+size.Y)
	}
	return f
}
