package loaders

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// copyFolder is where the card's commands put the dataset.
const copyFolder = "copy"

// writeRemovals tells nothing of the rows but their number.
func (inv *inventory) writeRemovals(card *bytes.Buffer) {
	removed := map[string]int64{}
	for _, s := range inv.shards {
		for cause, rows := range s.removed {
			removed[cause] += int64(rows)
		}
	}
	if len(removed) == 0 {
		return
	}
	card.WriteString("## What was removed\n\n| cause | rows |\n| --- | --- |\n")
	for _, cause := range slices.Sorted(maps.Keys(removed)) {
		fmt.Fprintf(card, "| %s | %s |\n", cause, humanize.Comma(removed[cause]))
	}
	card.WriteString("\n")
}

func (inv *inventory) writeSharing(card *bytes.Buffer) {
	card.WriteString("## Making it again\n\n")
	copies, err := inv.partCopies()
	if err != nil {
		fmt.Fprintf(card, "No command can make this dataset again from its URLs: %v.\n\n", err)
		return
	}
	fmt.Fprintf(card, "Run this in a folder with the Parquet files. As far as the links live, and with the same build of img2dataset-go, `%s` then has the same samples", copyFolder)
	mayDiffer := func(p partCopy) bool { return p.Export != nil || p.Options.JoinCollect }
	if !slices.ContainsFunc(copies, mayDiffer) {
		card.WriteString(", byte for byte")
	}
	card.WriteString(". Rows that were removed or blocked stay out. ")
	if slices.ContainsFunc(copies, func(p partCopy) bool { return p.layout.Hash == "" }) {
		card.WriteString("Where no hash was saved, a picture that has changed goes unnoticed, and a row that failed may now give one.")
	} else {
		card.WriteString("Each picture is checked against its saved hash.")
	}
	fmt.Fprintf(card, "\n\n```sh\n%s\n```\n\n", strings.Join(copyCommands(copies), " &&\n"))
}

// A partCopy is what it takes to make a part's shards again.
type partCopy struct {
	manifest.Manifest
	steps  []config.Config
	shards []shardfile.Name
	layout shardfile.Layout
	// columns are those before the key.
	columns []string
}

// partCopies fails with a reason for the card.
func (inv *inventory) partCopies() (copies []partCopy, err error) {
	last := -1
	for _, s := range inv.shards {
		part := manifest.PartOf(inv.parts, s.name.ID)
		if part < 0 || s.byImg2dataset {
			return nil, errors.New(manifest.Unrecorded.Unknown)
		}
		if part != last {
			p, err := newPartCopy(inv.parts[part], s.group)
			if err != nil {
				return nil, err
			}
			copies = append(copies, p)
			last = part
		}
		p := &copies[len(copies)-1]
		p.shards = append(p.shards, s.name)
	}
	return copies, nil
}

func newPartCopy(part manifest.Manifest, g *group) (partCopy, error) {
	origin := manifest.OriginOf(part)
	p := partCopy{Manifest: part, steps: origin.Steps, layout: g.layout}
	if origin.Unknown != "" {
		return p, errors.New(origin.Unknown)
	}
	if g.columns == nil {
		return p, errors.New("some of its Parquet files were not there to be read")
	}
	for _, column := range g.columns[:place(g.columns, row.KeyColumn)] {
		p.columns = append(p.columns, column.Name)
	}
	lacks := func(name string) bool { return name != "" && !slices.Contains(p.columns, name) }
	if download := p.steps[0]; lacks(download.BBoxCol) || lacks(download.FallbackURLCol) {
		return p, errors.New("an export left out the boxes to blur or the fallback URLs")
	}
	return p, nil
}

// copyCommands has a download for each part, and the exports that follow it.
func copyCommands(copies []partCopy) (commands []string) {
	for i, p := range copies {
		onlyChose := p.Export != nil && len(p.steps) == len(p.Export.Origin.Steps)
		if onlyChose && len(copies) > 1 { // the parts of a dataset must end in the same options
			p.steps = append(slices.Clip(p.steps), manifest.StepOf(p.Options))
		}
		source := globsOf(p.shards)
		for n := range p.steps {
			isLast := n == len(p.steps)-1
			folder := fmt.Sprint("step", len(commands)+1)
			if isLast {
				folder = copyFolder
			}
			words := p.command(n, source, folder)
			if isLast && i > 0 {
				words = append(words, "--incremental_mode=extend")
			}
			commands = append(commands, strings.Join(words, wordBreak))
			source = []string{folder}
		}
	}
	return commands
}

// command returns the words of one step.
func (p partCopy) command(step int, source []string, folder string) []string {
	c := p.steps[step]
	c.KeyCol = row.KeyColumn
	c.GroupRows = p.layout.GroupRows
	c.NumberSamplePerShard = p.Options.NumberSamplePerShard
	if slices.Contains(p.columns, row.CaptionColumn) {
		c.CaptionCol = row.CaptionColumn
	}
	if step == len(p.steps)-1 {
		manifest.CopyData(&c, p.Options, "Output")
		c.LabelCol = p.layout.LabelColumn
	}
	flagged := []string{row.URLColumn, row.CaptionColumn, p.layout.Hash, c.BBoxCol, c.FallbackURLCol}
	if step > 0 && c.GroupRows {
		flagged = append(flagged, row.PositionsColumn, row.PositionColumn) // which an export writes itself
	}
	c.SaveAdditionalColumns = slices.DeleteFunc(slices.Clone(p.columns), func(name string) bool { return slices.Contains(flagged, name) })

	words, defaults := []string{"img2dataset-go download"}, settled(config.Default())
	if step == 0 {
		for _, glob := range source {
			words = append(words, "--url_list="+shellWord(glob))
		}
		if hash := p.layout.Hash; hash != "" {
			c.VerifyHash = []string{hash, hash}
		}
	} else {
		words = []string{"img2dataset-go export " + source[0]}
		defaults = exportDefaults(manifest.Manifest{Options: c, Export: &manifest.Export{}})
		defaults.MetadataOptions = manifest.Inherited(p.steps[step-1])
		if c.DisableAllReencoding { // as any picture option would have them made anew
			c.PictureOptions = defaults.PictureOptions
		}
	}
	return slices.Concat(words, dataFlags(defaults, c), []string{"--output_folder=" + folder})
}

// globsOf returns a few patterns that match the Parquet files of just these shards, in order.
func globsOf(shards []shardfile.Name) (globs []string) {
	for len(shards) > 0 {
		first := shards[0]
		// follow reports whether the next so many shards are all there.
		follow := func(count int) bool {
			return count <= len(shards) && shards[count-1] == shardfile.Name{ID: first.ID + count - 1, Digits: first.Digits}
		}
		name := first.String()
		block, rest := 1, ""
		for len(name) > 1 && strings.HasSuffix(name, "0") && follow(10*block) {
			name = name[:len(name)-1]
			block *= 10
			rest += "[0-9]"
		}
		from := int(name[len(name)-1] - '0')
		blocks := 1
		for from+blocks < 10 && follow((blocks+1)*block) {
			blocks++
		}
		if blocks > 1 {
			name = fmt.Sprintf("%s[%d-%d]", name[:len(name)-1], from, from+blocks-1)
		}
		globs = append(globs, name+rest+shardfile.MetadataSuffix)
		shards = shards[blocks*block:]
	}
	return globs
}
