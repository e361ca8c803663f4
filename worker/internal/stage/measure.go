package stage

import (
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// The measures keep to whole numbers until their last step, so that every machine gives the same.

const (
	// sharpnessSide is the longer side at which sharpness is taken.
	sharpnessSide = 256
	// points is how many colours stand for a picture.
	points = 1024
)

func newSharpness(s Setup) (*Stage, error) {
	return newMeasure(s, row.SharpnessColumn, Stage{Detail: sharpnessSide}, sharpness)
}

func newContrast(s Setup) (*Stage, error) {
	return newMeasure(s, row.ContrastColumn, Stage{Colors: true}, contrast)
}

func newColorfulness(s Setup) (*Stage, error) {
	return newMeasure(s, row.ColorfulnessColumn, Stage{Colors: true}, colorfulness)
}

// newMeasure completes a stage that says what the measure needs of a view.
func newMeasure(s Setup, name string, stage Stage, measure func(imaging.View) float64) (*Stage, error) {
	if !slices.Contains(s.Config.Measure, name) {
		return nil, nil
	}
	stage.Columns = []row.Column{{Name: name, Type: row.Float64}}
	stage.See = func(w *Work, view imaging.View) { w.Outcome.Set(name, math.Round(100*measure(view))/100) }
	return &stage, nil
}

// sharpness is the variance of the luma's Laplacian, with the longer side at sharpnessSide.
// A smaller picture counts as if it were enlarged smoothly.
func sharpness(view imaging.View) float64 {
	const period = 11 // of the rows that count; it shares no factor with JPEG's blocks
	view, _ = view.Unturned()
	size := view.Size()
	longer := max(size.X, size.Y)
	if longer > sharpnessSide {
		size = size.Mul(sharpnessSide).Add(image.Pt(longer/2, longer/2)).Div(longer)
	}
	if min(size.X, size.Y) < 3 {
		return 0
	}
	luma := view.Bands(size.X, size.Y, 3, period)
	var laplacian tally
	for y := 1; y < luma.Rect.Dy()-1; y += 3 {
		above, at, below := luma.Pix[(y-1)*luma.Stride:][:size.X], luma.Pix[y*luma.Stride:][:size.X], luma.Pix[(y+1)*luma.Stride:][:size.X]
		for x := 1; x < len(at)-1; x++ {
			laplacian = laplacian.with(int(above[x]) + int(below[x]) + int(at[x-1]) + int(at[x+1]) - 4*int(at[x]))
		}
	}
	share := float64(min(longer, sharpnessSide)) / sharpnessSide
	return laplacian.variance() * share * share * share * share
}

// contrast is the standard deviation of the luma.
func contrast(view imaging.View) float64 {
	var colors [points]color.RGBA
	view.Colors(colors[:])
	var luma tally
	for _, c := range &colors {
		luma = luma.with((299*int(c.R) + 587*int(c.G) + 114*int(c.B) + 500) / 1000)
	}
	return math.Sqrt(luma.variance())
}

// colorfulness is Hasler and Süsstrunk's: the spread of red against green and of yellow
// against blue, and 0.3 of their mean.
func colorfulness(view imaging.View) float64 {
	var colors [points]color.RGBA
	view.Colors(colors[:])
	var red, yellow tally // both doubled
	for _, c := range &colors {
		red = red.with(2 * (int(c.R) - int(c.G)))
		yellow = yellow.with(int(c.R) + int(c.G) - 2*int(c.B))
	}
	spread := math.Sqrt(red.variance() + yellow.variance())
	mean := math.Sqrt(float64(red.sum*red.sum+yellow.sum*yellow.sum)) / points
	return (spread + float64(0.3*mean)) / 2
}

type tally struct{ count, sum, squares int }

func (m tally) with(value int) tally {
	return tally{m.count + 1, m.sum + value, m.squares + value*value}
}

func (m tally) variance() float64 {
	return float64(m.count*m.squares-m.sum*m.sum) / float64(m.count*m.count)
}
