package structure

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
)

const module = "github.com/img2dataset-go/img2dataset-go/"

// A listed is a package as go list describes it.
type listed struct {
	ImportPath string
	Imports    []string
}

// goList runs go list at the top of a checkout.
func goList(t *testing.T, checkout string, args ...string) []listed {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-json=ImportPath,Imports"}, args...)...)
	cmd.Dir, cmd.Stderr = checkout, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}
