// Package status tells how far a dataset has come, from its small files and
// the starts of the records in its spools.
// It writes nothing.
package status

import (
	"cmp"
	"context"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Status is also the output of status --json, so its keys may not change.
type Status struct {
	Dataset string `json:"dataset"`
	// Usable says that every shard is done, and Complete that none waits for the last pass either.
	Usable   bool `json:"usable"`
	Complete bool `json:"complete"`

	// These are ranges as --range takes them, or empty. Missing has no end while
	// the list is still being read.
	Done       string `json:"done"`
	Running    string `json:"running"`
	Missing    string `json:"missing"`
	Unreadable string `json:"unreadable"` // done, but their stats cannot be read

	ShardsDone    int  `json:"shards_done"`
	ShardsRunning int  `json:"shards_running"`
	ShardsTotal   *int `json:"shards_total"` // null until the list is counted
	Workers       int  `json:"workers"`

	Rows        int64   `json:"rows"` // finished, in unfinished shards too
	TotalRows   int64   `json:"total_rows"`
	TotalExact  bool    `json:"total_rows_exact"`
	Successes   int64   `json:"successes"`
	SuccessRate float64 `json:"success_rate"`

	// EmptyCaptions counts samples of the done shards.
	EmptyCaptions int64 `json:"empty_captions,omitempty"`
	// DiskBytes is the size of the done shards as they were written. It leaves out
	// the ShardsUnsized that img2dataset made, which record none.
	DiskBytes     int64 `json:"disk_bytes"`
	ShardsUnsized int   `json:"shards_unsized"`
	// DiskBytesExpected is the size of the whole dataset, if its other rows turn
	// out like those. It is null until there are some, and a total.
	DiskBytesExpected *int64 `json:"disk_bytes_expected"`

	// ImagesPerSecond is that of the running workers, or else of the past runs.
	ImagesPerSecond float64          `json:"images_per_second"`
	SecondsLeft     *float64         `json:"seconds_left"` // null unless workers run
	Causes          map[string]int64 `json:"causes"`
	// SlowHosts are those whose rows were put off for the last pass.
	SlowHosts job.SlowHosts `json:"slow_hosts,omitempty"`
	// Removing says that a removal has begun and not ended.
	Removing bool `json:"removing,omitempty"`

	// SavedRows counts those of Rows that are in unfinished shards with no worker.
	SavedRows      int64 `json:"saved_rows"`
	SavedEstimated bool  `json:"saved_rows_estimated,omitempty"`
	// Unfinished names the work that was begun and has not ended, and Resume is the
	// command that ends it, if no worker runs.
	Unfinished []string `json:"unfinished,omitempty"`
	Resume     string   `json:"resume,omitempty"`
}

type span struct{ start, end float64 }

// Read gathers the status of the dataset at location.
func Read(ctx context.Context, location, s3Endpoint string) (Status, error) {
	j, err := job.Open(ctx, location, s3Endpoint)
	if err != nil {
		return Status{}, err
	}
	dataset, err := writer.Open(ctx, location, s3Endpoint)
	if err != nil {
		return Status{}, err
	}
	parts, err := j.Parts(ctx)
	if err != nil {
		return Status{}, err
	}
	workers, err := j.Living(ctx, j.ReadersNow)
	if err != nil {
		return Status{}, err
	}

	s := Status{Dataset: dataset.Location(), Causes: map[string]int64{}, TotalExact: true}
	var ids, unreadable []int
	var spans []span
	var sizedRows int64
	err = dataset.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, err error) {
		ids = append(ids, name.ID)
		if err != nil {
			unreadable = append(unreadable, name.ID)
			return
		}
		s.Rows += int64(stats.Count)
		s.Successes += int64(stats.Successes)
		s.EmptyCaptions += int64(stats.EmptyCaptions)
		s.DiskBytes += shardfile.DiskBytes(stats)
		if stats.FormatVersion == 0 {
			s.ShardsUnsized++
		} else {
			sizedRows += int64(stats.Count)
		}
		if len(parts) == 0 || name.ID < parts[0].FirstShard {
			s.TotalRows += int64(stats.Count) // img2dataset recorded no total
		}
		job.AddCauses(&s.Causes, stats)
		spans = append(spans, span{stats.StartTime, stats.EndTime})
	})
	if err != nil {
		return s, err
	}
	if err := j.CheckIsDataset(ctx, len(ids)); err != nil {
		return s, err
	}
	for _, part := range parts {
		part = j.Latest(ctx, part)
		s.TotalRows, s.TotalExact = s.TotalRows+cmp.Or(part.Pictures, part.Rows), s.TotalExact && part.RowsExact
	}
	if sizedRows > 0 && s.TotalRows >= sizedRows {
		s.DiskBytesExpected = new(int64(float64(s.DiskBytes) * (float64(s.TotalRows) / float64(sizedRows))))
	}
	if busy := busySeconds(spans); busy > 0 {
		s.ImagesPerSecond = float64(s.Successes) / busy
	}

	done := shardset.Of(ids...)
	running := s.addWorkers(workers, done)
	expected := j.Expected(ctx, parts, done)
	if expected.End() < shardset.From(0).End() {
		s.ShardsTotal = new(expected.Len())
	}
	missing := expected.Without(done).Without(running)
	s.Usable = expected.Without(done).Empty() && j.CheckNoOverwrite(ctx) == nil
	s.Done, s.Running, s.Missing = done.String(), running.String(), missing.String()
	s.Unreadable = shardset.Of(unreadable...).String()
	s.ShardsDone, s.ShardsRunning = done.Len(), running.Len()
	s.addUnfinished(ctx, j, done, missing)
	s.addPutOff(ctx, j, done)
	s.SuccessRate = float64(s.Successes) / float64(max(s.Rows, 1))
	return s, nil
}

