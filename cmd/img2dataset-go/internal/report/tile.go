package report

import (
	"html/template"
)

// A tile is a picture on the page.
type tile struct {
	row                     int
	Key, Caption, URL, Size string
	// Picture is a data URL, or empty where there is no preview.
	Picture template.URL
	Hash    string
	Count   int
}
