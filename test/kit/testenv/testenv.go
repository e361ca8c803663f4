// Package testenv gives tests their surroundings: a network namespace that no
// packet can leave, and the real programs that they run against.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Missing skips the test for want of something, or fails it in CI, where
// everything must be there.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Slow skips a test under -short, which is for a quick run with no service.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow, or needs another program")
	}
}

// ToolsDir is where scripts/test installs the programs that the system's
// package manager lacks.
func ToolsDir() string {
	if dir := os.Getenv("IMG2DATASET_GO_TOOLS"); dir != "" {
		return dir
	}
	home, _ := os.UserHomeDir() // without a home no tool is found, and Program says so
	return filepath.Join(home, ".cache", "img2dataset-go", "tools")
}

// Program returns the path of a program that the test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	for _, candidate := range []string{filepath.Join(ToolsDir(), "bin", name), name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, "%s is not installed; scripts/test installs it", name)
	return ""
}

// Python runs a script with pyarrow, webdataset, Pillow and OpenCV at hand, and
// returns what it printed. A script that fails ends the test.
func Python(t testing.TB, script string, args ...string) string {
	t.Helper()
	Slow(t)
	python := filepath.Join(ToolsDir(), "bin", "python")
	if _, err := os.Stat(python); err != nil {
		Missing(t, "no Python readers in %s; scripts/test installs them", ToolsDir())
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python, append([]string{"-c", script}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s%s", err, out, &stderr)
	}
	return string(out)
}

// ProcessorTime returns the seconds of it that this process has taken.
func ProcessorTime(t testing.TB) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
