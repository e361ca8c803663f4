package hub

import (
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const realClient = `
import sys
from huggingface_hub import HfApi, HfFileSystem, errors, hf_hub_download
token, stranger, commit = sys.argv[1:]

assert HfApi().dataset_info("org/open").sha == commit
assert len(HfApi().list_repo_files("org/open", repo_type="dataset")) == 5
fs = HfFileSystem()
assert len(fs.glob("datasets/org/open/data/**/*.parquet")) == 4
with fs.open("hf://datasets/org/open/data/deep/é #1.parquet", block_size=2) as file:
    file.seek(3)
    assert file.read(4) == b"3456"
assert fs.cat("hf://datasets/org/open@refs/convert/parquet/x.parquet") == b"converted"

def fetch(dataset, name, **more):
    try:
        return open(hf_hub_download(dataset, name, repo_type="dataset", **more)).read()
    except errors.HfHubHTTPError as error:
        return type(error).__name__

print(fetch("org/open", "list.txt"), fetch("org/open", "data/a.parquet"))
print(fetch("org/open", "none.txt"), fetch("org/open", "list.txt", revision="v9"))
print(fetch("org/gated", "a.parquet"), fetch("org/gated", "a.parquet", token=stranger), fetch("org/gated", "a.parquet", token=token))
print(fetch("org/none", "a.parquet"), fetch("org/none", "a.parquet", token=token))
`

func TestTheRealClientReadsIt(t *testing.T) {
	testenv.Isolated(t)
	h := Start(Options{PageSize: 2})
	defer h.Close()
	commit := h.Commit("org/open", "main", map[string][]byte{
		"list.txt": []byte("small"), "data/a.parquet": []byte("large"), "data/b.parquet": nil, "data/c.parquet": nil,
		"data/deep/é #1.parquet": []byte("0123456789"),
	})
	h.Commit("org/open", "refs/convert/parquet", map[string][]byte{"x.parquet": []byte("converted")})
	h.Commit("org/gated", "main", map[string][]byte{"a.parquet": []byte("granted")})
	h.Restrict("org/gated", Gated)
	h.Use(t)

	got := strings.Fields(testenv.Python(t, realClient, Token, StrangerToken, commit))
	// The client takes a bare 401 for a missing dataset only over HTTPS.
	want := "small large RemoteEntryNotFoundError RevisionNotFoundError GatedRepoError GatedRepoError granted HfHubHTTPError RepositoryNotFoundError"
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if counts := h.TakeCounts(); counts.Leaks > 0 || counts.CDN == 0 {
		t.Errorf("the CDN saw %+v", counts)
	}
}