// addUnfinished counts the rows of the shards that stand still, and names the work that is left.
func (s *Status) addUnfinished(ctx context.Context, j *job.State, done, idle shardset.Set) {
	saved := j.Saved(ctx, idle)
	s.SavedRows, s.SavedEstimated = saved.Rows, saved.Estimated
	s.Rows += saved.Rows
	s.Successes += saved.Successes
	tasks, _ := j.Tasks(ctx, done) // the command that needs them reports any damage
	for _, task := range tasks {
		s.Unfinished = append(s.Unfinished, task.Kind.Name())
		s.Removing = s.Removing || task.Kind == job.Search
	}
	if len(tasks) > 0 && s.Workers == 0 {
		s.Resume = j.FinishCommand(tasks)
	}
}

// addPutOff takes the time left from the slow hosts, where they outlast the rest.
func (s *Status) addPutOff(ctx context.Context, j *job.State, done shardset.Set) {
	putOff, _ := j.PutOff(ctx) // the command that needs them reports any damage
	putOff = putOff.Within(done)
	s.Complete = s.Usable && putOff.Empty()
	s.SlowHosts = j.SlowHosts(ctx, putOff)
	seconds := s.SlowHosts.Seconds()
	if s.Workers == 0 || seconds == 0 {
		return
	}
	if s.SecondsLeft != nil { // the shards to come will put off as much as those so far
		seconds = *s.SecondsLeft + seconds*float64(s.TotalRows)/float64(s.Rows)
	}
	s.SecondsLeft = &seconds
}

// addWorkers counts the live workers, and returns the shards that they hold.
func (s *Status) addWorkers(workers []job.Worker, done shardset.Set) (running shardset.Set) {
	var rowRate, imageRate float64
	for _, w := range workers {
		s.Workers++
		if w.Seconds > 0 {
			rowRate += float64(w.Rows) / w.Seconds
			imageRate += float64(w.Successes) / w.Seconds
		}
		for _, shard := range w.Open {
			if !done.Contains(shard.ID) && !running.Contains(shard.ID) {
				s.Rows += shard.Rows
				s.Successes += shard.Successes
			}
			running.Add(shard.ID) // under a retry it is done as well
		}
	}
	if rowRate > 0 {
		s.ImagesPerSecond = imageRate
		if s.TotalRows > s.Rows {
			s.SecondsLeft = new(float64(s.TotalRows-s.Rows) / rowRate)
		}
	}
	return running
}

// busySeconds is the time in which any shard was being worked on.
func busySeconds(spans []span) (seconds float64) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var reached float64
	for _, s := range spans {
		seconds += max(s.end-max(s.start, reached), 0)
		reached = max(reached, s.end)
	}
	return seconds
}
