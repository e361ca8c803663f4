package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	heading     = regexp.MustCompile(`^(#+) (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// Sections returns the text under each heading of a Markdown file, subsections included,
// by the anchor that GitHub gives the heading. The whole file is under "".
func Sections(t *testing.T, path string) map[string]string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	sections := map[string]string{"": string(text)}
	open := map[string]int{} // the levels of the headings that a line is under
	inCode := false
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "```") {
			inCode = !inCode
		}
		if match := heading.FindStringSubmatch(line); match != nil && !inCode {
			for anchor, level := range open {
				if level >= len(match[1]) {
					delete(open, anchor)
				}
			}
			open[strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[2]), ""), " ", "-")] = len(match[1])
		}
		for anchor := range open {
			sections[anchor] += line
		}
	}
	return sections
}

// Manual returns the text that a link such as docs/start.md#recipes leads to, from the
// repository's root. It is for tests two folders below that.
func Manual(t *testing.T, link string) string {
	t.Helper()
	page, anchor, _ := strings.Cut(link, "#")
	text, found := Sections(t, filepath.Join("../..", page))[anchor]
	if !found {
		t.Fatalf("the manual has no %s", link)
	}
	return text
}
