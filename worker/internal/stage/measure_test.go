package stage

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func runnerFor(t testing.TB, c config.Config) *Runner {
	r, err := NewRunner(Setup{Config: c, Threads: 1}, ForStored())
	must(t, err)
	return r
}

// measured returns the measures in the order of row.Measures.
func measured(t *testing.T, file []byte, known row.Outcome) (values [3]float64) {
	t.Helper()
	c := config.Default()
	c.Measure = row.Measures()
	w := Work{Body: file, Known: known}
	runnerFor(t, c).RunStages(t.Context(), &w)
	for i, name := range c.Measure {
		var ok bool
		values[i], ok = w.Outcome.Columns[name].(float64)
		if !ok {
			t.Fatalf("there is no %s: %s", name, w.Outcome.Error)
		}
	}
	return values
}

func TestMeasuresOfPlainPictures(t *testing.T) {
	red := testpic.Page(300, 200)
	testpic.Fill(red, red.Rect, color.RGBA{R: 200, A: 255})
	stripes := testpic.Page(256, 256)
	for x := 0; x < 256; x += 2 {
		testpic.Fill(stripes, image.Rect(x, 0, x+1, 256), color.Black)
	}
	for name, test := range map[string]struct {
		picture image.Image
		want    [3]float64
	}{
		"blank":     {testpic.Page(640, 480), [3]float64{}},
		"one pixel": {testpic.Page(1, 1), [3]float64{}},
		"a line":    {testpic.Page(3000, 2), [3]float64{}},
		"red":       {red, [3]float64{0, 0, 0.3 * math.Hypot(200, 100)}},
		"stripes":   {stripes, [3]float64{510 * 510, 127.5, 0}},
	} {
		got := measured(t, testpic.AsPNG(test.picture), row.Outcome{})
		for i, want := range test.want {
			if math.Abs(got[i]-want) > want/1000 {
				t.Errorf("%s has %v, want %v", name, got, test.want)
			}
		}
	}
}

func TestMeasuresHoldAcrossSizesAndBorders(t *testing.T) {
	picture := testpic.Image(3, 512, 256)
	want := measured(t, testpic.AsJPEG(picture, 95), row.Outcome{})
	bordered := testpic.Page(512, 384)
	draw.Draw(bordered, image.Rect(0, 64, 512, 320), picture, image.Point{}, draw.Src)
	for name, got := range map[string][3]float64{
		"enlarged": measured(t, testpic.AsJPEG(testpic.Scaled(picture, 2), 95), row.Outcome{}),
		"as PNG":   measured(t, testpic.AsPNG(picture), row.Outcome{}),
		"bordered": measured(t, testpic.AsJPEG(bordered, 95), row.Outcome{OriginalWidth: 1000, OriginalHeight: 500}),
	} {
		for i, tolerance := range []float64{0.3, 0.03, 0.03} { // enlarging softens the grain
			if math.Abs(got[i]/want[i]-1) > tolerance {
				t.Errorf("%s it has %v, want about %v", name, got, want)
			}
		}
	}
	for name, soft := range map[string]image.Image{"blurred": testpic.Blurred(picture, 3), "a thumbnail": testpic.Scaled(picture, 0.125)} {
		if got := measured(t, testpic.AsPNG(soft), row.Outcome{}); got[0] > want[0]/10 {
			t.Errorf("%s it has a sharpness of %v, against %v", name, got[0], want[0])
		}
	}
}

func TestAKnownColumnIsNotMeasuredAgain(t *testing.T) {
	known := row.Outcome{Columns: map[string]any{row.ContrastColumn: 7.0}}
	if got := measured(t, testpic.JPEG(1, 300, 200), known); got[1] != 7 || got[0] == 0 || len(known.Columns) != 1 {
		t.Errorf("got %v, and the known columns are %v", got, known.Columns)
	}
}

func namesIn(t testing.TB, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	return names
}

func readFile(t testing.TB, name string) []byte {
	data, err := os.ReadFile(name)
	must(t, err)
	return data
}

var photoFolder = flag.String("photos", "", "a folder of real photographs, in place of those that are made")

// rankScript prints the rank correlation of each measure, and last that of sharpness against
// the Laplacian of the picture at its own size.
const rankScript = `
import cv2, json, numpy as np, sys
ours, theirs = [], []
for name, (sharpness, contrast, colorfulness) in json.load(open(sys.argv[1])).items():
    picture = cv2.imread(name)
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    scale = 256 / max(grey.shape)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    blue, green, red = cv2.split(picture.astype(float))
    rg, yb = red - green, (red + green) / 2 - blue
    colorful = np.hypot(rg.std(), yb.std()) + 0.3 * np.hypot(rg.mean(), yb.mean())
    theirs.append([cv2.Laplacian(small, cv2.CV_64F).var(), grey.std(), colorful, cv2.Laplacian(grey, cv2.CV_64F).var()])
    ours.append([sharpness, contrast, colorfulness, sharpness])
ranks = [np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0).T for values in (ours, theirs)]
print(json.dumps([np.corrcoef(a, b)[0, 1] for a, b in zip(*ranks)]))
`

func TestMeasuresRankAsOpenCVs(t *testing.T) {
	dir := cmp.Or(*photoFolder, t.TempDir())
	for i := 0; i < 16 && *photoFolder == ""; i++ {
		picture := testpic.Noisy(testpic.Image(uint64(i), 320, 240), float64(i))
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".jpg")), testpic.AsJPEG(picture, 90), 0o666))
	}
	ours := map[string][3]float64{}
	for _, name := range namesIn(t, dir) {
		ours[name] = measured(t, readFile(t, name), row.Outcome{})
	}
	data, err := json.Marshal(ours)
	must(t, err)
	file := filepath.Join(t.TempDir(), "ours.json")
	must(t, os.WriteFile(file, data, 0o666))
	var correlations []float64
	must(t, json.Unmarshal([]byte(testenv.Python(t, rankScript, file)), &correlations))
	t.Logf("rank correlations of %v, and of sharpness at full size: %.3f", row.Measures(), correlations)
	if slices.Min(correlations[:3]) < 0.97 {
		t.Error("a measure ranks the pictures otherwise")
	}
}
