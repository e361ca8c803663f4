package loaders

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A file is what lies under one of the two names.
type file struct {
	name   string
	exists bool
	data   []byte // empty for what is no plain file, or too large to be ours
}

func readFile(ctx context.Context, store storage.Store, name string) (file, error) {
	info, err := store.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return file{name: name, exists: storage.IsLink(store.Location(name))}, nil // a broken one
	}
	f := file{name: name, exists: true}
	if err != nil || info.IsDir || info.Size <= 0 || info.Size > storage.MaxRecord {
		return f, err
	}
	f.data, err = storage.ReadAll(ctx, store, name, storage.MaxRecord)
	return f, err
}

// put stages the file under _job on a disk, where a kill would otherwise leave a
// temporary one among the shards.
func (f file) put(ctx context.Context, store storage.Store, data []byte) error {
	if bytes.Equal(f.data, data) {
		return nil
	}
	if !storage.IsLocal(store.Location("")) {
		return store.Put(ctx, f.name, data, storage.Durable)
	}
	return storage.Write(ctx, store, f.name, job.Folder, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}

type files struct{ card, sizes file }

func readFiles(ctx context.Context, store storage.Store) (files, error) {
	card, cardErr := readFile(ctx, store, CardName)
	sizes, sizesErr := readFile(ctx, store, SizesName)
	return files{card, sizes}, errors.Join(cardErr, sizesErr)
}

func (f files) equal(other files) bool {
	return bytes.Equal(f.card.data, other.card.data) && bytes.Equal(f.sizes.data, other.sizes.data)
}

// replace writes each file even if the other fails.
func (f files) replace(ctx context.Context, store storage.Store, inv *inventory, index bool) (Index, error) {
	found := inv.index()
	var sizesErr, cardErr error
	sizes := inv.sizes()
	isWanted := index && len(sizes) > 0
	switch {
	case isOurSizes(f.sizes.data), isWanted && !f.sizes.exists, isWanted && sizes.sameAs(f.sizes.data):
		sizesErr = f.sizes.put(ctx, store, sizes.text())
		found.Indexed = sizesErr == nil
	case f.sizes.exists:
		found.Strangers = append(found.Strangers, SizesName)
	}
	switch {
	case len(inv.groups) == 0: // there is nothing to load
	case !f.card.exists || isOurCard(f.card.data):
		cardErr = f.card.put(ctx, store, inv.card())
	default:
		found.Strangers = append(found.Strangers, CardName)
	}
	return found, errors.Join(sizesErr, cardErr)
}

// IsIndexed reports whether a dataset has a sizes.json of ours.
func IsIndexed(ctx context.Context, store storage.Store) (bool, error) {
	sizes, err := readFile(ctx, store, SizesName)
	return isOurSizes(sizes.data), err
}

// Lags reports whether the card is missing, or a file of ours counts another number of shards.
func Lags(ctx context.Context, store storage.Store, shards int) (bool, error) {
	found, err := readFiles(ctx, store)
	if err != nil {
		return false, err
	}
	cardLags := isOurCard(found.card.data) && !bytes.Contains(found.card.data, []byte(inShards(shards)))
	sizesLag := isOurSizes(found.sizes.data) && bytes.Count(found.sizes.data, []byte(":")) != shards
	return !found.card.exists || cardLags || sizesLag, nil
}

// Remove deletes those of the two files that are ours.
func Remove(ctx context.Context, store storage.Store) error {
	found, err := readFiles(ctx, store)
	if err == nil && isOurSizes(found.sizes.data) {
		err = store.Remove(ctx, SizesName)
	}
	if err == nil && isOurCard(found.card.data) {
		err = store.Remove(ctx, CardName)
	}
	return err
}

// SizesName is the file in which open_clip looks up each shard that it is given.
const SizesName = "sizes.json"

// sizes has the number of samples in each shard, by the name of its file.
type sizes map[string]int

func (inv *inventory) sizes() sizes {
	all := make(sizes, len(inv.shards))
	for _, s := range inv.shards {
		all[s.file()] = int(s.samples)
	}
	return all
}

// text indents by a tab, which few other writers of the file do.
func (s sizes) text() []byte {
	text, _ := json.MarshalIndent(s, "", "\t") // strings and numbers always encode
	return append(text, '\n')
}

// sameAs reports whether a file holds these numbers and no more, in whatever form.
func (s sizes) sameAs(data []byte) bool {
	var other sizes
	return json.Unmarshal(data, &other) == nil && maps.Equal(s, other)
}

// isOurSizes goes by the exact form, since the file has no room for a mark.
func isOurSizes(data []byte) bool {
	var found sizes
	if json.Unmarshal(data, &found) != nil || found == nil {
		return false
	}
	for file := range found {
		_, suffix, ok := shardfile.CutName(file)
		isLoaded := suffix == shardfile.MetadataSuffix || shardfile.FormatBySuffix(suffix).OwnSamples
		if !ok || !isLoaded {
			return false
		}
	}
	return bytes.Equal(data, found.text())
}
