package row

import (
	"math"
	"testing"
)

func TestABoxThatWouldBlurNothingFails(t *testing.T) {
	for want, boxes := range map[string][][]float64{
		"":       {{0, 0, 1, 1}, {-0.01, 0.2, 0.3, 1.02}, {0.9, -0.2, 1.3, 0.1}},
		CauseBox: {nil, {0, 0, 1}, {0, math.NaN(), 1, 1}},
		CauseBoxRange: {
			{10, 20, 110, 140}, {0, 0, 50, 50}, {0.6, 0.1, 0.2, 0.5}, {0.1, 0.6, 0.5, 0.2}, {0, 0, 0, 0},
			{1, 0, 1.2, 1}, {0, -0.3, 1, 0}, {0, 0, math.Inf(1), 1}, {-1, -1, 0.2, 0.2},
		},
	} {
		for _, box := range boxes {
			if got := BoxCause(box); got != want {
				t.Errorf("%v gives %q", box, got)
			}
		}
	}
}
