package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/testkit/hub"
	"github.com/img2dataset-go/img2dataset-go/internal/testkit/standin"
	"github.com/img2dataset-go/img2dataset-go/internal/testkit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

// guideList has 200,000 rows, half of them similar enough, so the guide samples about
// 100. A third of the rows show one placeholder, and a tenth are dead.
const guideList = `
import sys, os, pyarrow as pa, pyarrow.parquet as pq
os.makedirs(sys.argv[1] + "/data")
def url(row):
    return f"{sys.argv[2]}{0 if row % 3 == 0 else row}?row={row}" + ("&status=404" if row % 20 == 1 else "")
for part in range(2):
    rows = range(100_000 * part, 100_000 * (part + 1))
    columns = {"url": [url(r) for r in rows], "text": [f"picture {r}" for r in rows], "clip_similarity_vitb32": [0.2 + r % 2 / 5 for r in rows]}
    pq.write_table(pa.table(columns), f"{sys.argv[1]}/data/part-{part}.parquet")
`

func TestTheGuideWorksAsItStands(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{Picture: numberedByName, Port: 8003}) // the sample goes by the URLs
	testenv.Python(t, guideList, w.Path("hub"), w.Web.URL("http", "localhost", "/pic/"))
	server := hub.Start(hub.Options{})
	defer server.Close()
	server.Commit("kakaobrain/coyo-700m", "main", filesIn(w, w.Path("hub")))
	w.Env = append(w.Env, server.Env(w.Path("hf"))...)
	w.Env = append(w.Env, "PATH="+filepath.Dir(e2e.Binary())+":"+os.Getenv("PATH"))

	page, err := os.ReadFile(repository(t) + "/docs/guide.md")
	w.Must(err)
	blocks := regexp.MustCompile("(?s)```(sh|python)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	says := [][]string{
		{"core hours:"},
		{"--sample dropped", "one picture makes up"},
		{"1 done of 1", "Nothing to resume", "Nothing to retry"},
		{"report.html", "Would remove", "removed as a repeated picture"},
		{"(100.0%)"},
		{"(32, 224, 224, 3) 32"},
	}
	if len(blocks) != len(says) {
		t.Fatalf("the guide has %d blocks", len(blocks))
	}
	for i, block := range blocks {
		command := exec.Command("sh", "-ec", block[2])
		if block[1] == "python" {
			command = exec.Command(filepath.Join(testenv.ToolsDir(), "bin/python"), "-c", block[2])
		}
		w.StartCommand(command).Expect(0, says[i]...)
	}
	downloaded := causesOf(w, "coyo")
	if downloaded["removed as a repeated picture"] <= 20 {
		t.Errorf("the download has %v", downloaded)
	}
	expectCauses(w, "train", map[string]int{"success": downloaded["success"]})
}
