package row

import (
	"math"
	"slices"
)

// BoxCause returns why a box fails its row, or "": better no picture than an unblurred one.
// A box is x_min, y_min, x_max and y_max, in fractions of the picture.
func BoxCause(box []float64) string {
	// A detector may put a face at the edge partly outside. Pixels and percentages go further.
	const overshoot = 0.5
	if len(box) != 4 || slices.ContainsFunc(box, math.IsNaN) {
		return CauseBox
	}
	isFractions := slices.Min(box) >= -overshoot && slices.Max(box) <= 1+overshoot
	coversSome := max(box[0], 0) < min(box[2], 1) && max(box[1], 0) < min(box[3], 1)
	if !isFractions || !coversSome {
		return CauseBoxRange
	}
	return ""
}
