package writer

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// finishImageCommits carries out the journals that publish into the class folders.
// Until then, nothing else tells whose the pictures that have arrived are.
func (d *Dataset) finishImageCommits(ctx context.Context) error {
	commits, err := d.commits(ctx)
	if err != nil {
		return err
	}
	for _, entries := range commits {
		for _, entry := range entries {
			if entry.tag != journalTag {
				continue
			}
			data, err := d.readFile(ctx, entry.path(), maxJSONBytes)
			if err != nil {
				return err
			}
			var j journal
			if json.Unmarshal(data, &j) != nil || len(j.Parts) == 0 || !j.Parts[0].Tree {
				continue
			}
			if err := d.rollForward(ctx, entry); err != nil && !errors.Is(err, errVoid) {
				return err
			}
		}
	}
	return nil
}

// findImages learns whether the shard has the imagefolder format, from its stats
// file or else from its metadata and first picture.
func (s *foundShard) findImages(ctx context.Context, stats Stats) error {
	if stats.StatusDict != nil {
		if traits(stats.Layout).NeedsLabels() {
			s.imageRows = stats.Layout.RowsPerShard
		}
		return nil
	}
	if !s.has(metadataSuffix) {
		return nil
	}
	stems, layout, err := s.savedStems(ctx, s.name)
	if err != nil || layout.Format == "" {
		return err
	}
	s.imageRows = layout.RowsPerShard
	for _, stem := range stems {
		if s.proven {
			break
		}
		found, err := s.findPicture(ctx, stem, possibleExtensions(layout))
		if err != nil {
			return err
		}
		s.proven = found != ""
	}
	return nil
}

// imageOwners gives the --number_sample_per_shard of some imagefolder shards, by
// their names, and 0 for all others.
type imageOwners func(shard string) int

func imageOwnersAmong(shards []*foundShard) imageOwners {
	rows := map[string]int{}
	for _, shard := range shards {
		if shard.proven {
			rows[shard.name.String()] = shard.imageRows
		}
	}
	return func(shard string) int { return rows[shard] }
}

func (s *foundShard) hasImages() bool { return s.proven && s.imageRows > 0 }

// own reports whether a file in a class folder is named as a picture of one of the shards.
func (o imageOwners) own(file string) bool {
	pieces := strings.Split(file, ".")
	if !slices.Contains(pictureExtensions, pieces[len(pieces)-1]) {
		return false
	}
	if len(pieces) == 3 {
		shard, index, _ := strings.Cut(pieces[1], "-")
		return o(shard) > 0 && isNumber(index)
	}
	key := pieces[0]
	if len(pieces) != 2 || !isNumber(key) {
		return false
	}
	for cut := len(key); cut > 0; cut-- {
		if rows := o(key[:cut]); rows > 0 && len(key)-cut == row.Digits(rows) {
			return true
		}
	}
	return false
}

// removeImages goes by names and not by the metadata, which may be lost.
func (d *Dataset) removeImages(ctx context.Context, shards []*foundShard) error {
	if !slices.ContainsFunc(shards, (*foundShard).hasImages) {
		return nil
	}
	classes, err := d.classFolders(ctx)
	if err != nil {
		return err
	}
	owners := imageOwnersAmong(shards)
	for _, class := range classes {
		if err := d.emptyClass(ctx, class, owners); err != nil {
			return err
		}
	}
	return d.removeIfEmpty(ctx, imagesFolder)
}

func (d *Dataset) classFolders(ctx context.Context) (classes []string, err error) {
	for entry, err := range d.store.List(ctx, imagesFolder) {
		if err != nil {
			return nil, err
		}
		if entry.IsDir {
			classes = append(classes, imagesFolder+"/"+entry.Name)
		}
	}
	return classes, nil
}

// emptyClass lists until nothing is found, since a listing of a folder that
// changes may skip names on a network file system.
func (d *Dataset) emptyClass(ctx context.Context, class string, owners imageOwners) error {
	for found := true; found; {
		found = false
		var removers errgroup.Group
		removers.SetLimit(parallelMembers)
		for entry, err := range d.store.List(ctx, class) {
			if err != nil {
				return errors.Join(err, removers.Wait())
			}
			if !entry.IsDir && owners.own(entry.Name) {
				found = true
				removers.Go(func() error { return d.store.Remove(ctx, class+"/"+entry.Name) })
			}
		}
		if err := removers.Wait(); err != nil {
			return err
		}
	}
	return d.removeIfEmpty(ctx, class)
}
