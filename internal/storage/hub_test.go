package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/hub"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func startHub(t *testing.T, opts hub.Options, files map[string][]byte) *hub.Hub {
	testenv.Isolated(t)
	h := hub.Start(opts)
	t.Cleanup(h.Close)
	h.Use(t)
	h.Commit("org/set", "main", files)
	return h
}

func readFromHub(ctx context.Context, h *Hub, location string) ([]byte, error) {
	file, err := h.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

func TestHubAddresses(t *testing.T) {
	for location, want := range map[string]hubAddress{
		"hf://datasets/o/n":                          {"o/n", "main", "", "hf://datasets/o/n"},
		"HF://datasets/o/n.v2/a//b/":                 {"o/n.v2", "main", "a/b", "HF://datasets/o/n.v2"},
		"hf://datasets/o/n/a@2x/50%.csv":             {"o/n", "main", "a@2x/50%.csv", "hf://datasets/o/n"},
		"hf://datasets/o/n@refs/pr/12/a":             {"o/n", "refs/pr/12", "a", "hf://datasets/o/n@refs/pr/12"},
		"hf://datasets/o/n@refs/convert/parquet/a/*": {"o/n", "refs/convert/parquet", "a/*", "hf://datasets/o/n@refs/convert/parquet"},
		"hf://datasets/o/n@~parquet":                 {"o/n", "refs/convert/parquet", "", "hf://datasets/o/n@~parquet"},
		"hf://datasets/o/n@dev%2Fx/../../a":          {"o/n", "dev/x", "a", "hf://datasets/o/n@dev%2Fx"},
	} {
		if got, err := parseHubAddress(location); got != want {
			t.Errorf("%s gave %+v, %v", location, got, err)
		}
	}
	for _, location := range []string{"hf://o/n/a.csv", "hf://datasets/o", "hf://datasets/o/*", "hf://datasets/o/n@"} {
		_, err := parseHubAddress(location)
		wantError(t, err, nil, "hf://datasets/ORG/NAME")
	}
}

func TestHubGlobsTakeOneListing(t *testing.T) {
	files := map[string][]byte{}
	for _, name := range strings.Fields("a.pq .b.pq d/a.pq d/b.pq d/b.npz d/e/a.pq d/e/f/é#?.pq d/.g/a.pq") {
		files[name] = []byte(name)
	}
	server := startHub(t, hub.Options{PageSize: 4}, files)
	for pattern, want := range map[string]struct {
		matches string
		pages   int
	}{
		"*.pq":        {"a.pq", 1},
		"d/*":         {"d/a.pq d/b.npz d/b.pq d/e", 2},
		"*/*.pq":      {"d/a.pq d/b.pq", 3},
		"d/e/**/*.pq": {"d/e/a.pq d/e/f/é#?.pq", 1},
		"**/a.pq":     {"a.pq d/a.pq d/e/a.pq", 3},
		"none/*.pq":   {"", 1},
	} {
		h := NewHub(nil, nil)
		matches, err := h.Glob(t.Context(), "hf://datasets/org/set/"+pattern)
		must(t, err)
		slices.Sort(matches)
		for i, match := range matches {
			matches[i] = strings.TrimPrefix(match, "hf://datasets/org/set/")
			if files[matches[i]] == nil {
				continue
			}
			if data, err := readFromHub(t.Context(), h, match); string(data) != matches[i] {
				t.Errorf("%s holds %q, %v", match, data, err)
			}
		}
		if calls := server.TakeCounts().API; strings.Join(matches, " ") != want.matches || calls != 1+want.pages {
			t.Errorf("%s gave %q in %d calls, want %+v", pattern, matches, calls, want)
		}
	}
}

func TestHubReadsAnyRangeOfAnUnkindCDN(t *testing.T) {
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, opts := range map[string]hub.Options{
		"plain": {}, "expiring": {SignedUses: 2}, "no ranges": {IgnoreRanges: true}, "both": {SignedUses: 1, IgnoreRanges: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := startHub(t, opts, map[string][]byte{"a.parquet": data})
			server.Restrict("org/set", hub.Gated)
			t.Setenv("HF_TOKEN", hub.Token)
			h, random := NewHub(nil, nil), rand.New(rand.NewPCG(1, 2))
			for range 4 {
				file, err := h.Open(t.Context(), "hf://datasets/org/set/a.parquet")
				must(t, err)
				for _, offset := range []int{len(data) - 8, 0, hubEnd - 5, len(data) - hubEnd - 5, random.IntN(len(data)), random.IntN(len(data))} {
					part := make([]byte, min(random.IntN(300_000)+1, len(data)-offset))
					if _, err := file.ReadAt(part, int64(offset)); err != nil || !bytes.Equal(part, data[offset:offset+len(part)]) {
						t.Fatalf("%d bytes at %d are wrong: %v", len(part), offset, err)
					}
				}
				must(t, file.Close())
			}
			counts := server.TakeCounts()
			if counts.Leaks > 0 || counts.Resolve != 1+counts.Expired || (opts.SignedUses > 0) != (counts.Expired > 0) {
				t.Errorf("the Hub saw %+v", counts)
			}
		})
	}
}

