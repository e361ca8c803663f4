package catalog

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A directory is the files that lie directly in a folder. Their names are within the root.
type directory struct {
	selected []string
	all      []string // sorted
}

// walk visits the selected files by their names, with a folder's own before those of its folders.
func (l *lister) walk(ctx context.Context, visit func(*directory) error) error {
	found := 0
	checked := func(dir *directory) error {
		found += len(dir.selected)
		return cmp.Or(l.checkLinks(dir.selected), visit(dir))
	}
	if l.named != nil && !slices.ContainsFunc(l.named, isPicture) { // so nothing beside them matters
		return checked(&directory{selected: l.named})
	}
	if err := l.checkOutput(); err != nil {
		return err
	}
	if err := l.walkBelow(ctx, []string{""}, checked); err != nil {
		return err
	}
	if found < len(l.named) {
		return fmt.Errorf("%s: %d of these files are missing or hidden; check their names, or give their folder", l.name, len(l.named)-found)
	}
	return nil
}

// walkBelow takes the folders that lead to one, and that one last.
func (l *lister) walkBelow(ctx context.Context, parents []string, visit func(*directory) error) error {
	files, folders, err := l.readDir(ctx, parents[len(parents)-1])
	if err != nil {
		return err
	}
	selected := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !l.has(name) })
	if err := visit(&directory{all: files, selected: selected}); err != nil {
		return err
	}
	for _, name := range folders {
		if !l.mayHave(name) || l.isLoop(name, parents) {
			continue
		}
		if err := l.walkBelow(ctx, append(parents, name), visit); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) readDir(ctx context.Context, dir string) (files, folders []string, err error) {
	for entry, err := range l.folder.List(ctx, dir) {
		switch {
		case err != nil:
			return nil, nil, err
		case isHidden(entry.Name):
		case entry.IsDir:
			folders = append(folders, path.Join(dir, entry.Name))
		default:
			files = append(files, path.Join(dir, entry.Name))
		}
	}
	slices.Sort(files)
	slices.Sort(folders)
	return files, folders, nil
}

// isLoop reports whether a folder is a link to one that we came by.
func (l *lister) isLoop(name string, parents []string) bool {
	location := l.folder.Location(name)
	return storage.IsLink(location) && slices.ContainsFunc(parents, func(before string) bool {
		return storage.Contains(location, l.folder.Location(before))
	})
}

// checkOutput refuses one whose files a later run would take for the source's.
func (l *lister) checkOutput() error {
	output, err := storage.Absolute(l.config.OutputFolder)
	within, isBelow := strings.CutPrefix(output, strings.TrimSuffix(l.folder.Location(""), "/")+"/")
	if isBelow && l.mayHave(within) {
		return l.overlap(within)
	}
	return err
}

// checkLinks keeps an overwrite from deleting what the source leads to.
func (l *lister) checkLinks(names []string) error {
	if l.config.IncrementalMode != "overwrite" {
		return nil
	}
	for _, name := range names {
		if storage.Contains(l.config.OutputFolder, l.folder.Location(name)) {
			return l.overlap(name)
		}
	}
	return nil
}

func (l *lister) overlap(name string) error {
	return fmt.Errorf("the output %s overlaps the source %s, at %s; give the output a folder of its own", l.config.OutputFolder, l.name, name)
}
