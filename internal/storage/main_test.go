package storage

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) {
	// No test may use the developer's account or ask a metadata address.
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "GOOGLE_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("CLOUDSDK_CONFIG", "/nonexistent")
	_ = os.Setenv("NO_GCE_CHECK", "true")
	minio.DefaultRetryUnit = time.Millisecond // it pauses even after its last try
	testenv.Main(m)
}

// briskTimeouts retries at once but gives up late, as the machine may be busy.
func briskTimeouts() timeouts {
	p := defaultTimeouts()
	p.pause, p.unanswered = time.Millisecond, time.Minute
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err matches target, if one is given, and is one line with all the words.
func wantError(t testing.TB, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v %q", err, target, words)
	}
	if strings.Contains(err.Error(), "\n") {
		t.Errorf("the error has several lines: %v", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q lacks %q", err, word)
		}
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func readAll(file File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

func wantBytes(t testing.TB, got []byte, err error, want []byte) {
	t.Helper()
	must(t, err)
	if string(got) != string(want) {
		t.Fatalf("read %d bytes %.20q, want %d bytes %.20q", len(got), got, len(want), want)
	}
}

func wantFile(t testing.TB, store Store, name string, want []byte) {
	t.Helper()
	got, err := readAll(store.Open(t.Context(), name))
	wantBytes(t, got, err, want)
}

// wantList takes sorted names, those of folders with a slash.
func wantList(t testing.TB, store Store, dir string, want ...string) {
	t.Helper()
	var got []string
	for entry, err := range store.List(t.Context(), dir) {
		must(t, err)
		if entry.IsDir {
			entry.Name += "/"
		}
		got = append(got, entry.Name)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("%q holds %q, want %q", dir, got, want)
	}
}

func seal(t testing.TB, store Store, name string, data []byte) (Staged, string) {
	t.Helper()
	staged, err := store.Stage(t.Context(), name, "_job/scratch")
	must(t, err)
	for piece := range slices.Chunk(data, 300_001) {
		_, err := staged.Write(piece)
		must(t, err)
	}
	token, err := staged.Seal()
	must(t, err)
	return staged, token
}

// race runs n calls at once and returns their errors.
func race(n int, call func(i int) error) []error {
	errs := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { errs[i] = call(i) })
	}
	group.Wait()
	return errs
}

// everyOtherTry returns a test that picks a request, spares its repeat, and so on.
func everyOtherTry() func(*http.Request) bool {
	var mu sync.Mutex
	picked := map[string]bool{}
	return func(r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		request := r.Method + r.URL.String()
		picked[request] = !picked[request]
		return picked[request]
	}
}
