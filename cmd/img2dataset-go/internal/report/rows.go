package report

import (
	"context"
	"fmt"
	"html/template"
	"net/url"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/cursor"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/message/webpage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func read(ctx context.Context, d *writer.Dataset, name writer.ShardName, use func(*writer.Stored) error) error {
	stored, err := d.Read(ctx, name, false)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // only read
	return use(stored)
}

// ShardRows is a cursor with the columns that the page shows of a row.
type ShardRows struct {
	*cursor.Cursor
	key, caption, url func() string
}

// NewRows returns a cursor before the shard's first row.
func NewRows(stored *writer.Stored) *ShardRows {
	c := &cursor.Cursor{Layout: stored.Layout, Schema: stored.Schema, Records: stored.Records, OutcomeOf: stored.Outcome}
	return &ShardRows{Cursor: c, key: textOf(c, row.KeyColumn), caption: textOf(c, row.CaptionColumn), url: textOf(c, row.URLColumn)}
}

// textOf gives "" for a null, and for a column that is not there.
func textOf(c *cursor.Cursor, name string) func() string {
	cell, _ := c.Cell(name)
	return func() string {
		if cell == nil {
			return ""
		}
		if value := cell(); value != nil {
			return fmt.Sprint(value)
		}
		return ""
	}
}

// A tile is a picture on the page.
type tile struct {
	row                     int
	Key, Caption, URL, Size string
	// Picture is a data URL, or empty where there is no preview.
	Picture template.URL
	Hash    string
	Count   int
}

func (r *ShardRows) tile(number int) *tile {
	return &tile{
		row: number, Key: shorten(r.key()), Caption: shorten(r.caption()), URL: shorten(r.url()),
		Size: webpage.Size(r.Outcome),
	}
}

// NoHost stands for the host of what is no URL.
const NoHost = "(no host)"

// Host returns that of the row's URL. It parses only up to the path, where lists have most of their faults.
func (r *ShardRows) Host() string {
	_, rest, found := strings.Cut(strings.TrimSpace(r.url()), "//")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	parsed, err := url.Parse("//" + rest)
	if !found || err != nil || parsed.Hostname() == "" {
		return NoHost
	}
	return shorten(strings.ToLower(parsed.Hostname()))
}
