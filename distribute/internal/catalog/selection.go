package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A selection is the files of one source.
type selection struct {
	name   string // for messages
	root   place.Root
	folder storage.Folder
	// Of the files below the root, it has those that match pattern, or else those that
	// are named, or else all.
	pattern []string
	named   []string // sorted
}

// IsFile reports whether a location plainly names one file. Neighbours that do make one
// source, since a shell gives a glob's matches one by one.
func IsFile(ctx context.Context, location string) bool {
	if !isPicture(location) && archiveOf(location) == nil && !isTable(location) {
		return false
	}
	if !storage.IsLocal(location) {
		return !strings.ContainsAny(location, "*?[{")
	}
	info, err := storage.Stat(ctx, location, storage.Options{})
	return err == nil && !info.IsDir
}

func (c *Catalog) selectFiles(ctx context.Context, first, count int) (s selection, err error) {
	locations := c.config.URLList[first : first+count]
	s = selection{name: storage.Redact(locations[0]), root: place.Root{Source: first}}
	info, err := storage.Stat(ctx, locations[0], c.options)
	isMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case isMissing && numberRange.MatchString(locations[0]):
		s.nameFiles(expandRange(locations[0]))
	case isMissing && strings.ContainsAny(locations[0], "*?["):
		names := strings.Split(locations[0], "/")
		s.pattern = names[slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, "*?[") }):]
		s.root.Up = len(s.pattern)
	case isMissing:
		return s, fmt.Errorf("%w; check the source's name", err)
	case err != nil:
		return s, err
	case !info.IsDir:
		s.nameFiles(locations)
	}
	if count > 1 {
		s.name += fmt.Sprintf(" and %d more", count-1)
	}
	root := s.root.Location(c.config.URLList)
	if strings.HasSuffix(root, ":/") {
		return s, fmt.Errorf("%s lie in different buckets or on different servers; give a glob for each", s.name)
	}
	s.folder, err = c.Pictures.Folder(s.root)
	if err == nil && storage.IsHub(root) && s.named == nil {
		err = c.options.Hub.ListAll(ctx, root)
	}
	return s, err
}

// numberRange is webdataset's way to name shards: {00000..00099}.
var numberRange = regexp.MustCompile(`\{(\d{1,9})\.\.(\d{1,9})\}`)

func expandRange(location string) (locations []string) {
	const most = 1 << 20 // and a larger range soon names a file that is not there
	at := numberRange.FindStringSubmatchIndex(location)
	from, _ := strconv.Atoi(location[at[2]:at[3]])
	to, _ := strconv.Atoi(location[at[4]:at[5]])
	for number := min(from, to); number <= max(from, to) && len(locations) < most; number++ {
		locations = append(locations, fmt.Sprintf("%s%0*d%s", location[:at[0]], at[3]-at[2], number, location[at[1]:]))
	}
	return locations
}

// nameFiles takes the nearest folder that has them all for the root.
func (s *selection) nameFiles(locations []string) {
	start := locations[0][:strings.LastIndex(locations[0], "/")+1]
	s.root.Up = 1
	for _, location := range locations {
		for !strings.HasPrefix(location, start) {
			start = start[:strings.LastIndex(start[:len(start)-1], "/")+1]
			s.root.Up++
		}
	}
	for _, location := range locations {
		s.named = append(s.named, location[len(start):])
	}
	s.named = slices.Compact(slices.Sorted(slices.Values(s.named)))
}

// has reports whether a file is selected: as a match, or as lying in a folder that is one.
func (s *selection) has(name string) bool {
	if s.named != nil {
		_, found := slices.BinarySearch(s.named, name)
		return found
	}
	names := strings.Split(name, "/")
	for ; len(names) > 0; names = names[:len(names)-1] {
		if storage.MatchParts(s.pattern, names) {
			return true
		}
	}
	return s.pattern == nil
}

// mayHave reports whether a selected file can lie in a folder.
func (s *selection) mayHave(dir string) bool {
	if s.named != nil {
		at, _ := slices.BinarySearch(s.named, dir+"/")
		return at < len(s.named) && strings.HasPrefix(s.named[at], dir+"/")
	}
	names := strings.Split(dir, "/")
	for i := range s.pattern {
		if storage.MatchParts(s.pattern[:i+1], names) {
			return true
		}
	}
	return s.has(dir)
}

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
