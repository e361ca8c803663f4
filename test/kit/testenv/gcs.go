package testenv

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// GCS is a running emulator of Google Cloud Storage.
type GCS struct {
	Endpoint string // the URL of Strict, which stands in front of the emulator
	Emulator string // the URL of the emulator itself
	Bucket   string // exists and is empty
	Strict   *StrictGCS
}

// FakeGCS starts fake-gcs-server for this test and points STORAGE_EMULATOR_HOST
// at its strict front, so the test cannot be parallel.
func FakeGCS(t testing.TB) GCS {
	t.Helper()
	Isolated(t)
	program, dir := Program(t, "fake-gcs-server"), t.TempDir()
	port := freePorts(t, 1)[0]
	gcs := GCS{Emulator: fmt.Sprint("http://127.0.0.1:", port), Bucket: "bucket"}
	data := filepath.Join(dir, "data")
	must(t, os.MkdirAll(filepath.Join(data, gcs.Bucket), 0o700)) // it takes each folder for a bucket
	server := startDaemon(t, dir, "fake-gcs-server", nil, program,
		"-scheme", "http", "-host", "127.0.0.1", "-port", fmt.Sprint(port), "-backend", "memory", "-data", data, "-log-level", "warn")
	server.await(t, listening(port))

	gcs.Strict = newStrictGCS(gcs.Emulator, gcs.Bucket)
	front := httptest.NewServer(gcs.Strict)
	t.Cleanup(front.Close)
	gcs.Endpoint = front.URL
	t.Setenv("STORAGE_EMULATOR_HOST", gcs.Endpoint)
	return gcs
}
