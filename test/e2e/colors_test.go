package e2e_test

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// worldOfOnePicture serves what a Python script has in the variable file.
func worldOfOnePicture(t *testing.T, script string) *e2e.World {
	file := testenv.Python(t, "import sys\n"+script+"\nsys.stdout.buffer.write(file)", repository(t))
	return e2e.New(t, standin.Options{Picture: func(string) []byte { return []byte(file) }})
}

func TestADatasetKeepsTheColorsThatItBeganWith(t *testing.T) {
	t.Parallel()
	w := worldOfOnePicture(t, `
exec(open(sys.argv[1] + "/worker/imaging/internal/profile/testdata/profiles.py").read())
out = io.BytesIO()
Image.new("RGB", (40, 30), (90, 160, 60)).save(out, "JPEG", icc_profile=profiles["adobe"])
file = out.getvalue()`)
	list, more := w.List("list.csv", 4, ""), w.List("more.csv", 2, "more=1")
	job := func(list, output string, flags ...string) []string {
		return w.Job("download", list, output, 2, append(flags, "--output_format", "files")...)
	}
	picture := func(dataset string, shard int) string {
		return readText(w, fmt.Sprintf("%s/%05d/%06d.jpg", dataset, shard, 10*shard))
	}
	w.Run(job(list, "new")...)
	w.Run(job(list, "old", "--range", "0", "--color_profiles", "ignore")...)
	converted, ignored := picture("new", 0), picture("old", 0)
	if converted == ignored {
		t.Fatal("the profile changed nothing")
	}
	for name, content := range allFiles(w, "old/_job") { // as an earlier release saved them
		if path.Ext(name) == ".json" {
			w.Write(path.Join("old/_job", name), regexp.MustCompile(`"color_profiles": ?"\w+",`).ReplaceAllString(string(content), ""))
		}
	}

	w.Run(job(list, "old")...)
	w.Start(job(more, "old", "--incremental_mode", "extend", "--color_profiles", "convert")...).Expect(1, "--color_profiles was ignore and is now convert")
	w.Run(job(more, "old", "--incremental_mode", "extend")...)
	w.Must(os.Remove(w.Path("old/00000/000000.jpg")))
	w.Run("verify", "old", "--repair")
	for shard := range 3 {
		if picture("old", shard) != ignored {
			t.Errorf("shard %d has other colours than the dataset began with", shard)
		}
	}

	w.Run(job(list, "kept", "--disable_all_reencoding")...)
	w.Run("export", "kept", "--output_folder", "anew", "--output_format", "files", "--image_size", "64", "--number_sample_per_shard", "2")
	if picture("anew", 0) != converted {
		t.Error("an export that encodes anew did not convert")
	}
}

func TestAVIFFilesComeWithAWarning(t *testing.T) {
	t.Parallel()
	w := worldOfOnePicture(t, `
import cv2, numpy
file = cv2.imencode(".avif", numpy.zeros((16, 16, 3), numpy.uint8))[1].tobytes()`)
	const warning = "skips `.avif` files"
	got := w.Run(w.Job("download", w.List("list.csv", 4, ""), "out", 2, "--disable_all_reencoding", "--keep_extension")...)
	if card := readText(w, "out/README.md"); strings.Count(got.Stderr, warning) != 1 || !strings.Contains(card, warning) {
		t.Errorf("the run said\n%s\nand the card says\n%s", got.Stderr, card)
	}
}
