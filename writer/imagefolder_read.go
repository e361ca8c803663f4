package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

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

// openImageIndex returns nil unless the shard has an imagefolder's Parquet file.
// The caller closes that.
func (d *Dataset) openImageIndex(ctx context.Context, name ShardName) (*imageIndex, error) {
	file, err := d.openParquet(ctx, fileName(name, metadataSuffix))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	layout, ok := file.imageLayout()
	if !ok {
		return nil, file.Close()
	}
	return newImageIndex(file, name, layout), nil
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
