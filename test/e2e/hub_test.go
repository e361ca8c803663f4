package e2e_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/hub"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

func TestResumeReadsTheHubAtThePinnedCommit(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{})
	server := hub.Start(hub.Options{})
	defer server.Close()
	w.Env = append(w.Env, server.Env(w.Path("hf"))...)
	list, err := os.ReadFile(w.List("list.csv", 30, ""))
	w.Must(err)
	files := map[string][]byte{"data/a.csv": list}
	first := server.Commit("org/set", "main", files)
	server.Restrict("org/set", hub.Gated)
	const location = "hf://datasets/org/set/data/*.csv"

	w.Start(w.Job("download", location, "out", 10)...).Expect(1, "gated", "HF_TOKEN")
	w.Write("hf/token", hub.Token)
	said := w.Run(w.Job("download", location, "out", 10, "--range", "0")...).Stderr
	said += w.Run(w.Job("prepare", location, "plan", 10, "--range", "0")...).Stderr

	server.Commit("org/set", "main", map[string][]byte{"moved.csv": list})
	said += w.Run(w.Job("download", location, "out", 10, "--range", "1")...).Stderr
	said += w.Run(w.Job("prepare", location, "plan", 10)...).Stderr
	w.Start(w.Job("download", location, "new", 10)...).Expect(1, "no file matches")

	// The owner squashes the history, first with other rows and then with the same.
	server.Forget("org/set", first)
	server.Commit("org/set", "main", map[string][]byte{"data/a.csv": bytes.ReplaceAll(list, []byte("picture"), []byte("drawing"))})
	w.Start(w.Job("download", location, "out", 10)...).Expect(1, "no longer has the commit "+first, "changed")
	server.Commit("org/set", "main", files)
	said += w.Run(w.Job("download", location, "out", 10)...).Stderr
	w.Run(w.Job("download", "list.csv", "local", 10)...)
	w.Same("local", "out")

	if strings.Contains(said, hub.Token) {
		t.Errorf("the token was shown:\n%s", said)
	}
	w.Must(filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(hub.Token)) && path != w.Path("hf/token") {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
}

func TestHubRateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, standin.Options{})
	server := hub.Start(hub.Options{Quota: 1})
	defer server.Close()
	w.Env = append(w.Env, server.Env(w.Path("hf"))...)
	server.Commit("org/set", "main", map[string][]byte{"a.txt": []byte("http://a.test/1.jpg\n")})
	w.Start("prepare", "--input", "hf://datasets/org/set").Expect(0, "waiting 1s for the Hub's rate limit", "1 row")
}
