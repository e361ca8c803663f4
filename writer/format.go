package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

const (
	webdatasetFormat  = "webdataset"
	filesFormat       = "files"
	parquetFormat     = "parquet"
	tfrecordFormat    = "tfrecord"
	imageFolderFormat = "imagefolder"
	dummyFormat       = "dummy"

	tarSuffix      = ".tar"
	tfrecordSuffix = ".tfrecord"
)

// A format says where an output format keeps its samples. Those that keep none
// beside the Parquet file have neither create nor open.
type format struct {
	// suffix follows the shard's name to give the file or folder of samples.
	suffix string
	// shared, if set, is instead the one folder that has the samples of all shards.
	shared string
	create func(ctx context.Context, a *attempt, name string) (sampleWriter, error)
	// open fails with fs.ErrNotExist if the file or folder is not there.
	open func(s *Stored, name string) (sampleReader, error)
	// search finds what is left of the samples, with the same failure.
	search func(s *salvage, name string) error
}

// samplesName is the file or folder that holds a shard's samples.
func (f format) samplesName(shard ShardName) string {
	return cmp.Or(f.shared, fileName(shard, f.suffix))
}

var formats = map[string]format{
	webdatasetFormat:  {suffix: tarSuffix, create: createTar, open: openTar, search: searchTar},
	filesFormat:       {suffix: "", create: createFolder, open: openFolder, search: searchFolder},
	tfrecordFormat:    {suffix: tfrecordSuffix, create: createTFRecord, open: openTFRecord, search: searchTFRecord},
	imageFolderFormat: {shared: imagesFolder, create: createImageFolder, open: openImageFolder, search: searchImageFolder},
	parquetFormat:     {suffix: metadataSuffix, search: searchColumn},
	dummyFormat:       {},
}

// fileSuffixes follow a shard's name in the names of its files, in any format.
var fileSuffixes = []string{tarSuffix, tfrecordSuffix, metadataSuffix, statsSuffix}

// A sampleWriter stages one file or folder of a shard.
type sampleWriter interface {
	write(*sample) error
	// seal ends the file and makes it durable.
	seal() (part, error)
}

// A sampleReader finds the samples of a done shard.
type sampleReader interface {
	// find returns the sample of a row, valid until the next call, or errNoSample.
	// It is quickest in row order.
	find(row int, key string) (*storedSample, error)
	// audit follows one pass of find over the successful rows. It returns the
	// digest of the file or folder, and how many samples it holds in all.
	audit() (Digest, int, error)
	Close() error
}

var errNoSample = errors.New("no sample")

// A storedSample is what a file holds under one key.
type storedSample struct {
	key string
	// extension is empty if there is no picture.
	extension               string
	picture                 []byte
	hasMetadata, hasCaption bool
	// place is that of the picture. A decoder gives only the Offset, in its input.
	place Place
}

// note records that the sample has a member, and reports whether that is its picture.
func (s *storedSample) note(extension string) bool {
	s.hasMetadata = s.hasMetadata || extension == jsonExtension
	s.hasCaption = s.hasCaption || extension == textExtension
	if s.extension != "" || !slices.Contains(pictureExtensions, extension) {
		return false
	}
	s.extension = extension
	return true
}
