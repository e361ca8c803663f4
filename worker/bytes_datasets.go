package worker

import (
	"bytes"
	"context"
	"maps"
	"math"
	"runtime"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/pictures"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// datasets is the source of an export's pictures. Its plan says where each lies.
type datasets struct {
	setting *setting
	sniffer *imaging.Processor
	// hasFiles says that some lie in no dataset.
	hasFiles bool

	ctx    context.Context
	mu     sync.Mutex
	opened map[*prepare.Plan]planSources
}

// planSources are those that a plan names. They stay open for the whole run.
type planSources struct {
	datasets *pictures.Sources
	files    *place.Reader
}

func newDatasets(ctx context.Context, s *setting, hasFiles bool) (*datasets, error) {
	sniffer, err := imaging.New(imaging.Options{DisableReencoding: true, Mode: "no", Upscale: "area", Downscale: "area", Format: "jpg"})
	return &datasets{setting: s, sniffer: sniffer, hasFiles: hasFiles, ctx: ctx, opened: map[*prepare.Plan]planSources{}}, err
}

func (d *datasets) sourcesOf(plan *prepare.Plan, notify func(string)) planSources {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, ok := d.opened[plan]; !ok {
		m, c := plan.Manifest(), d.setting.config
		c.ListOptions = m.Options.ListOptions
		d.opened[plan] = planSources{
			datasets: pictures.Open(d.ctx, c.URLList, c.S3Endpoint, d.setting.job.Store(), runtime.GOMAXPROCS(0)),
			files:    place.NewReader(d.ctx, c, storage.NewHub(m.Commits, notify)),
		}
	}
	return d.opened[plan]
}

func (d *datasets) close() {
	for _, sources := range d.opened {
		sources.files.Close()
	}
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

// copiesStored reports whether a dataset's pictures need no stage.
func (d *datasets) copiesStored() bool {
	c := &d.setting.config
	return c.DisableAllReencoding && len(c.PerceptualHash) == 0 && len(c.Measure) == 0
}

// tune leaves a dataset's picture only the stages that make it anew or look at it. What the others
// found in the download stays, and the size filters acted on the plan.
func (d *datasets) tune(c prepare.Config, l limits, _ []stage.Maker) (prepare.Config, limits, []stage.Maker) {
	c.MinImageSize = 0
	c.MaxImageArea = math.Inf(1)
	c.MaxAspectRatio = math.Inf(1)
	if d.hasFiles {
		return c, l, stage.ForFiles()
	}
	if d.copiesStored() {
		l = l.forCommitsAlone()
	}
	return c, l, stage.ForStored()
}

// offer reads a picture that needs the stages. One from outside a dataset waits for others,
// so that each file is read in its own order.
func (e *exportShard) offer(ctx context.Context, r *openRow, status row.Status) error {
	keepsAll := e.copiesStored() && !e.hasFiles
	if status != 0 || keepsAll {
		return nil
	}
	location, err := e.placeOf(r.id.Index)
	switch {
	case err != nil:
		return err
	case location != "":
		return e.hold(ctx, r, location)
	case e.copiesStored():
		return nil
	}
	o, err := e.outcome(r.id.Index)
	if err != nil {
		return err
	}
	o.Image = bytes.Clone(o.Image)
	return e.submit(ctx, r, storedPicture(o), len(o.Image))
}

// submit gives a row to the picture threads. It has its picture already, and need only keep them busy.
func (e *exportShard) submit(ctx context.Context, r *openRow, picture body, size int) error {
	r.body = picture
	r.weight = e.p.weigh(r, max(int64(size), e.p.limits.memory.rows/int64(16*e.p.limits.threads)))
	admitted, err := e.p.admit(ctx, r)
	if admitted {
		e.p.fetched <- r
	}
	return err
}

// ready gives a dataset's picture that keeps its bytes: reading it now costs no more than reading a spool would.
func (e *exportShard) ready(number int) (row.Outcome, bool, error) {
	if !e.copiesStored() {
		return row.Outcome{}, false, nil
	}
	location, err := e.placeOf(number)
	if location != "" || err != nil {
		return row.Outcome{}, false, err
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
func (s storedPicture) known() row.Outcome            { return row.Outcome(s) }
func (s storedPicture) release()                      {}

func (s storedPicture) complete(made row.Outcome) row.Outcome {
	s.Status, s.Error = made.Status, made.Error
	s.Image, s.Extension = made.Image, made.Extension
	keptUnseen := made.Status == row.Success && made.Width == 0
	if !keptUnseen {
		s.Width, s.Height = made.Width, made.Height
	}
	if made.Status == row.Success {
		s.Columns = made.Columns
	} else {
		s.Columns = maps.Clone(s.Columns)
		delete(s.Columns, row.TransformColumn)
	}
	if s.OriginalWidth == 0 { // it was stored as downloaded, and never measured
		s.OriginalWidth, s.OriginalHeight = made.OriginalWidth, made.OriginalHeight
	}
	return row.Outcome(s)
}
