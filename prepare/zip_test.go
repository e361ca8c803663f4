package prepare

import (
	"archive/zip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// zipped takes names and contents in turn.
func zipped(t *testing.T, files ...string) string {
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for file := range slices.Chunk(files, 2) {
		inner, err := archive.Create(file[0])
		must(t, err)
		_, err = inner.Write([]byte(file[1]))
		must(t, err)
	}
	must(t, archive.Close())
	return packed.String()
}

func TestTheListInAZipIsFound(t *testing.T) {
	csv := links("url,caption\n@1,a\n@2,b\n")
	for name, files := range map[string][]string{
		"macOS":      {"data/", "", "data/.DS_Store", "\x00", "data/a.csv", csv, "__MACOSX/data/._a.csv", "\x00"},
		"published":  {"README.txt", "hello", "LICENSE", "free", `set\licence.txt`, "free", "logo.png", "", "paper.pdf", "", `set\license_plates.csv`, csv},
		"from stdin": {"-", csv},
		"packed":     {"./a.csv.gz", gzipped(csv)},
		"json":       {"a.json", links(`{"url":["@1","@2"],"caption":["a","b"]}`)},
	} {
		t.Run(name, func(t *testing.T) {
			list := writeFile(t, filepath.Join(t.TempDir(), "list.zip"), zipped(t, files...))
			wantEqual(t, prepared(t, configFor(t, list, "caption_col=caption")).rows(t), strings.Fields(links("a|@1 b|@2")))
		})
	}
}

func TestTheNameInAZipTellsTheFormat(t *testing.T) {
	list := writeFile(t, t.TempDir()+"/list.zip", zipped(t, "a.jsonl", links("# birds\n"+`{"url":"@1"}`+"\n")))
	wantEqual(t, prepared(t, configFor(t, list)).rows(t), []string{"(null)", links("@1")})
}

func TestAJoinedTableMayBeInAZip(t *testing.T) {
	list := writeFile(t, t.TempDir()+"/list.csv", links("id,url\n1,@1\n2,@2\n"))
	table := writeFile(t, t.TempDir()+"/table.zip", zipped(t, "t.csv", "id,text\n2,b\n"))
	wantEqual(t, prepared(t, configFor(t, list, "join="+table, "join_on=id", "caption_col=text")).rows(t), []string{links("b|@2")})
}

func TestAZipWithoutOneSoundListIsRefused(t *testing.T) {
	sound := zipped(t, "a.txt", urls(0, 50))
	index := strings.LastIndex(sound, "PK\x01\x02")
	with := func(at int, b byte) string { return sound[:index+at] + string([]byte{b}) + sound[index+at+1:] }
	const flagsAt, methodAt, checksumAt = 8, 10, 16
	for want, packed := range map[string]string{
		"Excel workbook":     zipped(t, "[Content_Types].xml", "", "xl/workbook.xml", ""),
		`"a.csv", "b/c.txt"`: zipped(t, "a.csv", "", "b/c.txt", ""),
		"holds pictures":     zipped(t, "1.jpg", "", "1.txt", "", "2.JPG", "", "2.txt", ""),
		"holds no list":      zipped(t),
		"packed once more":   zipped(t, "inner.zip", sound),
		"cut off":            sound[:len(sound)/2],
		"encrypted":          with(flagsAt, 9),
		"method 14":          with(methodAt, 14),
		"checksum":           with(checksumAt, sound[index+checksumAt]+1),
	} {
		_, err := prepareWith(t, t.TempDir(), configFor(t, writeFile(t, t.TempDir()+"/list.zip", packed)), nil)
		wantError(t, err, "list.zip", want)
	}
}
