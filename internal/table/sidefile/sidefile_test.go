package sidefile

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// colours are entries that start with an @.
var colours = Kind{Plural: "colours", Heading: regexp.MustCompile(`^colour$`), Fit: func(cell string) Fit {
	if strings.HasPrefix(cell, "@") && !strings.ContainsAny(cell, ",; ") {
		return Sure
	}
	return Misfit
}}

func entriesOf(given string) (entries []string, err error) {
	err = ReadAll(given, colours, func(e Entry) error {
		entries = append(entries, e.Text)
		if colours.Fit(e.Text) == Misfit {
			return errors.New("no colour")
		}
		return nil
	})
	return entries, err
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAZipIsReadAsTheFileInIt(t *testing.T) {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	inner, _ := archive.Create("colours/a.csv")
	_, _ = inner.Write([]byte("n,colour\n1,@red\n"))
	_ = archive.Close() // none of which can fail in memory
	var entries []Entry
	err := ReadAll(write(t, "a.zip", packed.String()), colours, func(e Entry) error {
		entries = append(entries, e)
		return nil
	})
	if err != nil || len(entries) != 1 || entries[0].Text != "@red" || !entries[0].InTable {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func TestTheColumnIsFound(t *testing.T) {
	for _, given := range []string{
		write(t, "a.csv", "Report of 2024-01-02\n\nn;name\n1;@red\n2;@blue\n"),
		write(t, "a.csv", "other,colour\n@green,@red\n@green,@blue\n"),
		write(t, "a.csv", "x,y\n@green,@red\n@green,@blue\n") + "#y",
		write(t, "a#b.txt", "@red\n@blue\n"),
	} {
		if entries, err := entriesOf(given); err != nil || !slices.Equal(entries, []string{"@red", "@blue"}) {
			t.Errorf("%s gave %q, %v", given, entries, err)
		}
	}
}

func TestARefusalGivesEveryWayToNameAColumn(t *testing.T) {
	path := write(t, "a.csv", "x,n,y\n@green,1,@red\n")
	_, err := entriesOf(path)
	if want := fmt.Sprintf("'%s#x' or '%[1]s#y'", path); err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestAPipeServesOnlyOneProcess(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close() //nolint:errcheck // only read
	_, _ = writer.WriteString(`{"colour": ["@red"]}`)
	_ = writer.Close()
	pipe := fmt.Sprint("/dev/fd/", reader.Fd())
	if err := Check("--block", pipe, colours); err == nil || !strings.Contains(err.Error(), "save it as a file") {
		t.Errorf("the check gave %v", err)
	}
	if entries, err := entriesOf(pipe); err != nil || !slices.Equal(entries, []string{"@red"}) {
		t.Errorf("got %q, %v", entries, err)
	}
}

func TestOnlyTheCheckRefusesAnEmptyFile(t *testing.T) {
	path := write(t, "a.csv", "colour,why\n# none\n")
	if _, err := entriesOf(path); err != nil || !errors.Is(Check("--block", path, colours), ErrEmpty) {
		t.Errorf("reading gave %v, and the check %v", err, Check("--block", path, colours))
	}
}

func TestAFileOverTheLimitsIsRefusedByItsStart(t *testing.T) {
	for size, want := range map[int64]string{mostBytes + 1: "limit of 2048 MiB", mostBytes / 2: "limit of 20 million"} {
		path := write(t, "a.txt", strings.Repeat("@red\n", 100_000))
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		if entries, err := entriesOf(path); entries != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes gave %d entries, and %v", size, len(entries), err)
		}
	}
}
