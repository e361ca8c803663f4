package prepare

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAListOfWrongBoxesIsRefused(t *testing.T) {
	const pixels, none, right = "http://a.test/\t[[10,20,110,140]]\n", "http://a.test/\t[]\n", "http://a.test/\t[[-0.01,0,0.5,1.02]]\n"
	for rows, refused := range map[string]bool{
		pixels + pixels: true, strings.Repeat(pixels+none, 10): true,
		pixels + none: false, strings.Repeat(pixels, 20) + right: false, none: false,
	} {
		file := writeFile(t, filepath.Join(t.TempDir(), "list.tsv"), "url\tfaces\n"+rows)
		list, err := OpenList(t.Context(), configFor(t, file, "bbox_col=faces"), OpenOptions{})
		must(t, err)
		err = list.CheckURLs(t.Context(), nil)
		if refused {
			wantError(t, err, "list.tsv", "[10 20 110 140]", "in fractions")
		} else {
			must(t, err)
		}
	}
}
