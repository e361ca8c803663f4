//go:build cgo

package photos

import (
	"bytes"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestCutIsRepeatableAndFloorReadsIt(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.JPG"), testpic.JPEG(1, 600, 400), 0o666); err != nil {
		t.Fatal(err)
	}
	sources, err := Sources(dir)
	if err != nil {
		t.Fatal(err)
	}
	var runs [2][][]byte
	for i := range runs {
		out := t.TempDir()
		if err := Cut(sources, "jpeg", 2, out); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"000000.jpg", "000001.jpg"} {
			file, err := os.ReadFile(filepath.Join(out, name))
			if err != nil {
				t.Fatal(err)
			}
			runs[i] = append(runs[i], file)
		}
	}
	for i, file := range runs[0] {
		c, _, err := image.DecodeConfig(bytes.NewReader(file))
		if err != nil || max(c.Width, c.Height) != 500 || len(file) < 65_000 || len(file) > 160_000 {
			t.Errorf("picture %d is %dx%d and %d bytes: %v", i, c.Width, c.Height, len(file), err)
		}
		if !bytes.Equal(file, runs[1][i]) {
			t.Errorf("picture %d differs between runs", i)
		}
	}
	if floor, err := Floor(runs[0]); err != nil || floor <= 0 {
		t.Errorf("Floor = %v, %v", floor, err)
	}
	if _, err := Floor([][]byte{testpic.PNG(1, 8, 8)}); err == nil {
		t.Error("Floor took a PNG file")
	}
}

func TestSetsHaveTheirShapes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	kinds, smallest, largest := map[string]bool{}, 4000, 0
	for range 2000 {
		if r, _ := recipeFor("large", rng); r.w*r.h < 4e6 || r.jpeg.progressive {
			t.Fatalf("large: %+v", r)
		}
		r, _ := recipeFor("mixed", rng)
		if r.extension == "jpg" && r.jpeg.progressive {
			r.extension = "progressive"
		}
		kinds[r.extension], smallest, largest = true, min(smallest, max(r.w, r.h)), max(largest, r.w, r.h)
	}
	if len(kinds) != 4 || smallest != 100 || largest != 4000 {
		t.Errorf("mixed has %v, from %d to %d pixels", kinds, smallest, largest)
	}
}

func TestEmptyFolderNamesTheWayOut(t *testing.T) {
	if _, err := Sources(t.TempDir()); err == nil || !strings.Contains(err.Error(), "--images") {
		t.Errorf("got %v", err)
	}
}
