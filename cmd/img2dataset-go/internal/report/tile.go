package report

import (
	"html/template"

	"github.com/img2dataset-go/img2dataset-go/internal/webpage"
	"github.com/img2dataset-go/img2dataset-go/writer"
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

func newTile(row int, key, caption, address string, outcome writer.Outcome) *tile {
	return &tile{
		row: row, Key: shorten(key, maxText), Caption: shorten(caption, maxText), URL: shorten(address, maxText),
		Size: webpage.Size(outcome),
	}
}
