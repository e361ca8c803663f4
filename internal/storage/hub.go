package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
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
	snapshots map[string]*hubSnapshot // by versionName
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

// locate returns the snapshot that a location lies in.
func (h *Hub) locate(ctx context.Context, location string) (*hubSnapshot, hubAddress, error) {
	address, err := parseHubAddress(location)
	if err != nil {
		return nil, address, err
	}
	client, err := h.client()
	if err != nil {
		return nil, address, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if snapshot := h.snapshots[address.versionName()]; snapshot != nil {
		return snapshot, address, nil
	}
	commit, err := h.chooseCommit(ctx, client, address)
	if err != nil {
		return nil, address, err
	}
	snapshot := newHubSnapshot(client, address.repository, commit)
	h.snapshots[address.versionName()] = snapshot
	return snapshot, address, nil
}

// chooseCommit prefers the earlier commit. Owners do squash their history, and
// the files may be the same after that, which is for the caller to check.
func (h *Hub) chooseCommit(ctx context.Context, client *hubClient, address hubAddress) (string, error) {
	earlier := h.earlier[address.versionName()]
	if earlier != "" {
		commit, err := client.commit(ctx, address.repository, earlier)
		if !errors.Is(err, errNoRevision) {
			return commit, err
		}
		client.notify(fmt.Sprintf("%s no longer has the commit %s that this job began with, so %s is read as it is now", address.repository, earlier, address.revision))
	}
	return client.commit(ctx, address.repository, address.revision)
}

func (c *hubClient) commit(ctx context.Context, repository, revision string) (string, error) {
	var answer struct {
		SHA string `json:"sha"`
	}
	_, err := c.getJSON(ctx, fmt.Sprintf("%s/api/datasets/%s/revision/%s", c.endpoint, repository, url.PathEscape(revision)), &answer)
	if err == nil && answer.SHA == "" {
		return "", c.strangeAnswer()
	}
	return answer.SHA, err
}

// Stat describes a file or a folder.
func (h *Hub) Stat(ctx context.Context, location string) (Info, error) {
	snapshot, address, err := h.locate(ctx, location)
	if err != nil {
		return Info{}, Explain("read", location, err)
	}
	info, err := snapshot.stat(ctx, address.path)
	return info, Explain("read", location, err)
}

// List returns what lies directly in a folder.
func (h *Hub) List(ctx context.Context, location string) ([]Entry, error) {
	snapshot, address, err := h.locate(ctx, location)
	if err != nil {
		return nil, Explain("list", location, err)
	}
	entries, err := snapshot.list(ctx, address.path, false)
	return slices.Clone(entries), Explain("list", location, err)
}

// ListAll learns all that lies below a folder, so that no List there costs a request.
func (h *Hub) ListAll(ctx context.Context, location string) error {
	snapshot, address, err := h.locate(ctx, location)
	if err == nil {
		_, err = snapshot.list(ctx, address.path, true)
	}
	return Explain("list", location, err)
}

// Glob returns the locations of the files and folders that match, in no set
// order. A part ** stands for any number of folders.
func (h *Hub) Glob(ctx context.Context, pattern string) ([]string, error) {
	snapshot, address, err := h.locate(ctx, pattern)
	if err != nil {
		return nil, Explain("search", pattern, err)
	}
	paths, err := snapshot.glob(ctx, address.path)
	if err != nil && !errors.Is(err, errNoEntry) {
		return nil, Explain("search", pattern, err)
	}
	var locations []string
	for _, name := range paths {
		locations = append(locations, Join(address.top, name))
	}
	return locations, nil
}

// Open opens a file. Nothing of it is fetched until it is read.
func (h *Hub) Open(ctx context.Context, location string) (File, error) {
	snapshot, address, err := h.locate(ctx, location)
	if err != nil {
		return nil, Explain("read", location, err)
	}
	info, err := snapshot.stat(ctx, address.path)
	if err == nil && info.IsDir {
		err = errors.New("it is a folder; name a file in it")
	}
	if err != nil {
		return nil, Explain("read", location, err)
	}
	return h.files.open(ctx, snapshot.client, snapshot.resolveAddress(address.path), location, info.Size), nil
}
