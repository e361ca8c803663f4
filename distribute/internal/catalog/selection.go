package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
