package likeness

import (
	"bytes"
	"image"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// see shows a stored picture with the size of its original.
func see(t *testing.T, o row.Outcome, look func(imaging.View, image.Point)) {
	t.Helper()
	h, err := NewDecoder(config.Default())
	if err != nil {
		t.Fatal(err)
	}
	shown := false
	err = h.See(t.Context(), o.Image, func(view imaging.View) {
		shown = true
		look(view, image.Pt(o.OriginalWidth, o.OriginalHeight))
	})
	if err != nil || !shown {
		t.Fatalf("it was not shown: %v", err)
	}
}

// A treatment is a way in which a dataset may hold a file.
type treatment func(t *testing.T, file []byte) row.Outcome

func untouched(_ *testing.T, file []byte) row.Outcome { return row.Outcome{Image: file} }

func resized(mode string, size, quality int) treatment {
	return func(t *testing.T, file []byte) row.Outcome {
		o := inMode(mode)
		o.Size, o.Quality, o.Orient = size, quality, true
		return stored(t, file, o)
	}
}

// cut keeps the middle, at the share of each side that keep gives for a size.
func cut(keep func(w, h float64) (across, down float64)) treatment {
	return func(t *testing.T, file []byte) row.Outcome {
		o := resized("keep_ratio", 256, 95)(t, file)
		m := pixelsOf(t, o.Image)
		size := m.Bounds().Size()
		across, down := keep(float64(size.X), float64(size.Y))
		margin := image.Pt(int(float64(size.X)*(1-across)/2), int(float64(size.Y)*(1-down)/2))
		part := image.Rectangle{Min: margin, Max: size.Sub(margin)}
		o.Image = testpic.AsJPEG(scaled(m, part, part.Size()), 90)
		return o
	}
}

func toShape(ratio float64) treatment {
	return cut(func(w, h float64) (float64, float64) {
		wanted := ratio
		if h > w {
			wanted = 1 / ratio
		}
		return min(h*wanted/w, 1), min(w/wanted/h, 1)
	})
}

// asFile forgets the original's size.
func asFile(treat treatment) treatment {
	return func(t *testing.T, file []byte) row.Outcome { return row.Outcome{Image: treat(t, file).Image} }
}

func stretched(t *testing.T, file []byte) row.Outcome {
	m := pixelsOf(t, resized("keep_ratio", 256, 95)(t, file).Image)
	return row.Outcome{Image: testpic.AsJPEG(scaled(m, m.Bounds(), image.Pt(224, 224)), 90)}
}

// onWhite makes a product's picture: a small disc of the file, in the middle of a page.
func onWhite(treat treatment) treatment {
	return func(t *testing.T, file []byte) row.Outcome {
		const radius = 70
		m := pixelsOf(t, file)
		disc, page := scaled(m, m.Bounds(), image.Pt(2*radius, 2*radius)), testpic.Page(600, 450)
		for y := -radius; y < radius; y++ {
			for x := -radius; x < radius; x++ {
				if x*x+y*y < radius*radius {
					page.Set(300+x, 225+y, disc.At(radius+x, radius+y))
				}
			}
		}
		return treat(t, testpic.AsJPEG(page, 85))
	}
}

func referencesOf(t *testing.T, outcomes []row.Outcome) *References {
	var made References
	for i, o := range outcomes {
		see(t, o, func(view imaging.View, original image.Point) { made.Add(i, Sketches(view, original)...) })
	}
	var file bytes.Buffer
	if err := made.Save(&file); err != nil {
		t.Fatal(err)
	}
	loaded, err := LoadReferences(&file)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestPhotographsAreFoundAmongReferences(t *testing.T) {
	files := originals(t)
	if *photoFolder == "" {
		files = files[:4]
	}
	border, crop := resized("border", 256, 95), resized("center_crop", 256, 95)
	for _, c := range []struct {
		name            string
		source, dataset treatment
	}{
		{"original, border", untouched, border},
		{"original, not turned", untouched, func(t *testing.T, file []byte) row.Outcome { return stored(t, file, inMode("keep_ratio")) }},
		{"original, poor border", untouched, resized("border", 128, 50)},
		{"original, center_crop", untouched, crop},
		{"original, 9:7", untouched, toShape(9.0 / 7)},
		{"border as a file, original", asFile(border), untouched},
		{"border as a file, border as a file", asFile(border), asFile(resized("border", 384, 75))},
		{"center_crop, border", crop, border},
		{"9:7, center_crop", toShape(9.0 / 7), crop},
		{"middle 7/8, border", asFile(cut(func(_, _ float64) (float64, float64) { return 0.875, 0.875 })), border},
		{"stretched square, border", stretched, border},
		{"discs on white: original, border", onWhite(untouched), onWhite(border)},
		{"discs on white: center_crop, border", onWhite(crop), onWhite(border)},
	} {
		t.Run(c.name, func(t *testing.T) { holdAgainstEachOther(t, files, c.source, c.dataset) })
	}
}

// holdAgainstEachOther has each half be the source in turn, so that the other shows what strangers come to.
func holdAgainstEachOther(t *testing.T, files [][]byte, source, dataset treatment) {
	var halves [2][]row.Outcome
	for i, file := range files {
		halves[i%2] = append(halves[i%2], source(t, file))
	}
	references := [2]*References{referencesOf(t, halves[0]), referencesOf(t, halves[1])}
	found, strangers := 0, 0
	for i, file := range files {
		see(t, dataset(t, file), func(view imaging.View, original image.Point) {
			if number, ok := references[i%2].Find(view, original); ok && number == i/2 {
				found++
			}
			if _, ok := references[1-i%2].Find(view, original); ok {
				strangers++
			}
		})
	}
	t.Logf("%d of %d found, and %d taken for a stranger", found, len(files), strangers)
	if 100*found < 99*len(files) || strangers > 0 {
		t.Error("too few were found, or the wrong ones")
	}
}

func TestASignIsAReferenceButAPlainPictureIsNot(t *testing.T) {
	sign, plain := placeholders()["ring"], testpic.Page(300, 200)
	references := referencesOf(t, []row.Outcome{{Image: testpic.AsPNG(plain)}, {Image: testpic.AsPNG(sign)}})
	for m, want := range map[image.Image]bool{sign: true, plain: false, placeholders()["words"]: false} {
		see(t, storedAll(t, "border", m)[0], func(view imaging.View, original image.Point) {
			if number, found := references.Find(view, original); found != want || found && number != 1 {
				t.Errorf("got %d, %t; want %t", number, found, want)
			}
		})
	}
}
