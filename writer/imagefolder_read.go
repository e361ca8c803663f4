package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
)

// imageLayout reports false for any file but the metadata of an imagefolder shard.
func (p *parquetFile) imageLayout() (l Layout, ok bool) {
	if json.Unmarshal([]byte(p.footerValue(layoutKey)), &l) != nil {
		return l, false
	}
	return l, l.Format == imageFolderFormat && slices.Contains(encodeFormats, l.EncodeFormat)
}

// An imageIndex tells from a shard's metadata where its pictures lie.
type imageIndex struct {
	file   *parquetFile
	layout Layout
	stems  stemMaker
	cache  groupCache
}

func newImageIndex(file *parquetFile, name ShardName, l Layout) *imageIndex {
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
	shard   *Stored
	index   *imageIndex
	sum     digester
	samples int
}

func openImageFolder(s *Stored, name string) (sampleReader, error) {
	if err := s.checkFolder(name); err != nil {
		return nil, err
	}
	return &imageFolderReader{shard: s, index: newImageIndex(s.file, s.name, s.Layout)}, nil
}

func (r *imageFolderReader) find(index int, key string) (*storedSample, error) {
	stem, _, err := r.index.at(index)
	if err != nil {
		return nil, err
	}
	for _, extension := range possibleExtensions(r.shard.Layout) {
		name := stem + "." + extension
		data, err := r.shard.dataset.readFile(r.shard.ctx, imagesFolder+"/"+name, math.MaxInt)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		r.sum.addMember(name, data)
		r.samples++
		// All but the picture is in the Parquet file.
		place := Place{File: imagesFolder + "/" + name}
		return &storedSample{key: key, extension: extension, picture: data, place: place, hasMetadata: true, hasCaption: true}, nil
	}
	return nil, errNoSample
}

func (r *imageFolderReader) audit() (Digest, int, error) {
	for index := range r.shard.Rows {
		stem, success, err := r.index.at(index)
		if err != nil {
			return Digest{}, 0, err
		}
		if success {
			continue
		}
		found, err := r.shard.dataset.findPicture(r.shard.ctx, stem, possibleExtensions(r.shard.Layout))
		if err != nil {
			return Digest{}, 0, err
		}
		if found != "" {
			r.samples++
		}
	}
	return r.sum.digest(), r.samples, nil
}

func (r *imageFolderReader) Close() error { return nil }
