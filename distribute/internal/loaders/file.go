package loaders

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A file is what lies under one of the two names.
type file struct {
	name   string
	exists bool
	data   []byte // empty for what is no plain file, or too large to be ours
}

func readFile(ctx context.Context, store storage.Store, name string) (file, error) {
	info, err := store.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return file{name: name, exists: storage.IsLink(store.Location(name))}, nil // a broken one
	}
	f := file{name: name, exists: true}
	if err != nil || info.IsDir || info.Size <= 0 || info.Size > storage.MaxRecord {
		return f, err
	}
	f.data, err = storage.ReadAll(ctx, store, name, storage.MaxRecord)
	return f, err
}

// put stages the file under _job on a disk, where a kill would otherwise leave a
// temporary one among the shards.
func (f file) put(ctx context.Context, store storage.Store, data []byte) error {
	if bytes.Equal(f.data, data) {
		return nil
	}
	if !storage.IsLocal(store.Location("")) {
		return store.Put(ctx, f.name, data, storage.Durable)
	}
	return storage.Write(ctx, store, f.name, job.Folder, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}