func TestHubRefusalsNameTheWayOut(t *testing.T) {
	files := map[string][]byte{"a.parquet": []byte("a")}
	server := startHub(t, hub.Options{}, files)
	server.Commit("org/gated", "main", files)
	server.Restrict("org/gated", hub.Gated)
	for _, c := range []struct{ location, token, words string }{
		{"org/gated/a.parquet", "", "gated, and no token was found; accept its terms"},
		{"org/gated/a.parquet", hub.StrangerToken, "gated, and the token in HF_TOKEN has no access"},
		{"org/none/a.parquet", "", "does not exist, or is private or gated; check its name, or set HF_TOKEN"},
		{"org/none/a.parquet", hub.Token, "does not exist, or the token in HF_TOKEN"},
		{"org/gated/a.parquet", "hf_revoked", "has expired"},
		{"org/none/a.parquet", "hf_revoked", "has expired"},
		{"org/set/a.parquet", "hf_one\nhf_two", "HF_TOKEN holds more than a token"},
		{"org/set@v9/a.parquet", "", "no such revision"},
		{"org/set/b.parquet", "", "file does not exist"},
	} {
		t.Setenv("HF_TOKEN", c.token)
		_, err := readFromHub(t.Context(), NewHub(nil, nil), "hf://datasets/"+c.location)
		wantError(t, err, nil, "hf://datasets/"+c.location, c.words)
		if strings.Contains(err.Error(), "hf_") || errors.Is(err, fs.ErrNotExist) != (c.words == "file does not exist") {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestHubTokenIsFoundInOrder(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME", "HF_HUB_DISABLE_IMPLICIT_TOKEN"} {
		t.Setenv(name, "")
	}
	// Each step outranks those before it.
	for _, step := range []struct{ variable, value, file, want string }{
		{"HF_HOME", "", "", ""},
		{"HF_HOME", "", ".cache/huggingface/token", "home"},
		{"XDG_CACHE_HOME", home + "/x", "x/huggingface/token", "cache"},
		{"HF_HOME", "~/hf", "hf/token", "folder"},
		{"HF_TOKEN_PATH", "$HOME/t", "t", "path"},
		{"HUGGING_FACE_HUB_TOKEN", "old", "", "old"},
		{"HF_TOKEN", " new\n", "", "new"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", "", ""},
	} {
		t.Setenv(step.variable, step.value)
		if step.file != "" {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, step.file)), 0o700))
			must(t, os.WriteFile(filepath.Join(home, step.file), []byte(step.want+"\r\n"), 0o600))
		}
		if token, err := findHubToken(); token.secret != step.want || err != nil {
			t.Errorf("after %+v got %+v, %v", step, token, err)
		}
	}
}

func TestHubMirrorIsNeverLeft(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the mirror's origin was asked") }))
	defer origin.Close()
	data := noise(1, 3*hubSmallFile)
	server := startHub(t, hub.Options{PageSize: 1, MirrorOf: origin.URL}, map[string][]byte{"a.parquet": data, "b.txt": nil, "c.txt": nil})
	h := NewHub(nil, nil)
	if entries, err := h.List(t.Context(), "hf://datasets/org/set"); len(entries) != 3 {
		t.Errorf("got %v, %v", entries, err)
	}
	file, err := h.Open(t.Context(), "hf://datasets/org/set/a.parquet")
	must(t, err)
	end := make([]byte, 8)
	_, err = file.ReadAt(end, int64(len(data)-len(end)))
	wantBytes(t, end, errors.Join(err, file.Close()), data[len(data)-len(end):])
	if counts := server.TakeCounts(); counts.Resolve != 2 {
		t.Errorf("the mirror saw %+v", counts)
	}
}

func TestHubPublicDataNeedsNoLiveToken(t *testing.T) {
	server := startHub(t, hub.Options{}, map[string][]byte{"a.parquet": []byte("a")})
	t.Setenv("HF_TOKEN", "hf_expired")
	got, err := readAll(NewHub(nil, nil).Open(t.Context(), "hf://datasets/org/set/a.parquet"))
	wantBytes(t, got, err, []byte("a"))
	if counts := server.TakeCounts(); counts.API != 3 || counts.Resolve != 1 {
		t.Errorf("the token was tried more than once: %+v", counts)
	}
}

func TestHubRateLimitWaits(t *testing.T) {
	for _, c := range []struct {
		header http.Header
		want   time.Duration
	}{
		{http.Header{"Ratelimit": {`"api";r=0;t=55`}, "Retry-After": {"3"}}, 56 * time.Second},
		{http.Header{"Ratelimit": {`"api";r=10;t=200`}, "Retry-After": {"3"}}, 3 * time.Second},
		{http.Header{"Retry-After": {"Mon, 02 Jan 2006 15:04:05 GMT"}}, time.Second},
		{nil, 8 * time.Second},
	} {
		if got := rateLimitWait(c.header, 8*time.Second); got != c.want {
			t.Errorf("%v gave %v, want %v", c.header, got, c.want)
		}
	}

	startHub(t, hub.Options{}, nil)
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("RateLimit", `"api";r=0;t=299`)
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer endless.Close()
	t.Setenv("HF_ENDPOINT", endless.URL)
	var notices []string
	client, err := newHubClient(func(message string) { notices = append(notices, message) })
	must(t, err)
	var slept time.Duration
	client.sleep = func(_ context.Context, d time.Duration) error {
		slept += d
		return nil
	}
	_, err = client.commit(t.Context(), "org/set", "main")
	wantError(t, err, nil, "rate limit", "HF_TOKEN")
	if slept != hubMaxWait || len(notices) != 1 || !strings.Contains(notices[0], "waiting 5m0s") {
		t.Errorf("slept %v and said %q", slept, notices)
	}
}
