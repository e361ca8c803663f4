package report

import (
	"context"
	"fmt"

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

// shardRows is a cursor with the columns that the page shows of a row.
type shardRows struct {
	*cursor.Cursor
	key, caption, url func() string
}

func newRows(stored *writer.Stored) *shardRows {
	c := &cursor.Cursor{Layout: stored.Layout, Schema: stored.Schema, Records: stored.Records, OutcomeOf: stored.Outcome}
	return &shardRows{Cursor: c, key: textOf(c, row.KeyColumn), caption: textOf(c, row.CaptionColumn), url: textOf(c, row.URLColumn)}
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

func (r *shardRows) tile(number int) *tile {
	return &tile{
		row: number, Key: shorten(r.key(), maxText), Caption: shorten(r.caption(), maxText), URL: shorten(r.url(), maxText),
		Size: webpage.Size(r.Outcome),
	}
}
