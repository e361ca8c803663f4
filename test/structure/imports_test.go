package structure

import (
	"strings"
	"testing"
)

// levels numbers the top folders. One may import itself, and those of a lower level.
var levels = map[string]int{
	"test": 6, "cmd": 5, "distribute": 4, "worker": 3, "prepare": 2, "writer": 2, "resolver": 2, "internal": 1,
}

// wrongImport says what is wrong with an import within the module, if anything.
func wrongImport(from, to string) string {
	fromTop, _, _ := strings.Cut(from, "/")
	toTop, _, _ := strings.Cut(to, "/")
	switch {
	case levels[fromTop] == 0 || levels[toTop] == 0:
		return "its top folder has no level"
	case fromTop != toTop && levels[toTop] >= levels[fromTop]:
		return "imports must point down"
	case strings.HasPrefix(from, to+"/") && !strings.Contains(to, "internal"):
		return "a package must not import the public one above it"
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	checked := 0
	for _, p := range goList(t, "../..", "./...") {
		from := strings.TrimPrefix(p.ImportPath, module)
		for _, imported := range p.Imports {
			to, ours := strings.CutPrefix(imported, module)
			if !ours {
				continue
			}
			checked++
			if why := wrongImport(from, to); why != "" {
				t.Errorf("%s imports %s: %s; see docs/architecture.md", from, to, why)
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no import to check")
	}
}

func TestWrongImportsAreFound(t *testing.T) {
	for _, c := range [][2]string{
		{"internal/job", "writer"}, {"prepare", "writer"}, {"worker/fetch", "distribute"}, {"worker/fetch/internal/wire", "worker/fetch"},
		{"distribute/internal/slurm", "distribute"}, {"worker", "test/kit/standin"}, {"writer", "test/kit/storagetest"}, {"tools", "worker"},
	} {
		if wrongImport(c[0], c[1]) == "" {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
}
