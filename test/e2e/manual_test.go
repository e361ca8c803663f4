package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func repository(t *testing.T) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// Commands for a cluster are shown as dry runs here, and run in cluster's tests.
func TestTheManualsCommandsWork(t *testing.T) {
	root := repository(t)
	blocks := regexp.MustCompile("(?s)```(sh|python)\n(.*?)```")
	for _, page := range []string{"README.md", "docs/start.md#recipes", "docs/start.md#moving-from-img2dataset", "docs/start.md#installing", "docs/recovery.md", "docs/clusters.md#launchers"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			w := world(t)
			redirect := publish(w)
			w.Env = append(w.Env, "PATH="+filepath.Dir(e2e.Binary())+":"+os.Getenv("PATH"), "PYTHONPATH="+root+"/python", "PYTHONDONTWRITEBYTECODE=1")
			text := e2e.Manual(t, page)
			if !strings.Contains(strings.Join(blocks.FindAllString(text, -1), ""), "--url_list") {
				w.Run("download", "urls.txt")
			}
			ran := 0
			for _, block := range blocks.FindAllStringSubmatch(text, -1) {
				script := strings.ReplaceAll(redirect(block[2]), "--detach", "--dry_run")
				switch {
				case block[1] == "python":
					// Each page's Python writes a dataset of its own, or reads one.
					script = strings.ReplaceAll(script, `"images"`, `"from-python"`)
					w.StartCommand(exec.Command(filepath.Join(testenv.ToolsDir(), "bin/python"), "-c", script)).Expect(0)
				case strings.HasPrefix(script, program):
					w.StartCommand(exec.Command("sh", "-ec", script)).Expect(0)
					ran++
				}
				if page == "docs/start.md#recipes" && strings.HasPrefix(script, program) {
					script = strings.ReplaceAll(script, program+" download", program+" estimate")
					w.StartCommand(exec.Command("sh", "-ec", script)).Expect(0, "images:      2 (100")
				}
			}
			datasets, _ := filepath.Glob(w.Path("*", "*_stats.json"))
			for _, stats := range datasets {
				expectCauses(w, filepath.Base(filepath.Dir(stats)), map[string]int{"success": 2})
			}
			if ran == 0 || len(datasets) == 0 {
				t.Errorf("%d blocks made %d datasets", ran, len(datasets))
			}
		})
	}
}

const program = "img2dataset-go"

func TestTheManualsLinksAndFlagsExist(t *testing.T) {
	root := repository(t)
	pages, _ := filepath.Glob(root + "/docs/*.md")
	options, err := os.ReadFile(root + "/docs/options.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range append(pages, root+"/README.md", root+"/CHANGELOG.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(string(text), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && e2e.Sections(t, target)[link[2]] == "" {
				t.Errorf("%s links to #%s, which %s does not have", page, link[2], target)
			}
		}
		// Other programs' flags have dashes between their words.
		for _, flag := range regexp.MustCompile("`(--[a-z]+_[a-z_0-9]*[a-z0-9])[` =]").FindAllStringSubmatch(string(text), -1) {
			if !strings.Contains(string(options), flag[1]) && !strings.HasSuffix(page, "performance.md") {
				t.Errorf("%s names %s, which is no option", page, flag[1])
			}
		}
	}
}

// The page of options is generated, and so does not count.
func TestTheManualStaysShort(t *testing.T) {
	const mostWords = 24_000
	pages, _ := filepath.Glob(repository(t) + "/docs/*.md")
	words := len(strings.Fields(e2e.Manual(t, "README.md")))
	for _, page := range pages {
		if name := filepath.Base(page); name != "options.md" {
			words += len(strings.Fields(e2e.Manual(t, "docs/"+name)))
		}
	}
	if words > mostWords {
		t.Errorf("the README and the manual have %d words, and may have %d", words, mostWords)
	}
}

func TestThePythonModulePassesOptionsAndRaises(t *testing.T) {
	w := world(t)
	list := w.Write("a b.csv", "link,it's\n"+w.Web.URL("http", "localhost", "/pic/a")+",x\n")
	got := testenv.Python(t, `
import sys, os, pathlib, json
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
os.environ["IMG2DATASET_GO"] = sys.argv[2]
import img2dataset_go
out = pathlib.Path(sys.argv[4])
img2dataset_go.download(sys.argv[3], 32, out, url_col="link", caption_col=None, save_additional_columns=["it's"], extract_exif=False,
    max_aspect_ratio=float("inf"), disallowed_header_directives=[], compute_hash=None, header=["X-Key: 1"], quiet=True)
meta = json.loads((out / "00000/000000000.json").read_text())
print(meta["it's"], meta["width"], "exif" in meta, "sha256" in meta)
try:
    img2dataset_go.download(url_list="missing.txt")
except img2dataset_go.DownloadError as error:
    print(error.returncode)`, repository(t)+"/python", e2e.Binary(), list, w.Path("out"))
	if !strings.HasSuffix(got, "x 32 False False\n1\n") || w.Web.Header("/pic/a").Get("X-Key") != "1" {
		t.Errorf("got %s", got)
	}
}

// The examples are built as a module of their own, so they can use nothing internal.
func TestTheLibraryWorksFromAnotherModule(t *testing.T) {
	w, root := world(t), repository(t)
	w.Env = nil // which would move the build cache
	for _, name := range []string{"go.mod", "go.sum", "distribute/example_test.go"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		w.Must(err)
		w.Write(filepath.Base(name), string(text))
	}
	const module = "github.com/img2dataset-go/img2dataset-go"
	w.StartCommand(exec.Command("go", "mod", "edit", "-module", "example.test/user", "-require", module+"@v0.0.0", "-replace", module+"="+root)).Expect(0)
	w.StartCommand(exec.Command("go", "test", "-vet=off", "-v", ".")).Expect(0, "PASS: ExampleDownload", "PASS: ExampleLauncher")
}

func TestMetricsFollowTheRun(t *testing.T) {
	w, g := gated(t, 5)
	const address = "127.0.0.99:9100"
	p := w.Start(w.Job("download", w.List("list.csv", 9, ""), "out", 9, "--metrics_addr", address, "--timeout", "100")...)
	w.Await("the metrics show five images", func() bool {
		response, err := http.Get(fmt.Sprintf("http://%s/metrics", address))
		if err != nil {
			return false
		}
		defer response.Body.Close() //nolint:errcheck // only read
		text, _ := io.ReadAll(response.Body)
		return strings.Contains(string(text), "\nimg2dataset_images_total 5\n") && strings.Contains(string(text), "\nimg2dataset_rows_expected 9\n")
	})
	close(g.opened)
	p.Expect(0)
}
