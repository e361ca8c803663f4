package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

func init() {
	formats["imagefolder"] = format{create: createImageFolder, open: openImageFolder, search: searchImageFolder}
}

// imagesFolder holds the class folders of the imagefolder format, which all shards share.
const imagesFolder = shardfile.ImagesFolder

// A stemMaker names the pictures of a shard within imagesFolder, less their extensions.
type stemMaker struct {
	shard ShardName
	keys  *row.Keys
}

func newStemMaker(shard ShardName, l shardfile.Layout) stemMaker {
	return stemMaker{shard, keysOf(ShardName{ID: shard.ID, Digits: l.ShardDigits}, l)}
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
	// written has the extension of each stem that was staged.
	written map[string]string
	// suspects are the stems under which an earlier pass may have left a picture.
	suspects []string
}

func createImageFolder(ctx context.Context, a *attempt, _ string) (sampleWriter, error) {
	if err := a.CheckLinks(ctx); err != nil {
		return nil, err
	}
	// A row's label may have been blanked since, so only the old metadata knows its folder.
	earlier, _, err := a.savedStems(ctx, a.name)
	if err != nil {
		return nil, err
	}
	stager, err := newMemberStager(ctx, a)
	return &imageFolderWriter{
		memberStager: stager, attempt: a, stems: stemMaker{a.name, a.keys}, written: map[string]string{}, suspects: earlier,
	}, err
}

func (w *imageFolderWriter) write(s *sample) error {
	stem := w.stems.stem(s.cells[s.table.label], s.key, w.attempt.stats.Count)
	if s.outcome.Status != Success {
		w.suspects = append(w.suspects, stem) // the old metadata may be lost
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
	slices.Sort(w.suspects)
	isReplaced := func(stem string) bool { return w.written[stem] != "" && len(extensions) == 1 }
	suspects := slices.DeleteFunc(slices.Compact(w.suspects), isReplaced)
	err := inParallel(w.ctx, parallelMembers, suspects, func(stem string, ctx context.Context) error {
		found, err := w.attempt.findPicture(ctx, stem, extensions)
		if found != "" && found != w.written[stem] {
			mu.Lock()
			defer mu.Unlock()
			outdated = append(outdated, stem+"."+found)
		}
		return err
	})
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

// imageLayout reports false for any file but the metadata of an imagefolder shard.
func (p *parquetFile) imageLayout() (l shardfile.Layout, ok bool) {
	if json.Unmarshal([]byte(p.footerValue(layoutKey)), &l) != nil {
		return l, false
	}
	return l, traits(l).NeedsLabels() && slices.Contains(encodeFormats, l.EncodeFormat)
}

// An imageIndex tells from a shard's metadata where its pictures lie.
type imageIndex struct {
	file   *parquetFile
	layout shardfile.Layout
	stems  stemMaker
	cache  groupCache
}

func newImageIndex(file *parquetFile, name ShardName, l shardfile.Layout) *imageIndex {
	return &imageIndex{file: file, layout: l, stems: newStemMaker(name, l), cache: groupCache{file: file}}
}

// savedStems returns those of the successful rows, as far as the shard's Parquet file can be
// read. The layout is zero unless that is an imagefolder's.
func (d *Dataset) savedStems(ctx context.Context, name ShardName) (stems []string, l shardfile.Layout, err error) {
	file, err := d.openParquet(ctx, metadataName(name))
	if err != nil {
		return nil, l, storeError(err)
	}
	defer file.Close() //nolint:errcheck // only read
	l, ok := file.imageLayout()
	if !ok {
		return nil, shardfile.Layout{}, nil
	}
	index := newImageIndex(file, name, l)
	for i := range file.rows() {
		stem, success, err := index.at(i)
		if errors.Is(err, ErrDamaged) {
			break
		}
		if err != nil {
			return nil, l, err
		}
		if success {
			stems = append(stems, stem)
		}
	}
	return stems, l, nil
}

// at returns the stem that a row's picture has, or would have.
func (x *imageIndex) at(index int) (stem string, success bool, err error) {
	var values []value
	for _, name := range []string{x.layout.LabelColumn, row.KeyColumn, row.StatusColumn} {
		column := x.file.column(name)
		if column < 0 {
			return "", false, x.file.explain(fmt.Errorf("it has no %s column", name))
		}
		v, err := x.cache.value(index, column)
		if err != nil {
			return "", false, err
		}
		values = append(values, v)
	}
	label, key, status := values[0], values[1].text(), row.ParseStatus(values[2].text())
	if !row.SafeKey(key) {
		return "", false, x.file.explain(fmt.Errorf("the key %q cannot name a file", key))
	}
	return x.stems.stem(cell{value: label}, key, index), status == Success, nil
}

// An imageFolderReader is a sampleReader for the imagefolder format.
type imageFolderReader struct {
	memberReader
	index *imageIndex
}

func openImageFolder(s *Stored, name string) (sampleReader, error) {
	return s.openMembers(name, &imageFolderReader{memberReader{shard: s, folder: name}, newImageIndex(s.file, s.name, s.Layout)})
}

func (r *imageFolderReader) find(index int, key string) (*storedSample, error) {
	stem, _, err := r.index.at(index)
	if err != nil {
		return nil, err
	}
	// All but the picture is in the Parquet file.
	return r.read(&storedSample{key: key, hasMetadata: true, hasCaption: true}, stem, possibleExtensions(r.shard.Layout))
}

func (r *imageFolderReader) audit(successes int) error {
	return r.auditWith(successes, func(index int) (bool, error) {
		stem, success, err := r.index.at(index)
		if err != nil || success {
			return false, err
		}
		found, err := r.shard.dataset.findPicture(r.shard.ctx, stem, possibleExtensions(r.shard.Layout))
		return found != "", err
	})
}

func searchImageFolder(s *salvage, name string) error {
	if _, err := s.dataset.store.Stat(s.ctx, name); err != nil {
		return err
	}
	files := folderSearch{salvage: s, folder: name}
	stems := newStemMaker(s.name, s.Layout)
	unfound := s.listed == nil && s.stored == nil
	for index, r := range s.rows {
		label := s.knownCell(index, s.Layout.LabelColumn)
		if s.err != nil {
			return s.err
		}
		stem := stems.stem(cell{value: label}, r.key, index)
		extension, err := s.dataset.findPicture(s.ctx, stem, possibleExtensions(s.Layout))
		if extension != "" {
			err = files.add(stem+"."+extension, r.key, extension)
		}
		if err != nil {
			return err
		}
		if extension == "" && r.outcome.Error == "" {
			unfound = true
		}
	}
	if err := files.prove(); err != nil {
		return err
	}
	if unfound && !s.usable && s.listed == nil && s.found.proof != proven {
		return s.refuseFolders()
	}
	return nil
}

func (s *salvage) refuseFolders() error {
	cause := errors.New("only it and the list tell the folders of its pictures; restore one of them")
	return s.dataset.damaged(metadataName(s.name), cause)
}
