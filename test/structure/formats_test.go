package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// formatNamesTested finds where a file tests for an output format by its name: in a
// comparison, a case or a search, or by way of a constant. The keys of a table are free.
func formatNamesTested(file *ast.File, allowed string) (found []token.Pos) {
	look := func(tested ...ast.Expr) {
		for _, expression := range tested {
			if list, ok := expression.(*ast.CompositeLit); ok {
				found = append(found, namesAmong(list.Elts, allowed)...)
			}
		}
		found = append(found, namesAmong(tested, allowed)...)
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.BinaryExpr:
			if node.Op == token.EQL || node.Op == token.NEQ {
				look(node.X, node.Y)
			}
		case *ast.CaseClause:
			look(node.List...)
		case *ast.ValueSpec:
			found = append(found, namesAmong(node.Values, allowed)...)
		case *ast.CallExpr:
			if searches.MatchString(types.ExprString(node.Fun)) {
				look(node.Args...)
			}
		}
	}
	return found
}

var searches = regexp.MustCompile(`^(slices|strings)\.(Contains|Index|EqualFold|HasPrefix|HasSuffix)$`)

func namesAmong(expressions []ast.Expr, allowed string) (found []token.Pos) {
	for _, expression := range expressions {
		text := types.ExprString(expression)
		name, _ := strconv.Unquote(text) // "" for all but a string
		isName := shardfile.FormatOf(name).Name != "" && name != allowed
		if isName || text == "shardfile.UsualFormat" || text == "shardfile.UsualFormat.Name" {
			found = append(found, expression.Pos())
		}
	}
	return found
}

func TestNoCodeComparesTheNamesOfFormats(t *testing.T) {
	checked := 0
	for _, p := range goList(t, "../..", "./...") {
		folder := strings.TrimPrefix(p.ImportPath, module)
		allowed := ""
		if folder == "prepare" || folder == "internal/table" {
			allowed = "parquet" // which is the format of a list too
		}
		paths, _ := filepath.Glob(filepath.Join("../..", folder, "*.go")) // the pattern is sound
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(folder, "test/") {
				continue
			}
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			checked++
			for _, at := range formatNamesTested(file, allowed) {
				t.Errorf("%s tests for an output format by name; ask shardfile.FormatOf for a trait", positions.Position(at))
			}
		}
	}
	if checked == 0 {
		t.Fatal("found no file to check")
	}
}

func TestComparedNamesAreFound(t *testing.T) {
	for code, want := range map[string]int{
		`_ = f == "dummy" || "files" != f`:                    2,
		`switch f { case "jpg", "tfrecord": }`:                1,
		`_ = slices.Contains([]string{"webdataset", "x"}, f)`: 1,
		`const name = "imagefolder"`:                          1,
		`_ = f == shardfile.UsualFormat.Name`:                 1,
		`f = "files"; _ = map[string]int{"dummy": 1}[f] == 1`: 0,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+code+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(formatNamesTested(file, "")); got != want {
			t.Errorf("found %d names in %s, want %d", got, code, want)
		}
	}
}

func TestEachFormatIsAChoiceOfTheOption(t *testing.T) {
	var choices, names []string
	for _, o := range option.Declared[config.Config]() {
		if o.Name == "output_format" {
			choices = o.Choices
		}
	}
	for _, format := range shardfile.Formats {
		names = append(names, format.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(choices)), slices.Sorted(slices.Values(names))) {
		t.Errorf("--output_format takes %q, and the formats are %q", choices, names)
	}
}
