package prepare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// surveyHosts settles which host gets a credential, and whether the list may reach loopback.
// Most lists settle that with their first row.
func (l *List) surveyHosts(ctx context.Context) error {
	allow, notify := l.config.AllowAddresses, onceEach(l.opts.Notify)
	if l.isFirstEdition() {
		allow = nil
	}
	survey := trust.NewSurvey(l.config.Header, l.config.HeaderHosts, allow)
	if l.datasets != nil || !survey.IsOpen() {
		return nil
	}
	// A footer that shows a whole host saves the requests for a remote file's rows.
	example := l.files[0].table.Example
	if l.config.URLTemplate == "" && strings.Count(example, "/") > len("//") {
		survey.See(example)
	}
	var unseen error
	for i := 0; i < len(l.files) && survey.IsOpen() && unseen == nil; i++ {
		unseen = l.surveyFile(ctx, l.files[i], survey, notify)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	l.loopback = survey.AllLoopback()
	if l.loopback {
		l.loopbackCells = l.urlCells()
	}
	host, err := survey.OneHost(unseen)
	l.config.HeaderHosts = slices.Concat(l.config.HeaderHosts, host)
	return err
}

// surveyFile reads a pipe only as far as its first shard, unless a credential is at stake.
func (l *List) surveyFile(ctx context.Context, file *listFile, survey *trust.Survey, notify func(string)) error {
	const leastURLs = 2 // one alone never makes a list
	urls := l.urlCells()
	for {
		rows := 0
		err := l.preview(ctx, file, func(cells []column.Cell) error {
			before := survey.URLs()
			for _, at := range urls {
				text, _ := cells[at].Text()
				survey.See(string(text))
			}
			rows++
			if before < enoughCells && survey.URLs() >= enoughCells {
				notify("reading the whole list before any work starts, " + survey.Purpose())
			}
			hasShard := rows >= max(l.config.NumberSamplePerShard, leastURLs)
			streamsOn := file.isStream() && hasShard && !survey.SeeksOneHost()
			if streamsOn || !survey.IsOpen() {
				return errSampled
			}
			return nil
		})
		if errors.Is(err, errPipeFull) {
			return errors.New("the pipe is too long to be read ahead")
		}
		if !errors.Is(err, table.ErrPaused) {
			return err
		}
		if survey.SeeksOneHost() {
			notify("waiting for the end of the pipe, " + survey.Purpose())
		}
	}
}

// refusingOutside holds a list to what its survey showed, which may not have seen all of it.
func (s *side) refusingOutside(visit func([]column.Cell) error) func([]column.Cell) error {
	return func(cells []column.Cell) error {
		for _, at := range s.loopbackCells {
			text, _ := cells[at].Text()
			u, err := weburl.Parse(string(text))
			if err == nil && !u.NamesLoopback() { // one that is no URL fails as a row
				return fmt.Errorf("the list began with loopback alone, and now names %s; give --allow_addresses localhost to fetch both, or --allow_addresses '[]' for public hosts only", u.Authority())
			}
		}
		return visit(cells)
	}
}

// HeaderHosts returns those of a run of the plan. If that has a credential and names none, it
// is the plan's one host, which takes a reading of every shard.
func (p *Plan) HeaderHosts(ctx context.Context, run Config) ([]string, error) {
	m := p.Manifest()
	survey := trust.NewSurvey(run.Header, run.HeaderHosts, nil)
	if m.Export != nil || !survey.IsOpen() {
		return run.HeaderHosts, nil
	}
	var unseen error
	for id := m.FirstShard; id < m.FirstShard+m.Shards && survey.IsOpen() && unseen == nil; id++ {
		unseen = p.surveyShard(ctx, id, survey)
	}
	if !m.Complete || errors.Is(unseen, manifest.ErrNotYet) {
		unseen = errors.New("the plan is not whole yet")
	}
	return survey.OneHost(unseen)
}

func (p *Plan) surveyShard(ctx context.Context, id int, survey *trust.Survey) error {
	shard, err := p.OpenShard(ctx, id)
	if err != nil {
		return err
	}
	defer shard.Close() //nolint:errcheck // only read
	return survey.SeeRecords(shard.Records())
}
