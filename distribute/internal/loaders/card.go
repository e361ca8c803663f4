package loaders

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// CardName is the file whose front matter tells the datasets library what to load.
const CardName = "README.md"

// A card ends in a checksum of all before it, so that we know one that nobody has edited.
const sealStart = "<!-- img2dataset-go keeps this file current until it is edited. "

func seal(body []byte) []byte {
	sum := sha256.Sum256(body)
	return fmt.Appendf(slices.Clip(body), "%s%x -->\n", sealStart, sum[:8])
}

func isOurCard(data []byte) bool {
	at := bytes.LastIndex(data, []byte(sealStart))
	return at >= 0 && bytes.Equal(data, seal(data[:at]))
}

// card holds no time, path or option of the run, so one job always gives the same bytes.
func (inv *inventory) card() []byte {
	var card bytes.Buffer
	r := inv.recipe()
	inv.writeFrontMatter(&card, r, []split{{name: "train", inventory: inv}})

	found := inv.index()
	var failed int64
	for _, s := range inv.shards {
		failed += int64(s.rows - s.successes)
	}
	card.WriteString("\n# Image dataset\n\n| format | shards | samples | rows without a picture |\n| --- | --- | --- | --- |\n")
	fmt.Fprintf(&card, "| %s | %s | %s | %s |\n\n", inv.groups[0].layout.Format,
		humanize.Comma(int64(found.Shards)), humanize.Comma(found.Samples), humanize.Comma(failed))
	if !found.Empty.Empty() {
		fmt.Fprintf(&card, "There is no sample in %s.\n\n", found.Empty.Named())
	}
	fmt.Fprintf(&card, "`datasets.load_dataset(FOLDER, split=\"train\")` gives %s.\n\n", r.gives)
	if slices.Contains(inv.extensions(), "avif") {
		fmt.Fprintf(&card, "Some pictures may be AVIF: %s.\n\n", hint.AVIF)
	}
	if len(inv.parts) > 0 {
		card.WriteString("It was made with these options, less the folders of local files and the private parts of URLs:\n\n```sh\n")
		for _, part := range inv.parts {
			card.WriteString(command(part) + "\n")
		}
		card.WriteString("```\n\n")
	}
	inv.writeRemovals(&card)
	inv.writeSharing(&card)
	return seal(card.Bytes())
}

// writeFrontMatter declares no sizes of splits: the library would then refuse a
// dataset of which some shards were moved away.
func (inv *inventory) writeFrontMatter(card *bytes.Buffer, r recipe, splits []split) {
	card.WriteString("---\nconfigs:\n- config_name: default\n")
	// The library keeps its cache under a hash of the front matter, and never looks at the files again.
	fmt.Fprintf(card, "  description: \"%d samples%s%016x\"\n", inv.index().Samples, inShards(len(inv.shards)), inv.content())
	card.WriteString("  data_files:\n")
	for _, s := range splits {
		fmt.Fprintf(card, "  - split: %s\n    path:\n", quoted(s.name))
		for _, pattern := range slices.Concat(s.patterns(r.suffixes), r.patterns) {
			fmt.Fprintf(card, "    - %s\n", quoted(s.folder+pattern))
		}
	}
	for _, parameter := range r.parameters {
		fmt.Fprintf(card, "  %s\n", parameter)
	}
	if len(r.features) > 0 {
		card.WriteString("dataset_info:\n  features:")
		for _, f := range r.features {
			card.WriteString(f.yaml(1))
		}
		card.WriteString("\n")
	}
	card.WriteString("---\n")
}

func inShards(n int) string { return fmt.Sprintf(" in %d shards, content ", n) }

// content changes when a shard is added, rewritten or moved away.
func (inv *inventory) content() uint64 {
	sum := xxh3.New()
	for _, s := range inv.shards {
		_, _ = fmt.Fprintln(sum, s.content, s.hasPictures(), s.hasMetadata) // cannot fail
	}
	return sum.Sum64()
}

// patterns match each width that the names of the shards have, and no stranger's file.
func (inv *inventory) patterns(suffixes []string) []string {
	var widths []int
	for _, s := range inv.shards {
		if !slices.Contains(widths, s.name.Digits) {
			widths = append(widths, s.name.Digits)
		}
	}
	var patterns []string
	for _, width := range widths {
		for _, suffix := range suffixes {
			patterns = append(patterns, strings.Repeat("[0-9]", width)+suffix)
		}
	}
	return patterns
}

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
