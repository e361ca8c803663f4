package writer

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// CheckLinks refuses a dataset that another would be changed through: one whose
// _job, images or _tmp folder, or a folder in those, is a symbolic link into another
// dataset. A link to any other place may be written through. A link that stands for
// a file or a shard's folder does no harm, as a commit replaces the link itself.
func (d *Dataset) CheckLinks(ctx context.Context) error {
	links, err := d.sharedLinks(ctx)
	if err != nil {
		return err
	}
	return d.refuseLinks(ctx, links)
}

// sharedLinks finds the links among the folders that all shards write into.
func (d *Dataset) sharedLinks(ctx context.Context) (links []string, err error) {
	if !storage.IsLocal(d.Location()) {
		return nil, nil
	}
	for _, folder := range []string{jobFolder, imagesFolder, featherFolder} {
		if d.isLink(folder) {
			links = append(links, folder)
			continue
		}
		for entry, err := range d.store.List(ctx, folder) {
			if err != nil {
				return nil, err
			}
			if entry.IsDir && d.isLink(folder+"/"+entry.Name) {
				links = append(links, folder+"/"+entry.Name)
			}
		}
	}
	return links, nil
}

func (d *Dataset) isLink(name string) bool { return storage.IsLink(d.store.Location(name)) }

// unlink deletes those of the names that are links.
func (d *Dataset) unlink(names ...string) error {
	for _, name := range names {
		if err := storage.Unlink(d.store.Location(name)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) refuseLinks(ctx context.Context, links []string) error {
	for _, name := range links {
		link := d.store.Location(name)
		for _, target := range storage.LinkTargets(link) {
			// The target lies as deep in the other dataset as the link does in ours.
			other := filepath.Dir(target)
			if filepath.Dir(name) != "." {
				other = filepath.Dir(other)
			}
			isOurs := storage.Contains(d.Location(), other)
			if !isOurs && holdsShards(ctx, other) {
				return fmt.Errorf("%s is a link into the dataset %s, which would be changed too; put a copy in the link's place, or run the command on that dataset", link, other)
			}
		}
	}
	return nil
}

func holdsShards(ctx context.Context, folder string) bool {
	other, err := Open(ctx, folder, "")
	if err != nil {
		return false
	}
	for _, err := range other.Done(ctx) {
		return err == nil
	}
	return false
}

// linksThatGo tells which of the shared links Clear deletes, in place of what they lead to.
func linksThatGo(links []string, shards []*foundShard) (going, staying []string) {
	hasImages := slices.ContainsFunc(shards, (*foundShard).hasImages)
	for _, link := range links {
		inImages := link == imagesFolder || filepath.Dir(link) == imagesFolder
		if inImages && !hasImages {
			staying = append(staying, link)
		} else {
			going = append(going, link)
		}
	}
	return going, staying
}
