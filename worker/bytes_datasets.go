package worker

import (
	"bytes"
	"context"
	"math"
	"runtime"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/pictures"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// datasets is the source of an export's pictures. Its plan says where each lies.
type datasets struct {
	setting *setting
	sniffer *imaging.Processor
	// sourcesOf returns the datasets that a plan names. They stay open for the whole run.
	sourcesOf func(*prepare.Plan) (*pictures.Sources, error)
}

func newDatasets(ctx context.Context, s *setting) (*datasets, error) {
	sniffer, err := imaging.New(imaging.Options{DisableReencoding: true, Mode: "no", Upscale: "area", Downscale: "area", Format: "jpg"})
	var opened sync.Map
	return &datasets{s, sniffer, func(plan *prepare.Plan) (*pictures.Sources, error) {
		open, _ := opened.LoadOrStore(plan, sync.OnceValues(func() (*pictures.Sources, error) {
			return pictures.Open(ctx, plan.Manifest().Options.URLList, s.config.S3Endpoint, s.job.Store(), runtime.GOMAXPROCS(0))
		}))
		return open.(func() (*pictures.Sources, error))()
	}}, err
}

func (d *datasets) open(ctx context.Context, p *pipeline, s *shard, in *input) (supply, error) {
	if !p.pass.Listed.Contains(s.id) { // a repair goes on without sources that are gone
		return noBytes{}, nil
	}
	e := &exportShard{datasets: d, ctx: ctx, p: p, shard: s, layout: in.layout}
	in.watchRecords(e.inInput.set)
	in.closers = append(in.closers, e.close)
	return e, nil
}

// tune leaves only the stage that makes a picture anew. What the others found in the
// download stays, and the size filters acted on the plan.
func (d *datasets) tune(c prepare.Config, l limits, _ []stage.Maker) (prepare.Config, limits, []stage.Maker) {
	c.MinImageSize = 0
	c.MaxImageArea = math.Inf(1)
	c.MaxAspectRatio = math.Inf(1)
	if c.DisableAllReencoding {
		l = l.forCommitsAlone()
	}
	return c, l, stage.PictureOnly()
}

// offer reads a picture that is to be made anew.
func (e *exportShard) offer(ctx context.Context, r *openRow, status row.Status) error {
	if status != 0 || e.p.config.DisableAllReencoding {
		return nil
	}
	o, err := e.outcome(r.id.Index)
	if err != nil {
		return err
	}
	o.Image = bytes.Clone(o.Image)
	r.body = storedPicture(o)
	// It has its picture already, and need only keep the threads busy.
	r.weight = e.p.weigh(r, max(int64(len(o.Image)), e.p.limits.memory.rows/int64(16*e.p.limits.threads)))
	admitted, err := e.p.admit(ctx, r)
	if admitted {
		e.p.fetched <- r
	}
	return err
}

func (e *exportShard) flush(context.Context) error { return nil }

// ready gives a picture that keeps its bytes: reading it now costs no more than reading a spool would.
func (e *exportShard) ready(number int) (row.Outcome, bool, error) {
	if !e.p.config.DisableAllReencoding {
		return row.Outcome{}, false, nil
	}
	o, err := e.outcome(number)
	if err == nil {
		e.shard.count(o.Status)
		e.p.monitor.count(o.Status)
	}
	return o, true, err
}

// A storedPicture is a body from another dataset, with what is known of its download.
type storedPicture row.Outcome

func (s storedPicture) bytes() ([]byte, *row.Outcome) { return s.Image, nil }
func (s storedPicture) release()                      {}

func (s storedPicture) complete(made row.Outcome) row.Outcome {
	s.Status, s.Error = made.Status, made.Error
	s.Image, s.Extension = made.Image, made.Extension
	s.Width, s.Height = made.Width, made.Height
	if s.OriginalWidth == 0 { // it was stored as downloaded, and never measured
		s.OriginalWidth, s.OriginalHeight = made.OriginalWidth, made.OriginalHeight
	}
	return row.Outcome(s)
}
