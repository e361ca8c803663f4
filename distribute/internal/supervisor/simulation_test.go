package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// memory is a dataset that counts what is asked of it. It keeps a bit for each
// stats file, so that the memory measured is the supervisor's.
type memory struct {
	storage.Store // the methods that a job does not use

	mu      sync.Mutex
	folders map[string]map[string]memoryFile
	commits []atomic.Int32

	delay time.Duration // of each request

	operations, writes, listings atomic.Int64
}

type memoryFile struct {
	data []byte
	time time.Time
}

type memoryReader struct {
	*bytes.Reader
	time time.Time
}

func (r memoryReader) ModTime() time.Time { return r.time }

func (memoryReader) Close() error { return nil }

func newMemory(shards int) *memory {
	return &memory{folders: map[string]map[string]memoryFile{}, commits: make([]atomic.Int32, shards)}
}

func (m *memory) request() {
	m.operations.Add(1)
	time.Sleep(m.delay)
}

func (m *memory) lock() func() {
	m.request()
	m.mu.Lock()
	return m.mu.Unlock
}

func (m *memory) file(name string) (memoryFile, error) {
	defer m.lock()()
	if digits, ok := strings.CutSuffix(name, "_stats.json"); ok {
		if id, _ := strconv.Atoi(digits); id < len(m.commits) && m.commits[id].Load() > 0 {
			return memoryFile{}, nil
		}
	} else if file, ok := m.folders[path.Dir(name)][path.Base(name)]; ok {
		return file, nil
	}
	return memoryFile{}, fs.ErrNotExist
}

func (m *memory) Open(_ context.Context, name string) (storage.File, error) {
	file, err := m.file(name)
	return memoryReader{bytes.NewReader(file.data), file.time}, err
}

func (m *memory) Stat(_ context.Context, name string) (storage.Info, error) {
	file, err := m.file(name)
	return storage.Info{ModTime: file.time}, err
}

func (m *memory) Put(_ context.Context, name string, data []byte, mode storage.Mode) error {
	defer m.lock()()
	m.writes.Add(1)
	dir, base := path.Dir(name), path.Base(name)
	if _, taken := m.folders[dir][base]; taken && mode&storage.Exclusive != 0 {
		return fs.ErrExist
	}
	if m.folders[dir] == nil {
		m.folders[dir] = map[string]memoryFile{}
	}
	m.folders[dir][base] = memoryFile{data, time.Now()}
	return nil
}

