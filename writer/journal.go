package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// commitsFolder holds SHARD.PASS.json, the journals, and SHARD.PASS.ATTEMPT, the
// attempts' scratch folders.
const (
	jobFolder     = "_job"
	commitsFolder = jobFolder + "/commits"
	journalTag    = "json"
)

// A commitEntry is a journal or a scratch folder.
type commitEntry struct {
	shard ShardName
	pass  int
	tag   string
}

func (e commitEntry) path() string {
	return fmt.Sprintf("%s/%s.%d.%s", commitsFolder, e.shard, e.pass, e.tag)
}

// commits lists the commits under way, or cut short, by shard id.
func (d *Dataset) commits(ctx context.Context) (map[int][]commitEntry, error) {
	entries := map[int][]commitEntry{}
	for entry, err := range d.store.List(ctx, commitsFolder) {
		if err != nil {
			return nil, err
		}
		shard, rest, ok := shardfile.CutName(entry.Name)
		number, tag, _ := strings.Cut(strings.TrimPrefix(rest, "."), ".")
		if pass, err := strconv.Atoi(number); ok && err == nil && tag != "" {
			entries[shard.ID] = append(entries[shard.ID], commitEntry{shard, pass, tag})
		}
	}
	return entries, nil
}

// A journal is the decision that one attempt's files become the shard. It is
// created exclusively, and anyone may carry it out, any number of times: a token
// publishes only once, so one who wakes up late changes nothing.
type journal struct {
	Version int `json:"format_version"`
	// Parts are published in order. The stats file is the last.
	Parts []part `json:"parts"`
	// BuildsOn is the pass whose other files stay, or 0 if all are among the parts.
	BuildsOn int `json:"builds_on,omitempty"`
}

// A part is a staged file or folder.
type part struct {
	Name  string `json:"name"`
	Token string `json:"token"`
	shardfile.Digest
	Folder bool `json:"folder,omitempty"`
	// Tree marks a folder of subfolders that other shards publish into as well.
	Tree bool `json:"tree,omitempty"`
	// Drop names members of the folder that is there now which the new one lacks.
	Drop []string `json:"drop,omitempty"`
}

// errVoid marks a journal that can never be carried out, as when someone has
// deleted its staged files.
var errVoid = errors.New("the journal is void")

// rollForward publishes what a journal names, unless that pass is done. It passes over a scratch folder.
func (d *Dataset) rollForward(ctx context.Context, entry commitEntry) error {
	if entry.tag != journalTag {
		return nil
	}
	data, err := d.readFile(ctx, entry.path(), maxJSONBytes)
	if err != nil {
		return storage.IgnoreMissing(err)
	}
	var j journal
	err = json.Unmarshal(data, &j)
	if j.Version > formatVersion {
		return tooNew(d.store.Location(entry.path()), j.Version, formatVersion)
	}
	if err != nil || len(j.Parts) == 0 {
		return errVoid
	}
	// A latecomer can create a journal after the winner's is gone. The winner's
	// goes only once its stats file is there, so this check must follow the read.
	done, err := d.donePass(ctx, entry.shard)
	if err != nil || done >= entry.pass {
		return err
	}
	if j.BuildsOn != 0 && j.BuildsOn != done { // a worker of an abandoned pass came between
		return errVoid
	}
	for _, p := range j.Parts {
		if err := d.publish(ctx, p, done > 0); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) publish(ctx context.Context, p part, swap bool) error {
	if p.Folder || p.Tree {
		publish := d.bulk.PublishFolder
		if p.Tree {
			publish = d.bulk.PublishTree
		}
		err := publish(ctx, p.Name, p.Token, p.Drop)
		if errors.Is(err, fs.ErrNotExist) {
			return errVoid
		}
		return err
	}
	err := d.store.Publish(ctx, p.Name, p.Token)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The token is spent. Only the content tells whether it was published or lost.
	found, err := d.measure(ctx, p.Name)
	missing := errors.Is(err, fs.ErrNotExist)
	differs := err == nil && found != p.Digest
	switch {
	case missing && swap:
		return nil // the shard looked done all along, so its tar may have been moved away
	case missing || differs:
		return errVoid
	}
	return err
}
