package e2e_test

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/hub"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// guideKinds are those of the pictures that the guide meets, by their numbers. Only "good" ones may stay.
var guideKinds = []string{
	"placeholder", "good", "good", "placeholder", "good", "blank", "placeholder", "good", "blurred", "placeholder",
	"good", "dot", "placeholder", "good", "benchmark", "placeholder", "good", "uncaptioned", "good", "dead",
}

const guidePictures = 200

func guidePhoto(n int) *image.RGBA {
	return testpic.Noisy(testpic.Image(uint64(n), 400-n%2*100, 300+n%2*100), 12)
}

func guidePicture(n int) []byte {
	switch guideKinds[n%len(guideKinds)] {
	case "placeholder":
		page := testpic.Page(400, 400)
		testpic.Fill(page, image.Rect(120, 80, 280, 200), color.Gray{Y: 90})
		testpic.Write(page, image.Pt(60, 250), 32, color.Black, "image not available")
		return testpic.AsJPEG(testpic.Scaled(page, 0.7+float64(n%17)/20), 85)
	case "blank":
		return testpic.AsPNG(testpic.Page(300+n, 300))
	case "blurred":
		return testpic.AsJPEG(testpic.Blurred(guidePhoto(n), 2), 90)
	case "dot":
		var file bytes.Buffer
		_ = gif.Encode(&file, testpic.Page(1, 1), nil) // a buffer takes everything
		return file.Bytes()
	case "dead":
		return []byte("no picture")
	}
	return testpic.AsJPEG(guidePhoto(n), 90)
}

// guideList has 200,000 rows, half of them similar enough, so the guide samples about 100.
const guideList = `
import sys, os, pyarrow as pa, pyarrow.parquet as pq
folder, address, pictures, *kinds = sys.argv[1:]
os.makedirs(folder + "/data")
for part in range(2):
    rows = range(100_000 * part, 100_000 * (part + 1))
    numbers = [r // 2 % int(pictures) for r in rows]
    pq.write_table(pa.table({
        "url": [f"{address}{n}?row={r}" for r, n in zip(rows, numbers)],
        "text": [f"{kinds[n % len(kinds)]} {n}" if kinds[n % len(kinds)] != "uncaptioned" else " " for n in numbers],
        "clip_similarity_vitb32": [0.2 + r % 2 / 5 for r in rows],
    }), f"{folder}/data/part-{part}.parquet")
`

// guideCheck follows the guide's own Python. Each good picture that came is to be in one split, once.
const guideCheck = `
import pyarrow.parquet as pq
came = pq.read_table("raw/00000.parquet")["caption"].to_pylist()
kept = {name: [sample["txt"] for sample in split] for name, split in splits.items()}
assert {text.split(" ")[0] for text in came} >= {"good", "placeholder", "blank", "blurred", "dot", "benchmark", ""}, came
assert sorted(kept["train"] + kept["val"]) == sorted({text for text in came if text.startswith("good")}), kept
for sample in splits["val"]:
    assert "%dx%d" % sample["jpg"].size == sample["json"]["bucket"] and len(sample["json"]["transform"]) == 6
`

func TestTheGuideWorksAsItStands(t *testing.T) {
	t.Parallel()
	page := e2e.Manual(t, "docs/guide.md")
	blocks := regexp.MustCompile("(?s)```(sh|python)\n(.*?)```").FindAllStringSubmatch(page, -1)
	steps := []struct {
		onlyFrom string
		says     []string
	}{
		{"a list", []string{"core hours:"}},
		{"a list", []string{"--sample dropped", "The caption is empty in"}},
		{"a list", []string{"1 done of 1", "Nothing to resume", "Nothing to retry"}},
		{"a folder", []string{"95 images from 100 rows"}},
		{"", []string{"report.html", "soft.html"}},
		{"", []string{"Would remove", "removed as a repeated picture"}},
		{"", []string{"(100.0%)", "ready/val"}},
		{"", []string{"['train', 'val']", "(8, 256, 384, 3) 8", "(8, 384, 256, 3) 8"}},
	}
	if len(blocks) != len(steps) {
		t.Fatalf("the guide has %d blocks", len(blocks))
	}
	var pictures [guidePictures]func() []byte
	for n := range pictures {
		pictures[n] = sync.OnceValue(func() []byte { return guidePicture(n) })
	}
	for from, start := range map[string]func(*testing.T, []func() []byte) *e2e.World{"a list": guideFromList, "a folder": guideFromFolder} {
		t.Run("from "+from, func(t *testing.T) {
			t.Parallel()
			w := start(t, pictures[:])
			w.Env = append(w.Env, "PATH="+filepath.Dir(e2e.Binary())+":"+os.Getenv("PATH"))
			w.Must(os.Mkdir(w.Path("benchmark"), 0o777))
			for n := slices.Index(guideKinds, "benchmark"); n < guidePictures; n += len(guideKinds) {
				w.Write(fmt.Sprintf("benchmark/%d.jpg", n), string(testpic.AsJPEG(testpic.Scaled(guidePhoto(n), 0.7), 80)))
			}
			for i, block := range blocks {
				command := exec.Command("sh", "-ec", block[2])
				if block[1] == "python" {
					command = exec.Command(filepath.Join(testenv.ToolsDir(), "bin/python"), "-c", block[2]+guideCheck)
				}
				if cmp.Or(steps[i].onlyFrom, from) == from {
					w.StartCommand(command).Expect(0, steps[i].says...)
				}
			}
		})
	}
}

func guideFromList(t *testing.T, pictures []func() []byte) *e2e.World {
	byName := func(name string) []byte {
		n, _ := strconv.Atoi(name)
		return pictures[n]()
	}
	w := e2e.New(t, standin.Options{Picture: byName, Port: 8003}) // the sample goes by the URLs
	testenv.Python(t, guideList, append([]string{w.Path("hub"), w.Web.URL("http", "localhost", "/pic/"), fmt.Sprint(len(pictures))}, guideKinds...)...)
	server := hub.Start(hub.Options{})
	t.Cleanup(server.Close)
	server.Commit("kakaobrain/coyo-700m", "main", filesIn(w, w.Path("hub")))
	w.Env = append(w.Env, server.Env(w.Path("hf"))...)
	return w
}

func guideFromFolder(t *testing.T, pictures []func() []byte) *e2e.World {
	w := e2e.New(t, standin.Options{})
	w.Env = append(w.Env, "HF_HOME="+w.Path("hf"), "HF_HUB_OFFLINE=1")
	w.Must(os.Mkdir(w.Path("photos"), 0o777))
	for n, picture := range pictures[:100] {
		caption := fmt.Sprint(guideKinds[n%len(guideKinds)], " ", n)
		if strings.HasPrefix(caption, "uncaptioned") {
			caption = ""
		}
		w.Write(fmt.Sprintf("photos/%d.jpg", n), string(picture()))
		w.Write(fmt.Sprintf("photos/%d.txt", n), caption)
	}
	return w
}
