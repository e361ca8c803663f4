package writer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

var asImageFolder = format{create: createImageFolder, open: openImageFolder, search: searchImageFolder}

// imagesFolder holds the class folders of the imagefolder format, which all shards share.
const imagesFolder = shardfile.ImagesFolder

// A stemMaker names the pictures of a shard within imagesFolder, less their extensions.
type stemMaker struct {
	shard ShardName
	keys  *row.Keys
}

func newStemMaker(shard ShardName, l shardfile.Layout) stemMaker {
	keys := row.NewKeys(l.ShardDigits, l.RowsPerShard)
	keys.Begin(shard.ID)
	return stemMaker{shard: shard, keys: keys}
}

// stem adds the row's place to a key that was given, since another shard may have it too.
func (m stemMaker) stem(label cell, key string, index int) string {
	if key == m.keys.Computed(index) {
		return folderOf(label) + "/" + key
	}
	return fmt.Sprintf("%s/%s.%s-%d", folderOf(label), key, m.shard, index)
}

// possibleExtensions lists those that a shard's pictures can have, the likeliest first.
func possibleExtensions(l shardfile.Layout) []string {
	if !l.KeepExtension {
		return []string{l.EncodeFormat}
	}
	others := slices.DeleteFunc(slices.Clone(pictureExtensions), func(e string) bool { return e == l.EncodeFormat })
	return slices.Insert(others, 0, l.EncodeFormat)
}

// An imageFolderWriter writes the imagefolder format.
type imageFolderWriter struct {
	*memberStager
	attempt *attempt
	stems   stemMaker
	rows    int
	// written has the extension of each stem that was staged.
	written map[string]string
	// suspects are the stems under which an earlier pass may have left a picture.
	suspects map[string]bool
}

func createImageFolder(ctx context.Context, a *attempt, _ string) (sampleWriter, error) {
	if err := a.CheckLinks(ctx); err != nil {
		return nil, err
	}
	// A row's label may have been blanked since, so only the old metadata knows its folder.
	earlier, err := a.earlierStems(ctx, a.shard.name())
	if err != nil {
		return nil, err
	}
	stager, err := newMemberStager(ctx, a)
	return &imageFolderWriter{
		memberStager: stager, attempt: a, stems: newStemMaker(a.shard.name(), a.shard.Layout),
		written: map[string]string{}, suspects: earlier,
	}, err
}

// earlierStems returns those of the successful rows in a shard's Parquet file, as far as it can be read.
func (d *Dataset) earlierStems(ctx context.Context, name ShardName) (map[string]bool, error) {
	stems := map[string]bool{}
	index, err := d.openImageIndex(ctx, name)
	if index == nil {
		return stems, err
	}
	defer index.file.Close() //nolint:errcheck // only read
	for i := range index.file.rows() {
		stem, success, err := index.at(i)
		if errors.Is(err, ErrDamaged) {
			break
		}
		if err != nil {
			return nil, err
		}
		if success {
			stems[stem] = true
		}
	}
	return stems, nil
}

func (w *imageFolderWriter) write(s *sample) error {
	stem := w.stems.stem(s.cells[s.table.label], s.key, w.rows)
	w.rows++
	if s.outcome.Status != Success {
		w.suspects[stem] = true // the old metadata may be lost
		return nil
	}
	w.written[stem] = s.extension
	return w.add(stem+"."+s.extension, s.outcome.Image)
}

func (w *imageFolderWriter) seal() (part, error) {
	drop, err := w.findOutdated()
	if err != nil {
		return part{}, err
	}
	token, err := w.finish()
	return part{Name: imagesFolder, Token: token, Digest: w.sum.digest(), Tree: true, Drop: drop}, err
}

// findOutdated looks for each suspect by name, since a class folder is too large to list.
func (w *imageFolderWriter) findOutdated() ([]string, error) {
	var (
		mu       sync.Mutex
		outdated []string
	)
	extensions := possibleExtensions(w.attempt.shard.Layout)
	seekers, ctx := errgroup.WithContext(w.ctx)
	seekers.SetLimit(parallelMembers)
	for stem := range w.suspects {
		staged := w.written[stem]
		if staged != "" && len(extensions) == 1 {
			continue
		}
		seekers.Go(func() error {
			found, err := w.attempt.findPicture(ctx, stem, extensions)
			if found != "" && found != staged {
				mu.Lock()
				defer mu.Unlock()
				outdated = append(outdated, stem+"."+found)
			}
			return err
		})
	}
	err := seekers.Wait()
	slices.Sort(outdated)
	return outdated, err
}

// findPicture returns the first of the extensions that a stem has a file with, or "".
func (d *Dataset) findPicture(ctx context.Context, stem string, extensions []string) (string, error) {
	for _, extension := range extensions {
		// In a bucket, Stat would go on to look for a folder of that name.
		file, err := d.store.Open(ctx, imagesFolder+"/"+stem+"."+extension)
		if err == nil {
			return extension, file.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return "", nil
}
