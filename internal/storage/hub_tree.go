package storage

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
)

// A hubSnapshot is a dataset at one commit, so all that is learned of it stays true.
type hubSnapshot struct {
	client             *hubClient
	repository, commit string

	mu      sync.Mutex // held through a listing, so that none is made twice
	known   map[string]Info
	folders map[string][]Entry
}

type hubEntry struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	OID  string `json:"oid"`
}

func (e hubEntry) info() Info {
	return Info{Size: e.Size, IsDir: e.Type == "directory", ContentID: e.OID}
}

func (s *hubSnapshot) resolveAddress(name string) string {
	escaped := strings.ReplaceAll(url.PathEscape(name), "%2F", "/")
	return fmt.Sprintf("%s/datasets/%s/resolve/%s/%s", s.client.endpoint, s.repository, url.PathEscape(s.commit), escaped)
}

// walk visits what lies in a folder, page by page.
func (s *hubSnapshot) walk(ctx context.Context, folder string, recursive bool, visit func(hubEntry)) error {
	address := fmt.Sprintf("%s/api/datasets/%s/tree/%s", s.client.endpoint, s.repository, url.PathEscape(s.commit))
	if folder != "" {
		address += "/" + url.PathEscape(folder)
	}
	if recursive {
		address += "?recursive=True"
	}
	for address != "" {
		var page []hubEntry
		next, err := s.client.getJSON(ctx, address, &page)
		if err != nil {
			return err
		}
		for _, entry := range page {
			visit(entry)
		}
		address = next
	}
	return nil
}

// list returns what lies directly in a folder. With deep, it learns the folders below too.
func (s *hubSnapshot) list(ctx context.Context, folder string, deep bool) ([]Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entries, ok := s.folders[folder]; ok && !deep {
		return entries, nil
	}
	found := map[string][]Entry{folder: nil}
	err := s.walk(ctx, folder, deep, func(entry hubEntry) {
		s.known[entry.Path] = entry.info()
		parent, name := path.Split(entry.Path)
		parent = strings.TrimSuffix(parent, "/")
		found[parent] = append(found[parent], Entry{Name: name, IsDir: entry.info().IsDir})
	})
	if err != nil {
		return nil, err
	}
	maps.Copy(s.folders, found)
	return found[folder], nil
}

// stat lists the folder above, which answers for its other files too.
func (s *hubSnapshot) stat(ctx context.Context, name string) (Info, error) {
	if info, ok := s.recall(name); ok {
		return info, nil
	}
	folder, _ := path.Split(name)
	if _, err := s.list(ctx, strings.TrimSuffix(folder, "/"), false); err != nil {
		return Info{}, err
	}
	if info, ok := s.recall(name); ok {
		return info, nil
	}
	return Info{}, errNoEntry
}

func (s *hubSnapshot) recall(name string) (Info, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, ok := s.known[name]
	return info, ok
}

// glob makes one listing, of the deepest folder that has no wildcard in its path.
func (s *hubSnapshot) glob(ctx context.Context, pattern string) ([]string, error) {
	parts := strings.Split(pattern, "/")
	wild := max(0, slices.IndexFunc(parts, func(part string) bool { return strings.ContainsAny(part, `*?[\`) }))
	folder := strings.Join(parts[:wild], "/")
	var matches []string
	if wild == len(parts)-1 {
		entries, err := s.list(ctx, folder, false)
		for _, entry := range entries {
			if MatchParts(parts[wild:], []string{entry.Name}) {
				matches = append(matches, path.Join(folder, entry.Name))
			}
		}
		return matches, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.walk(ctx, folder, true, func(entry hubEntry) {
		if MatchParts(parts, strings.Split(entry.Path, "/")) {
			s.known[entry.Path] = entry.info()
			matches = append(matches, entry.Path)
		}
	})
	return matches, err
}

// MatchParts matches a path name by name. As in a shell, a wildcard does not
// match the dot of a hidden name, and a last ** is a *.
func MatchParts(pattern, names []string) bool {
	if len(pattern) == 0 || len(names) == 0 {
		return len(pattern) == len(names)
	}
	hidden := strings.HasPrefix(names[0], ".") && !strings.HasPrefix(pattern[0], ".")
	if pattern[0] == "**" && len(pattern) > 1 {
		if MatchParts(pattern[1:], names) {
			return true
		}
		return !hidden && MatchParts(pattern, names[1:])
	}
	matches, _ := path.Match(pattern[0], names[0]) // a malformed pattern matches nothing
	return matches && !hidden && MatchParts(pattern[1:], names[1:])
}
