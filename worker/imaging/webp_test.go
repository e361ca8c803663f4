package imaging

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// withPhotographs returns a folder with some, named N.jpg.
func withPhotographs(t *testing.T) string {
	dir := t.TempDir()
	for i, src := range photographs(t, "jpeg", 6) {
		writeFile(t, filepath.Join(dir, fmt.Sprint(i, ".jpg")), src)
	}
	return dir
}

// Low qualities have the blocks that would show without deblocking.
const makeWebPs = `
import sys, glob, cv2
for name in glob.glob(sys.argv[1] + "/*.jpg"):
    for quality in 5, 50, 90:
        cv2.imwrite(f"{name}.{quality}.webp", cv2.imread(name), [cv2.IMWRITE_WEBP_QUALITY, quality])
`

func TestQualityOfShrunkWebP(t *testing.T) {
	dir := withPhotographs(t)
	testenv.Python(t, makeWebPs, dir)
	var sources [][]byte
	for _, name := range namesIn(t, dir) {
		if filepath.Ext(name) == ".webp" {
			sources = append(sources, readFile(t, name))
		}
	}
	checkQualityBound(t, sources)
}

// Prints, for each quality, how much larger our files are than OpenCV's would be at their PSNR.
const measureWebPCost = `
import sys, glob, cv2, numpy as np
def point(exact, file): return np.log(len(file)), cv2.PSNR(exact, cv2.imdecode(file, cv2.IMREAD_COLOR))
for quality in map(int, sys.argv[2:]):
    points = []
    for name in glob.glob(sys.argv[1] + "/*.jpg"):
        ours = np.fromfile(f"{name}.{quality}", np.uint8)
        exact = cv2.resize(cv2.imread(name), cv2.imdecode(ours, cv2.IMREAD_COLOR).shape[1::-1], interpolation=cv2.INTER_AREA)
        theirs = [cv2.imencode(".webp", exact, [cv2.IMWRITE_WEBP_QUALITY, q])[1] for q in (quality, quality - 10)]
        points.append([point(exact, file) for file in [ours] + theirs])
    (size, psnr), (usual_size, usual_psnr), (lower_size, lower_psnr) = np.mean(points, axis=0)
    print(np.exp(size - usual_size - (psnr - usual_psnr) * (usual_size - lower_size) / (usual_psnr - lower_psnr)))
`

func TestWebPIsAboutAsSmallAsOpenCVs(t *testing.T) {
	dir, qualities := withPhotographs(t), []string{"50", "80", "95", "100"}
	for _, name := range namesIn(t, dir) {
		for _, quality := range qualities {
			pic, err := process(t, readFile(t, name), func(o *Options) {
				o.Mode, o.Format = "keep_ratio_largest", "webp"
				o.Quality, _ = strconv.Atoi(quality)
			})
			if err != nil {
				t.Fatal(err)
			}
			writeFile(t, name+"."+quality, pic.Data)
		}
	}
	costs := strings.Fields(testenv.Python(t, measureWebPCost, append([]string{dir}, qualities...)...))
	for i, quality := range qualities {
		cost, err := strconv.ParseFloat(costs[i], 64)
		t.Logf("quality %s: %.3f times the size at equal PSNR", quality, cost)
		if err != nil || cost > 1.05 {
			t.Errorf("quality %s: the files are too large (%v)", quality, err)
		}
	}
}
