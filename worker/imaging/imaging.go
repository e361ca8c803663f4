// Package imaging turns a downloaded picture into the one that a dataset holds:
// it decodes, filters, resizes, blurs and encodes. With the same build and
// libraries, the same bytes in give the same bytes out.
//
// process.go has a picture's steps in order. formats.go leads to each format's decoders.
package imaging

import (
	"errors"
	"strings"
	"sync"

	"github.com/gen2brain/avif"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/profile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// Tuned is false in a build without cgo, which is several times slower.
const Tuned = native.Tuned

// Codecs names the codecs and vector instructions in use.
func Codecs() string {
	names := []string{native.Describe(), native.DescribeWebP(), describeAVIF()}
	if native.HasISAL {
		names = append(names, "ISA-L")
	}
	return strings.Join(names, ", ")
}

// Shortfall says what this build pays for the codecs that it lacks. It is empty if it has them all.
func Shortfall() string {
	const cure = "; scripts/demo makes the fast build"
	if !Tuned {
		return "this is the slow build, on Go's own codecs, which take several times the CPU" + cure
	}
	var costs []string
	if !native.HasISAL {
		costs = append(costs, "no ISA-L, so PNG takes twice the CPU")
	}
	if native.SlowWebP() {
		costs = append(costs, "no libwebp, so WebP takes several times the CPU")
	}
	if !native.HasAV1 && avif.Dynamic() != nil {
		costs = append(costs, "no dav1d, so AVIF takes over 10 times the CPU and memory")
	}
	if costs == nil {
		return ""
	}
	return "this build has " + strings.Join(costs, ", and ") + cure
}

// rowError is the message that a dataset records. Scripts match on these.
type rowError string

func (e rowError) Error() string { return string(e) }

const (
	errDecode       rowError = row.CauseDecode
	errEncode       rowError = row.CauseEncode
	errSmall        rowError = row.CauseSmall
	errArea         rowError = row.CauseArea
	errAspect       rowError = row.CauseAspect
	errPixels       rowError = row.CausePixels
	errOutputPixels rowError = row.CauseOutputPixels
	errScans        rowError = row.CauseScans
)

// causeOf returns errDecode, unless a decoder's error is a message for the dataset.
func causeOf(err error) error {
	if cause, ok := errors.AsType[rowError](err); ok {
		return cause
	}
	return errDecode
}

// ErrNoMemory says that a picture needs more than Options.MaxMemory. It may pass
// with a higher limit.
var ErrNoMemory error = rowError(row.CauseNoMemory)

// Box is a region to blur: x_min, y_min, x_max and y_max, in fractions of the
// picture as it is stored, before it is turned upright.
type Box [4]float64

// Malformed reports whether a box fails its picture: better none than an unblurred one.
func (b Box) Malformed() bool { return row.BoxCause(b[:]) != "" }

// Picture is the result for one row.
type Picture struct {
	Data []byte
	// Extension is the true one of Data: jpg, png, webp, gif, avif, bmp or tiff,
	// or empty if it is none of them.
	Extension string
	// The sizes are those of the upright picture, and 0 if it was not looked at.
	Width, Height, OriginalWidth, OriginalHeight int
	// Turn takes a point of the file's pixels to the upright picture, and Fit on to the result.
	Turn, Fit Transform
}

// Processor applies one set of options. It is safe for concurrent use.
type Processor struct {
	options  Options
	mode     mode
	up, down raster.Filter
	maxSide  int

	budget     *budget
	workspaces sync.Pool
	profiles   profile.Cache
}

// New checks the options and returns their Processor.
func New(o Options) (*Processor, error) {
	p := &Processor{options: o, budget: newBudget(o.Threads, o.MaxMemory)}
	if err := p.parse(); err != nil {
		return nil, err
	}
	return p, nil
}
