package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
)

// A Task is a pass that has work left. It may be running.
type Task struct {
	Pass
	// Overwrites says that the dataset must first be deleted.
	Overwrites bool
	// Part is the list that it fills from, unless it Overwrites, and Missing the shards that
	// this lacks. Not all of those need be among the Shards of the pass.
	Part    *manifest.Manifest
	Missing shardset.Set
	// PutOff is its done shards that wait for the last pass.
	PutOff shardset.Set
}

// IsOpen is false for a list that lacks only shards which no run was given.
func (t Task) IsOpen() bool {
	return t.Part == nil || !t.Missing.With(t.PutOff).Within(t.Shards).Empty()
}

// Tasks returns them oldest first. An overwrite leaves no other.
func (s *State) Tasks(ctx context.Context, done shardset.Set) ([]Task, error) {
	overwrite, err := s.Overwrite(ctx)
	if err != nil {
		return nil, err
	}
	if overwrite != nil {
		return []Task{{Pass: *overwrite, Overwrites: true}}, nil
	}
	parts, err := s.Parts(ctx)
	if err != nil {
		return nil, err
	}
	passes, err := s.Passes(ctx)
	if err != nil {
		return nil, err
	}
	putOff, err := s.PutOff(ctx)
	if err != nil {
		return nil, err
	}
	var tasks []Task
	for _, p := range passes {
		if !p.Kind.IsStep() {
			tasks = append(tasks, Task{Pass: p})
		}
	}
	for _, part := range parts {
		shards := Shards(s.Latest(ctx, part))
		task := Task{Part: &part, Missing: shards.Without(done), PutOff: putOff.Within(shards).Within(done)}
		if task.Missing.Empty() && task.PutOff.Empty() {
			continue
		}
		task.Pass, err = s.Fill(ctx, part)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return a.Begun.Compare(b.Begun) })
	return tasks, nil
}

// FinishCommand writes the one that leaves none of the tasks.
func (s *State) FinishCommand(tasks []Task) string {
	if slices.ContainsFunc(tasks, func(t Task) bool { return !t.Missing.With(t.PutOff).Without(t.Shards).Empty() }) {
		return s.Command("resume", "--range", shardset.Every)
	}
	return s.Command("resume")
}

// Command writes one on this dataset, for a message.
func (s *State) Command(command string, flags ...string) string {
	return hint.In(s.store).Command(command, flags...)
}

// Lacks names shards that are not done, with the rows that are saved of them.
func (s *State) Lacks(ctx context.Context, missing shardset.Set) string {
	saved := s.Saved(ctx, missing)
	if saved.Rows == 0 {
		return missing.Named()
	}
	return fmt.Sprintf("%s, with %s saved", missing.Named(), saved)
}

// Saved counts the finished rows that wait in the spools of unfinished shards.
type Saved struct {
	Rows, Successes int64
	// Estimated says that only some of the shards were looked into.
	Estimated bool
}

func (s Saved) String() string {
	switch {
	case s.Estimated:
		return "about " + humanize.Comma(s.Rows) + " rows"
	case s.Rows == 1:
		return "1 row"
	}
	return humanize.Comma(s.Rows) + " rows"
}

// Saved is for showing, so what cannot be read counts as nothing. It writes nothing.
func (s *State) Saved(ctx context.Context, missing shardset.Set) Saved {
	// On a disk it steps from record to record. A bucket sends the pictures between them too.
	mostShards, window := 32, 4<<10
	if !s.isLocal() {
		mostShards, window = 3, 4<<20
	}
	begun, _ := s.Begun(ctx)
	begun = begun.Within(missing)
	count := min(begun.Len(), mostShards)
	saved := Saved{Estimated: count < begun.Len()}
	for i := range count {
		id, _ := begun.Nth(i * begun.Len() / count)
		for _, status := range s.savedRows(ctx, id, window) {
			saved.Rows++
			if status == row.Success {
				saved.Successes++
			}
		}
	}
	if saved.Estimated {
		saved.Rows = saved.Rows * int64(begun.Len()) / int64(count)
		saved.Successes = saved.Successes * int64(begun.Len()) / int64(count)
	}
	return saved
}

// savedRows returns how a shard's rows ended, by their numbers.
func (s *State) savedRows(ctx context.Context, id, window int) map[int]row.Status {
	rows := map[int]row.Status{}
	for entry, err := range s.store.List(ctx, s.ShardFolder(id)) {
		if err != nil || !strings.HasSuffix(entry.Name, spoolfile.Suffix) {
			continue
		}
		file, err := s.store.Open(ctx, s.ShardFolder(id)+"/"+entry.Name)
		if err != nil {
			continue
		}
		spoolfile.Skim(ctx, file, file.Size(), window, rows)
		_ = file.Close() // only read
	}
	return rows
}
