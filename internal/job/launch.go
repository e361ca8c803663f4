package job

import (
	"context"
	"errors"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Launch is three small files through which a supervisor spares its workers
// any listing: the shards to do, how far the workers have come, and the shards
// behind that mark that nobody has. They are hints; claims decide.
type Launch struct {
	job *Job
	dir string
}

// Launch returns the launch of that name. It creates nothing.
func (j *Job) Launch(name string) Launch { return Launch{j, launchesFolder + "/" + name} }

// Begin publishes the shards to do.
func (l Launch) Begin(ctx context.Context, todo shardset.Set) error {
	return errors.Join(
		l.advance(ctx, 0),
		l.Offer(ctx, shardset.Set{}),
		l.job.store.Put(ctx, l.dir+"/todo", []byte(todo.String()), storage.Durable),
	)
}

// End removes the launch. Workers that start later fend for themselves.
func (l Launch) End(ctx context.Context) error { return l.job.store.Remove(ctx, l.dir) }

// Offer names the shards before the cursor that need a worker again.
func (l Launch) Offer(ctx context.Context, free shardset.Set) error {
	return l.job.store.Put(ctx, l.dir+"/free", []byte(free.String()), 0)
}

// Cursor is the first shard that no worker of the launch has looked at.
func (l Launch) Cursor(ctx context.Context) (int, error) {
	data, err := l.job.read(ctx, l.dir+"/next")
	if gone(err) {
		return 0, nil
	}
	next, _ := strconv.Atoi(string(data)) // 0 is a safe reading of a torn file
	return next, err
}

// advance moves the cursor. A race may move it back a little, which costs a
// few refused claims.
func (l Launch) advance(ctx context.Context, next int) error {
	return l.job.store.Put(ctx, l.dir+"/next", []byte(strconv.Itoa(next)), 0)
}

// shards reads one of the sets, and reports whether it is there.
func (l Launch) shards(ctx context.Context, name string) (shardset.Set, bool, error) {
	data, err := l.job.read(ctx, l.dir+"/"+name)
	if gone(err) {
		return shardset.Set{}, false, nil
	}
	if err != nil || len(data) == 0 {
		return shardset.Set{}, err == nil, err
	}
	set, err := shardset.Parse(string(data))
	return set, err == nil, nil
}
