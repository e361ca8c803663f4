// Package webpage holds what our HTML pages share. They need no other file, and load nothing.
package webpage

import (
	_ "embed" // for the templates
	"html/template"

	"github.com/dustin/go-humanize"
)

//go:embed shared.html
var shared string

// New returns a template into which to parse a page. It has the function "count", and the
// templates "head", with the style, and "picture", for a value whose Picture is a Thumbnail.
func New() *template.Template {
	count := func(n int) string { return humanize.Comma(int64(n)) }
	return template.Must(template.New("page").Funcs(template.FuncMap{"count": count}).Parse(shared))
}