func (m *memory) List(_ context.Context, dir string) iter.Seq2[storage.Entry, error] {
	defer m.lock()()
	var entries []storage.Entry
	for name := range m.folders[dir] {
		entries = append(entries, storage.Entry{Name: name})
	}
	if dir == path.Dir(job.New(m).ShardFolder(0)) { // the only folder of folders that a job lists
		for folder := range m.folders {
			if path.Dir(folder) == dir {
				entries = append(entries, storage.Entry{Name: path.Base(folder), IsDir: true})
			}
		}
	}
	return func(yield func(storage.Entry, error) bool) {
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

func (m *memory) Remove(_ context.Context, name string) error {
	defer m.lock()()
	delete(m.folders, name)
	delete(m.folders[path.Dir(name)], path.Base(name))
	return nil
}

func (m *memory) Location(name string) string { return path.Join("/memory", name) }

func (m *memory) RecoverAll(context.Context) error { return nil }

func (m *memory) Done(context.Context) iter.Seq2[writer.ShardName, error] {
	m.listings.Add(1)
	for range len(m.commits)*3/1000 + 1 { // three files a shard, and a thousand a page
		m.request()
	}
	return func(yield func(writer.ShardName, error) bool) {
		for id := range m.commits {
			if m.commits[id].Load() > 0 && !yield(writer.ShardName{ID: id, Digits: 5}, nil) {
				return
			}
		}
	}
}

func (m *memory) Stats(context.Context, int, int) (stats writer.Stats, err error) {
	m.request()
	err = json.Unmarshal([]byte(`{"count":10000,"successes":9000,"status_dict":{"success":9000,"timed out":1000}}`), &stats)
	return stats, err
}

func (m *memory) AllStats(ctx context.Context, each func(writer.ShardName, writer.Stats, error)) error {
	for name := range m.Done(ctx) {
		stats, err := m.Stats(ctx, name.ID, name.Digits)
		each(name, stats, err)
	}
	return nil
}

// A fate is what a simulated worker does with a shard that it has claimed.
type fate int

const (
	commits fate = iota
	crashes
	isPreempted // after saving some rows
	complains   // of trouble of its own
	leaves      // as if nothing were left
)

// simulation is a launcher whose workers use the real queue, claims and
// heartbeats, and download nothing.
type simulation struct {
	*memory
	size int
	// fate, if set, is asked about each claimed shard.
	fate func(shard int) fate
	// ahead is how many shards a worker claims before it commits its oldest.
	ahead int
	// stillborn, if not 0, is the exit code of every worker, before any heartbeat.
	stillborn int
	// crowd, if set, has the workers and the store instead.
	crowd *crowd

	job     launcher.Job
	stop    context.CancelFunc
	ctx     context.Context
	running sync.WaitGroup
	states  sync.Mutex
	workers []launcher.Worker
}

func (s *simulation) Open(ctx context.Context, j launcher.Job) error {
	s.job = j
	s.ctx, s.stop = context.WithCancel(ctx)
	return nil
}

func (s *simulation) Size() int { return s.size }

func (s *simulation) Start(_ context.Context, n int) (int, error) {
	s.states.Lock()
	defer s.states.Unlock()
	for range n {
		i := len(s.workers)
		name := fmt.Sprint("simulated-", i)
		s.workers = append(s.workers, launcher.Worker{Name: name, State: launcher.Running})
		s.running.Go(func() {
			code := s.stillborn
			if s.crowd != nil {
				s.crowd.work(s.ctx, name, s.job.ID)
			} else if code == 0 {
				code = s.work(name)
			}
			s.states.Lock()
			defer s.states.Unlock()
			s.workers[i] = launcher.Worker{Name: name, State: launcher.Ended, ExitCode: code, Tail: "last words"}
		})
	}
	return n, nil
}

func (s *simulation) Poll(context.Context) ([]launcher.Worker, error) {
	s.states.Lock()
	defer s.states.Unlock()
	return append([]launcher.Worker(nil), s.workers...), nil
}

func (s *simulation) Cancel(context.Context, ...string) error {
	s.stop()
	s.running.Wait()
	return nil
}

type simulatedWork struct{ *memory }

func (s simulatedWork) Done(_ context.Context, id int) (bool, error) {
	s.request()
	return s.commits[id].Load() > 0, nil
}

func (s simulatedWork) Ready(context.Context, int) (job.Readiness, error) {
	s.request()
	return job.Ready, nil
}

func (s simulatedWork) AllDone(ctx context.Context) (shardset.Set, error) {
	done, _, err := job.DoneShards(ctx, s.memory)
	return done, err
}

// work returns the worker's exit code. The memory store never fails.
func (s *simulation) work(name string) int {
	j, beat := job.New(s.memory), job.NewBeat(name, job.BeatInterval(s.size))
	_ = j.Beat(s.ctx, beat)
	queue := &job.Queue{State: j, Work: simulatedWork{s.memory}, Self: beat.ID, Shards: shardset.Span(0, len(s.commits))}
	_, _ = queue.Follow(s.ctx, s.job.ID)
	defer func() { _ = j.Beat(s.ctx, beat) }()
	var held []int
	last := time.Now()
	// A real worker's heartbeat names its shards, and goes on while it looks for more.
	keepBeating := func() {
		if time.Since(last) < beat.Interval {
			return
		}
		last = time.Now()
		current := beat
		for _, id := range held {
			current.Open = append(current.Open, job.OpenShard{ID: id})
		}
		_ = j.Beat(s.ctx, current)
	}
	queue.Idle = keepBeating
	for more := true; ; {
		for more && len(held) <= s.ahead {
			id, err := queue.Next(s.ctx)
			more = err == nil
			if more {
				held = append(held, id)
			}
		}
		if len(held) == 0 {
			beat.Ended = true
			return 0
		}
		id := held[0]
		if s.fate != nil {
			if f := s.fate(id); f != commits {
				beat.Open, beat.Shards = []job.OpenShard{{ID: id}}, 0
				switch f {
				case isPreempted:
					beat.Rows, beat.Ended, beat.Interrupted = 1, true, true
					return 143
				case complains:
					beat.Ended, beat.Error = true, "no space left on device"
					return 1
				case leaves:
					beat.Open, beat.Ended = nil, true
					return 0
				}
				return -1
			}
		}
		s.commits[id].Add(1)
		_ = j.Clear(s.ctx, id)
		beat.Shards++
		held = held[1:]
		keepBeating()
	}
}

func (s *simulation) newSupervisor(ctx context.Context, maxShardRetry int) (*Supervisor, error) {
	config := prepare.DefaultConfig()
	config.MaxShardRetry = maxShardRetry
	var store storage.Store = s.memory
	if s.crowd != nil {
		store = s.crowd.bucket
	}
	w := Work{
		Location: store.Location(""), Ledger: s.memory, Shared: job.New(store),
		Config: config, Shards: shardset.Span(0, len(s.commits)),
	}
	return New(ctx, w, Options{Launcher: s, Cluster: true, Job: launcher.Job{ID: "simulated", Notify: func(string) {}}})
}
