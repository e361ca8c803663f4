package writer

import "context"

const (
	webdatasetFormat = "webdataset"
	filesFormat      = "files"
	parquetFormat    = "parquet"
	tfrecordFormat   = "tfrecord"
	dummyFormat      = "dummy"
)

// A format says where an output format keeps its samples. Those that keep none
// beside the Parquet file have the zero format.
type format struct {
	// suffix follows the shard's name to give the file or folder of samples.
	suffix string
	create func(ctx context.Context, a *attempt, name string) (sampleWriter, error)
}

var formats = map[string]format{
	webdatasetFormat: {suffix: ".tar", create: createTar},
	filesFormat:      {suffix: "", create: createFolder},
	tfrecordFormat:   {suffix: ".tfrecord", create: createTFRecord},
	parquetFormat:    {},
	dummyFormat:      {},
}

// isShardSuffix reports whether a shard's name and suffix make one of its files.
func isShardSuffix(suffix string) bool {
	for _, f := range formats {
		if f.create != nil && f.suffix == suffix {
			return true
		}
	}
	return suffix == metadataSuffix || suffix == statsSuffix
}

// A sampleWriter stages one file or folder of a shard.
type sampleWriter interface {
	write(*sample) error
	// seal ends the file and makes it durable.
	seal() (part, error)
}
