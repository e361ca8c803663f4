package job

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Launch is two small files through which a supervisor spares its workers any
// listing of the dataset: the shards to do, and those of them that still want a
// worker. They are hints; claims decide. Only the supervisor writes them.
type Launch struct {
	state *State
	dir   string
}

// Launch returns the launch of that name. It creates nothing.
func (s *State) Launch(name string) Launch { return Launch{s, s.workFolder + "/launches/" + name} }

// Begin publishes the shards to do, and offers them all.
func (l Launch) Begin(ctx context.Context, todo shardset.Set) error {
	if err := l.Offer(ctx, todo); err != nil {
		return err
	}
	return l.state.store.Put(ctx, l.dir+"/todo", []byte(todo.String()), storage.Durable)
}

// End removes the launch. Workers that start later fend for themselves.
func (l Launch) End(ctx context.Context) error { return l.state.store.Remove(ctx, l.dir) }

// Ended reports whether it is sure that no supervisor follows the launch, as
// when the commands of a dry run are started by hand.
func (l Launch) Ended(ctx context.Context) bool {
	on, err := l.state.has(ctx, l.dir+"/todo")
	return !on && err == nil
}

// Offer names the shards that are neither done nor known to have a worker.
func (l Launch) Offer(ctx context.Context, free shardset.Set) error {
	return l.state.store.Put(ctx, l.dir+"/free", []byte(free.String()), 0)
}

// shards reads one of the sets, and reports whether it is there.
func (l Launch) shards(ctx context.Context, name string) (shardset.Set, bool, error) {
	data, err := l.state.read(ctx, l.dir+"/"+name)
	if gone(err) {
		return shardset.Set{}, false, nil
	}
	if err != nil || len(data) == 0 {
		return shardset.Set{}, err == nil, err
	}
	set, err := shardset.Parse(string(data))
	return set, err == nil, nil
}
