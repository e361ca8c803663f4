package preview

import (
	"bytes"
	"cmp"
	_ "embed" // for the page
	"html/template"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/message/webpage"
)

//go:embed page.html
var pageTemplate string

type section struct {
	Cause string
	Count int
	Pairs []pair
}

type pair struct{ Goes, Stays *tile }

type tile struct {
	Key, Note string
	Picture   template.URL
}

func (p *Preview) render() ([]byte, error) {
	// The rarest cause comes first, and leaves to the others what it does not need.
	names := slices.SortedFunc(maps.Keys(p.causes), func(a, b string) int {
		return cmp.Or(cmp.Compare(p.causes[a].count, p.causes[b].count), cmp.Compare(a, b))
	})
	var sections []section
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), 8)) // a thumbnail may take 200 MB
	shown := 0
	for i, name := range names {
		c := p.causes[name]
		entries := c.sample[:min(len(c.sample), (maxShown-shown)/(len(names)-i))]
		slices.SortFunc(entries, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
		pairs := make([]pair, len(entries))
		for k, e := range entries {
			readers.Go(func() error {
				pairs[k] = pairOf(e.Entry)
				return p.ctx.Err()
			})
		}
		sections = append(sections, section{name, c.count, pairs})
		shown += len(pairs)
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err := template.Must(webpage.New().Parse(pageTemplate)).Execute(&page, map[string]any{
		"Count": p.count, "Shown": shown, "List": p.name + ".txt", "Sections": sections,
	})
	return page.Bytes(), err
}

func pairOf(e Entry) pair {
	p := pair{Goes: &tile{Key: e.Key, Note: "no picture"}}
	if e.Read != nil {
		o, err := e.Read()
		p.Goes = tileOf(e.Key, o, err)
	}
	if e.Kept != nil {
		p.Stays = tileOf(e.Kept())
	}
	return p
}

func tileOf(key string, o row.Outcome, err error) *tile {
	if err != nil {
		return &tile{Key: key, Note: err.Error()}
	}
	return &tile{Key: key, Note: webpage.Size(o), Picture: webpage.Thumbnail(o.Image)}
}
