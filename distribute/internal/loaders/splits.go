package loaders

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// ErrStranger means that the card of a folder of splits is someone else's, and stays as it is.
var ErrStranger = errors.New("the card is not ours")

// A split is some shards that the datasets library loads under one name.
type split struct {
	name   string
	folder string // from the card's, with its slash
	*inventory
}

// UpdateSplits writes the card of a folder of splits, once all were begun. One that is there
// already is kept current, or is deleted if the splits no longer belong together.
func UpdateSplits(ctx context.Context, folder *job.State) error {
	begun, err := folder.Splits(ctx)
	if err != nil || len(begun) == 0 {
		return err
	}
	store := folder.Store()
	card, err := readFile(ctx, store, CardName)
	isOurs := isOurCard(card.data)
	switch {
	case err != nil:
		return err
	case !isOurs && len(begun) < len(begun[0].Options.Split):
		return nil
	case !isOurs && card.exists:
		return ErrStranger
	case job.CheckAlike(begun) != nil:
		return store.Remove(ctx, CardName)
	}
	var splits []split
	for _, s := range begun {
		at := hint.In(s.Job.Store())
		dataset, err := writer.Open(ctx, at.Location, at.S3Endpoint)
		if err != nil {
			return err
		}
		inv, err := NewKeeper(dataset, s.Job).takeInventory(ctx)
		if err != nil {
			return err
		}
		if inv.index().Samples > 0 { // the library fails on an empty split
			splits = append(splits, split{s.Name, s.Name + "/", inv})
		}
	}
	if splits == nil {
		return store.Remove(ctx, CardName)
	}
	return store.Put(ctx, CardName, splitsCard(splits), storage.Durable)
}

// splitsCard gives all splits the same features, as the library requires.
func splitsCard(splits []split) []byte {
	all := &inventory{}
	for _, s := range splits {
		all.shards = append(all.shards, s.shards...)
		all.groups = append(all.groups, s.groups...)
	}
	var card bytes.Buffer
	r := all.recipe()
	all.writeFrontMatter(&card, r, splits)
	card.WriteString("\n# Image dataset\n\n| split | shards | samples |\n| --- | --- | --- |\n")
	for _, s := range splits {
		fmt.Fprintf(&card, "| [%s](%s) | %s | %s |\n", s.name, s.folder+CardName, humanize.Comma(int64(len(s.shards))), humanize.Comma(s.index().Samples))
	}
	fmt.Fprintf(&card, "\n`datasets.load_dataset(FOLDER)` gives these splits, and in each %s. Each is a dataset of its own, whose card tells how it was made.\n\n", r.gives)
	return seal(card.Bytes())
}
