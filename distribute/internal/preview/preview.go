// Package preview writes what a removal would take: a list of all the keys, and a page
// that shows some of the pictures, each beside the copy that stays.
package preview

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/message/webpage"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// maxShown keeps the page to about 25 MB.
const maxShown = 1000

// An Entry is a row that would go. Its functions are called in Close, from many
// goroutines, and only if it is shown. An error of theirs is shown in place of the picture.
type Entry struct {
	Key, Cause string
	// Read gives the row with its Image. It is nil if the row has no picture.
	Read func() (row.Outcome, error)
	// Kept gives the copy that stays, in the dataset or outside. It is nil if there is none.
	Kept func() (key string, o row.Outcome, err error)
}

// A Preview is not safe for concurrent use.
type Preview struct {
	ctx     context.Context
	folder  storage.Store
	name    string
	keys    storage.Staged
	causes  map[string]*cause
	count   int
	lastKey string
	random  *rand.Rand
}

// A cause holds an even sample of its entries, in random order.
type cause struct {
	count  int
	sample []numbered
}

type numbered struct {
	Entry
	number int
}

// New starts the local files PREFIX.txt and PREFIX.html, which appear at Close.
func New(ctx context.Context, prefix string) (*Preview, error) {
	folder, err := storage.Open(ctx, filepath.Dir(prefix), storage.Options{})
	if err != nil {
		return nil, err
	}
	p := &Preview{ctx: ctx, folder: folder, name: filepath.Base(prefix), causes: map[string]*cause{}, random: rand.New(rand.NewPCG(1, 1))}
	p.keys, err = folder.Stage(ctx, p.name+".txt", "")
	return p, err
}

// Add takes the next entry. There should be few different causes.
func (p *Preview) Add(e Entry) error {
	c := cmp.Or(p.causes[e.Cause], &cause{})
	p.causes[e.Cause] = c
	c.count++
	p.count++
	if len(c.sample) < maxShown {
		c.sample = append(c.sample, numbered{})
	}
	if place := p.random.IntN(c.count); place < len(c.sample) {
		if c.count <= maxShown {
			c.sample[c.count-1] = c.sample[place]
		}
		c.sample[place] = numbered{e, p.count}
	}
	if e.Key == p.lastKey { // the rows of a grouped sample
		return nil
	}
	p.lastKey = e.Key
	_, err := fmt.Fprintln(p.keys, e.Key)
	return err
}

// Close writes both files.
func (p *Preview) Close() error {
	defer p.Abort()
	page, err := p.render()
	if err != nil {
		return err
	}
	token, err := p.keys.Seal()
	if err != nil {
		return err
	}
	if err := p.folder.Put(p.ctx, p.name+".html", page, storage.Durable); err != nil {
		return err
	}
	return p.folder.Publish(p.ctx, p.name+".txt", token)
}

// Abort leaves any earlier files as they are. After Close it does nothing.
func (p *Preview) Abort() { p.keys.Abort() }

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
