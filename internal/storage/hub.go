package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Hub reads datasets on the Hugging Face Hub, by their hf:// locations. It
// reads each revision at one commit for as long as it lives, and remembers what
// it has learned, since the Hub rations requests. It is safe for concurrent use.
type Hub struct {
	client  func() (*hubClient, error)
	earlier map[string]string
	files   hubFiles

	mu        sync.Mutex
	snapshots map[string]*hubSnapshot // by ORG/NAME@REVISION
}

// NewHub contacts nothing. earlier holds the Commits of another Hub, to read
// again. notify takes rare notices from any goroutine. Either may be nil.
func NewHub(earlier map[string]string, notify func(message string)) *Hub {
	if notify == nil {
		notify = func(string) {}
	}
	return &Hub{
		client:    sync.OnceValues(func() (*hubClient, error) { return newHubClient(notify) }),
		earlier:   earlier,
		snapshots: map[string]*hubSnapshot{},
	}
}

// Commits returns the commit of each ORG/NAME@REVISION that has been read, or
// nil if none has.
func (h *Hub) Commits() map[string]string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.snapshots) == 0 {
		return nil
	}
	commits := map[string]string{}
	for name, snapshot := range h.snapshots {
		commits[name] = snapshot.commit
	}
	return commits
}

// at runs an action on the snapshot that a location lies in, and explains its failure.
func (h *Hub) at(ctx context.Context, action, location string, do func(*hubSnapshot, hubAddress) error) error {
	address, err := parseHubAddress(location)
	if err != nil {
		return Explain(action, location, err)
	}
	snapshot, err := h.snapshot(ctx, address)
	if err == nil {
		err = do(snapshot, address)
	}
	return Explain(action, location, err)
}

func (h *Hub) snapshot(ctx context.Context, address hubAddress) (*hubSnapshot, error) {
	client, err := h.client()
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	name := address.repository + "@" + address.revision
	if h.snapshots[name] == nil {
		commit, err := client.chooseCommit(ctx, address, h.earlier[name])
		if err != nil {
			return nil, err
		}
		h.snapshots[name] = &hubSnapshot{
			client: client, repository: address.repository, commit: commit,
			known: map[string]Info{"": {IsDir: true}}, folders: map[string][]Entry{},
		}
	}
	return h.snapshots[name], nil
}

// chooseCommit prefers the earlier commit. Owners do squash their history, and
// the files may be the same after that, which is for the caller to check.
func (c *hubClient) chooseCommit(ctx context.Context, address hubAddress, earlier string) (string, error) {
	if earlier != "" {
		commit, err := c.commit(ctx, address.repository, earlier)
		if !errors.Is(err, errNoRevision) {
			return commit, err
		}
		c.notify(fmt.Sprintf("%s no longer has the commit %s that this job began with, so %s is read as it is now", address.repository, earlier, address.revision))
	}
	return c.commit(ctx, address.repository, address.revision)
}

func (c *hubClient) commit(ctx context.Context, repository, revision string) (string, error) {
	var answer struct {
		SHA string `json:"sha"`
	}
	_, err := c.getJSON(ctx, fmt.Sprintf("%s/api/datasets/%s/revision/%s", c.endpoint, repository, url.PathEscape(revision)), &answer)
	if err == nil && answer.SHA == "" {
		return "", c.unexpectedAnswer()
	}
	return answer.SHA, err
}

// Stat describes a file or a folder.
func (h *Hub) Stat(ctx context.Context, location string) (info Info, err error) {
	err = h.at(ctx, "read", location, func(s *hubSnapshot, address hubAddress) (err error) {
		info, err = s.stat(ctx, address.path)
		return err
	})
	return info, err
}

// List returns what lies directly in a folder.
func (h *Hub) List(ctx context.Context, location string) (entries []Entry, err error) {
	err = h.at(ctx, "list", location, func(s *hubSnapshot, address hubAddress) (err error) {
		entries, err = s.list(ctx, address.path, false)
		return err
	})
	return slices.Clone(entries), err
}

// ListAll learns all that lies below a folder, so that no List there costs a request.
func (h *Hub) ListAll(ctx context.Context, location string) error {
	return h.at(ctx, "list", location, func(s *hubSnapshot, address hubAddress) error {
		_, err := s.list(ctx, address.path, true)
		return err
	})
}

// Glob returns the locations of the files and folders that match, in no set
// order. A part ** stands for any number of folders.
func (h *Hub) Glob(ctx context.Context, pattern string) (locations []string, err error) {
	err = h.at(ctx, "search", pattern, func(s *hubSnapshot, address hubAddress) error {
		paths, err := s.glob(ctx, address.path)
		if err != nil && !errors.Is(err, errNoEntry) {
			return err
		}
		for _, name := range paths {
			locations = append(locations, Join(address.top, name))
		}
		return nil
	})
	return locations, err
}

// Open opens a file. Nothing of it is fetched until it is read.
func (h *Hub) Open(ctx context.Context, location string) (file File, err error) {
	err = h.at(ctx, "read", location, func(s *hubSnapshot, address hubAddress) error {
		info, err := s.stat(ctx, address.path)
		if err != nil {
			return err
		}
		if info.IsDir {
			return errors.New("it is a folder; name a file in it")
		}
		file = h.files.open(ctx, s.client, s.resolveAddress(address.path), location, info.Size)
		return nil
	})
	return file, err
}

// hubPattern gives the repository, the revision and the path. Only two kinds
// of revision may hold plain slashes; others write them as %2F.
var hubPattern = regexp.MustCompile(`(?s)^datasets/([\w.-]+/[\w.-]+)(?:@(refs/pr/\d+|refs/convert/[\w-]+|[^/]+))?(?:/(.*))?$`)

// A hubAddress is an hf:// location in parts.
type hubAddress struct {
	repository, revision string
	path                 string // "" is the top folder
	// top is the location as typed, up to the path.
	top string
}

// IsHub reports whether location is on the Hugging Face Hub.
func IsHub(location string) bool {
	scheme, _ := splitScheme(location)
	return scheme == "hf"
}

func parseHubAddress(location string) (hubAddress, error) {
	_, rest := splitScheme(location)
	parts := hubPattern.FindStringSubmatch(rest)
	if parts == nil {
		return hubAddress{}, errors.New("that is no dataset's address; write hf://datasets/ORG/NAME/PATH, or NAME@REVISION for another revision than main")
	}
	revision, err := url.PathUnescape(parts[2])
	if err != nil {
		revision = parts[2] // the percent sign is part of its name
	}
	if revision == "~parquet" { // DuckDB's short form
		revision = "refs/convert/parquet"
	}
	return hubAddress{
		repository: parts[1],
		revision:   cmp.Or(revision, "main"),
		path:       path.Clean("/" + parts[3])[1:],
		top:        strings.TrimSuffix(strings.TrimSuffix(location, parts[3]), "/"),
	}, nil
}
