// Package preview writes what a removal would take: a list of all the keys, and a page
// that shows some of the pictures, each beside the copy that stays.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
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
