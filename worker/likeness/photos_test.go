package likeness

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/test/kit/photos"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

var photoFolder = flag.String("photos", "", "a folder of different photographs, in place of made-up ones")

func originals(t *testing.T) (files [][]byte) {
	if *photoFolder == "" {
		for seed := range uint64(8) {
			files = append(files, testpic.JPEG(seed, 400, 300))
		}
		return files
	}
	names, err := photos.Sources(*photoFolder)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		file, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return files
}

func pixelsOf(t *testing.T, file []byte) image.Image {
	m, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// copyOf scales by 0.3 to 2, and encodes as JPEG or WebP of quality 40 to 95, or as PNG.
func copyOf(t *testing.T, file []byte, r *rand.Rand) []byte {
	m := testpic.Scaled(pixelsOf(t, file), 0.3*math.Pow(2/0.3, r.Float64()))
	quality := 40 + r.IntN(56)
	switch r.IntN(5) {
	case 0:
		return testpic.AsPNG(m)
	case 1:
		return stored(t, testpic.AsPNG(m), imaging.Options{Mode: "no", Format: "webp", Quality: quality}).Image
	}
	return testpic.AsJPEG(m, quality)
}

func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// search takes files that come in pairs through a download and a search for copies. It
// counts those that go for their partner, and for another.
func search(t *testing.T, mode string, files [][]byte) (forPartner, forOther int) {
	space := &sorter.Space{Dir: t.TempDir()}
	defer space.Close() //nolint:errcheck // scratch
	finder := similar.New(t.Context(), space, nil)
	outcomes := make([]row.Outcome, len(files))
	for i, file := range files {
		o := stored(t, file, inMode(mode))
		outcomes[i] = o
		if err := finder.Add(hashOf(t, o), int64(o.OriginalWidth*o.OriginalHeight), uint64(i)); err != nil {
			t.Fatal(err)
		}
	}
	judge := judgeOf(t, func(id uint64) (row.Outcome, error) { return outcomes[id], nil })
	before := cpuTime(t)
	err := finder.Finish(judge.Keepers, func(id, kept uint64) error {
		if id/2 == kept/2 {
			forPartner++
		} else {
			forOther++
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	each := (cpuTime(t) - before) / time.Duration(len(files)/2)
	t.Logf("%s: of %d pairs, %d lost one, and %d went for a stranger; %v of CPU a pair", mode, len(files)/2, forPartner, forOther, each)
	return forPartner, forOther
}

func TestCopiesOfPhotographsAreFound(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	var files [][]byte
	for _, file := range originals(t) {
		files = append(files, file, copyOf(t, file, r))
	}
	for _, mode := range []string{"border", "no", "keep_ratio", "center_crop"} {
		if found, wrong := search(t, mode, files); 100*found < 95*len(files)/2 || wrong > 0 {
			t.Errorf("%s: too few were found, or the wrong ones", mode)
		}
	}
}

func TestPhotographsWithAnotherCaptionStay(t *testing.T) {
	var files [][]byte
	for i, file := range originals(t) {
		m := pixelsOf(t, file)
		for _, year := range []int{2019, 2024} {
			files = append(files, testpic.AsJPEG(testpic.Captioned(m, fmt.Sprint("SUMMER ", year)), 75+i%20))
		}
	}
	if lost, wrong := search(t, "border", files); lost+wrong > 0 {
		t.Error("some were taken for copies")
	}
}
