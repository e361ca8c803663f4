// Package stage is the work on a downloaded body: an ordered list of stages, and
// the runner that keeps one row's trouble from costing any other.
//
// To add a column, write a file with a Maker, put it in All, and give it an option.
// The spool, the output formats, retry and repair need no change.
package stage

import (
	"context"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// All lists the stages in the order that they run.
func All() []Maker {
	return slices.Concat([]Maker{newHash, newBlock, newPicture}, Looks(), []Maker{newEXIF, newServedBy, newBucket, newTransform})
}

// Looks lists those whose columns tell what a picture shows, whatever is made of it.
func Looks() []Maker {
	return []Maker{newPHash, newPDQ, newSharpness, newContrast, newColorfulness}
}

// ForStored is for a picture that has been through All, and that an export takes from its dataset.
func ForStored() []Maker {
	return slices.Concat([]Maker{newPicture}, Looks(), []Maker{newBucket, newTransform})
}

// ForFiles is for a picture that an export takes from outside any dataset. It is checked and
// measured even if it keeps its bytes, since no download has done so.
func ForFiles() []Maker {
	return slices.Concat([]Maker{newHash, newCheckedPicture}, Looks(), []Maker{newEXIF, newBucket, newTransform})
}

// A Maker sets up a stage for one worker. It returns nil if the options turn it off.
type Maker func(Setup) (*Stage, error)

// Setup is what stages are made from.
type Setup struct {
	Config config.Config
	// Threads is how many rows are processed at once, and Memory the bytes that
	// their pictures may take together.
	Threads int
	Memory  int64
}

// A Stage is one step of the work on a row. Many threads use it at once.
type Stage struct {
	// Columns are those that the stage fills with Outcome.Set. The columns that
	// img2dataset has too are fields of Outcome instead.
	Columns []row.Column
	// See, if set, is shown the decoded picture, as imaging.Viewer describes.
	// That happens during the picture stage, so before the Run of any later one. It is
	// left out for a row whose Known has the stage's columns.
	See func(w *Work, view imaging.View)
	// Detail and Colors are the imaging.Viewer's that See needs.
	Detail int
	Colors bool
	// Run, if set, may fail the row with an error, whose text is the cause. The
	// status is failed_to_download for a Rejection, and otherwise failed_to_resize.
	Run func(ctx context.Context, w *Work) error
	// Screen, if set, tells from the start of a body that Run would fail it, as
	// imaging.Processor.Screen does. Only one stage may have it.
	Screen func(start []byte) (passed bool, err error)
	// WholeBody says that Run may fail a row for any of its bytes, so that no Screen
	// of a later stage knows the cause.
	WholeBody bool
	// Last, if set, is like Run, and follows that of every stage.
	Last func(w *Work) error
	// Optional lets the row go on if the stage panics.
	Optional bool
}

// A Rejection is the cause for which a body is not wanted, whatever it shows.
type Rejection string

func (r Rejection) Error() string { return string(r) }

// Work is a downloaded row on its way through the stages.
type Work struct {
	Body   []byte
	Layout *shardfile.Layout // of the row's shard
	// ExpectedHash counts only if Verify is set.
	Verify       bool
	ExpectedHash string
	Boxes        []imaging.Box
	// Known is what an export's plan says of the picture. The Outcome starts with its Columns.
	Known row.Outcome

	// Outcome is what the stages have made so far.
	Outcome row.Outcome

	buffer  []byte          // for the encoded picture
	viewer  imaging.Viewer  // calls every stage's See
	picture imaging.Picture // once it is made

	pdq        string // once a stage has asked for it
	pdqQuality int
	listed     bool // the block list has a picture like it
}
