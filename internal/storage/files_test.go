package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadAllRefusesWhatPassesItsLimit(t *testing.T) {
	folder := t.TempDir()
	err := errors.Join(
		os.WriteFile(filepath.Join(folder, "fits"), make([]byte, 1<<20), 0o600),
		os.WriteFile(filepath.Join(folder, "large"), make([]byte, 1<<20+1), 0o600),
		os.Symlink("/dev/zero", filepath.Join(folder, "endless")),
	)
	if err != nil {
		t.Fatal(err)
	}
	if data, err := ReadAll(t.Context(), newDisk(folder), "fits", 1<<20); len(data) != 1<<20 || err != nil {
		t.Errorf("got %d bytes: %v", len(data), err)
	}
	for _, name := range []string{"large", "endless"} {
		_, err := ReadAll(t.Context(), newDisk(folder), name, 1<<20)
		if !errors.As(err, new(*TooLargeError)) || !strings.Contains(err.Error(), name+" is larger than the 1 MiB") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
