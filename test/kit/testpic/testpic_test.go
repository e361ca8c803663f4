package testpic

import (
	"bytes"
	"image"
	"testing"
)

func TestPicturesAreValidAndSeeded(t *testing.T) {
	for format, draw := range map[string]func(uint64, int, int) []byte{"jpeg": JPEG, "png": PNG} {
		for _, size := range []image.Point{{1, 1}, {3, 90}, {120, 80}} {
			img, got, err := image.Decode(bytes.NewReader(draw(1, size.X, size.Y)))
			if err != nil || got != format || img.Bounds().Size() != size {
				t.Errorf("%s of %v: decoded as %q, %v", format, size, got, err)
			}
		}
		if !bytes.Equal(draw(1, 40, 30), draw(1, 40, 30)) || bytes.Equal(draw(1, 40, 30), draw(2, 40, 30)) {
			t.Errorf("%s: the seed alone should decide the picture", format)
		}
	}
}
