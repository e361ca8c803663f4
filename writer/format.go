package writer

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A format is the code of an output format, whose traits are in shardfile.Formats.
// Each function takes the file or folder of the shard's pictures, and is nil where
// the format has nothing to do.
type format struct {
	// create writes the samples that lie beside the Parquet file.
	create creator
	// open fails with fs.ErrNotExist if the file or folder is not there.
	open func(s *Stored, name string) (sampleReader, error)
	// search finds what is left of the samples, with the same failure.
	search func(s *salvage, name string) error
	// identify returns the members by whose keys Clear tells a shard's own samples from a stranger's.
	identify func(ctx context.Context, d *Dataset, name string) ([]member, error)
}

type creator func(ctx context.Context, a *attempt, name string) (sampleWriter, error)

// formats has them by name. The file of each enters it here, but the dummy format needs no code.
var formats = map[string]format{"dummy": {}}

func traits(l shardfile.Layout) shardfile.Format { return shardfile.FormatOf(l.Format) }

// fileSuffixes follow a shard's name in the names of its files, in any format.
var fileSuffixes = func() (suffixes []string) {
	for _, f := range shardfile.Formats {
		if f.OwnSamples && f.Suffix != "" {
			suffixes = append(suffixes, f.Suffix)
		}
	}
	return append(suffixes, metadataSuffix, statsSuffix)
}()

// A member is one file of a sample.
type member struct{ key, extension string }

// hasPosition reports whether it is named like a picture of a grouped sample.
func (m member) hasPosition() bool { return strings.Contains(m.extension, ".") }

// A sampleWriter stages one file or folder of a shard.
type sampleWriter interface {
	write(*sample) error
	// seal ends the file and makes it durable. A part without a name stands for no file.
	seal() (part, error)
}

// A memberWriter stages a format whose samples are sets of files.
type memberWriter interface {
	put(name string, data []byte) error
	// own says that files with a stem are the shard's, and outdated unless they are put.
	own(stem string)
	seal() (part, error)
}

// byMembers splits each sample into its files.
func (a *attempt) byMembers(w memberWriter) sampleWriter {
	if a.shard.Layout.GroupRows {
		return &groupWriter{memberWriter: w}
	}
	return singleWriter{w}
}

// A sampleReader finds the samples of a done shard.
type sampleReader interface {
	// find returns the sample of a row, valid until the next call, or errNoSample.
	// It is quickest in row order.
	find(row int, stem string) (*storedSample, error)
	// audit follows one pass of find over the successful rows. It checks that there
	// are no other samples, and the digest.
	audit(successes int) error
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
	// findPlace, if set, stands in for a place that is costly to find.
	findPlace func() (Place, error)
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
