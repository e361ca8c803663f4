package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// startTimeout is how long a running worker may take over its first heartbeat.
// Loading modules or a container image on a busy cluster takes minutes.
const startTimeout = 15 * time.Minute

// failureWindow is how long a job must go on without a failed worker for the earlier
// ones to be forgotten. It also paces the tries on a node that fails them all.
const failureWindow = 5 * time.Minute

// review deals with the workers that have ended, gone silent or have news.
func (s *Supervisor) review(ctx context.Context) error {
	c := &s.crew
	c.match(s.workers)
	c.changed = false
	if shards := s.tracker.progress().Shards; shards > c.shardsAt {
		c.shardsAt, c.unproductive, c.pictureDeaths = shards, 0, 0
		c.advanced = true
		if time.Since(c.failedAt) > failureWindow {
			c.failed = 0
		}
	}
	var silent []string
	for name, m := range c.members {
		for ; m.notices < len(m.beat.Notices); m.notices++ {
			if notice := m.beat.Notices[m.notices]; !c.told[notice] {
				c.told[notice] = true
				s.notify("%s", notice)
			}
		}
		var err error
		switch m.State {
		case launcher.Ended:
			err = cmp.Or(s.countEnding(ctx, m), s.bury(ctx, m))
			delete(c.members, name)
			c.told[name] = true
		case launcher.Pending: // perhaps requeued
			m.silentSince, err = time.Time{}, s.bury(ctx, m)
		case launcher.Running:
			if s.isSilent(m) {
				s.notify("worker %s has gone silent, so its shards go to others", name)
				silent, m.silentSince = append(silent, name), time.Time{}
			}
		}
		if err != nil {
			return err
		}
	}
	if len(silent) == 0 {
		return nil
	}
	return s.opts.Launcher.Cancel(ctx, silent...)
}

// bury frees the claims of a worker that its launcher knows has stopped.
func (s *Supervisor) bury(ctx context.Context, m *member) error {
	beat := m.beat
	stillRuns := m.State == launcher.Pending && beat.Alive(s.now) // the launcher's report may be old
	if beat.ID == "" || stillRuns {
		return nil
	}
	for _, shard := range beat.Open {
		delete(s.open, shard.ID)
	}
	s.crew.retire(m)
	return s.Shared.Bury(ctx, beat.ID)
}

// isSilent gives a stale worker time for two more beats, in case it was this
// process that slept. One that has said goodbye is left to its launcher.
func (s *Supervisor) isSilent(m *member) bool {
	timeout := startTimeout
	switch {
	case m.beat.ID == "" || m.beat.Ended:
	case m.beat.Alive(s.now):
		m.silentSince = time.Time{}
		return false
	default:
		timeout = 2*m.beat.Interval + launcher.SaveTime
	}
	if m.silentSince.IsZero() {
		m.silentSince = time.Now()
	}
	return time.Since(m.silentSince) > timeout
}

// countEnding decides what an ended worker costs, and whether another takes its
// place. An error ends the launch.
func (s *Supervisor) countEnding(ctx context.Context, m *member) error {
	if m.dismissed {
		return nil
	}
	c, beat := &s.crew, m.beat
	exitedDone := m.ExitCode == 0 && s.allDone(beat.Open)
	leftInOrder := beat.Ended || exitedDone
	wasStopped := beat.Interrupted || s.opts.Cluster
	switch {
	case m.hasFailed():
		c.lastError = failure(m, s.opts.Cluster)
		if !s.opts.Cluster || !c.alive {
			return c.lastError // every worker would hit it
		}
		s.notify("%v", c.lastError)
		c.failedAt = time.Now()
		if beat.Shards == 0 { // otherwise it worked, and the trouble is of the kind that passes
			c.failed++
		}
	case leftInOrder && !beat.Interrupted:
		return nil // it found nothing more to claim
	case wasStopped && s.hasProgressed(beat):
		c.unproductive = 0
		s.notify("worker %s was stopped; its work goes on in another", m.Name)
	case s.mayBePicture(ctx, beat):
		c.pictureDeaths++
		m.Tail = "" // a dump of registers; the log has it
		s.notify("worker %s %s; a picture may be the cause, so another worker tries those one at a time", m.Name, launcher.Ending(m.Worker))
	default:
		s.notify("worker %s %s", m.Name, launcher.Ending(m.Worker))
		if beat.Interrupted || len(beat.Open) == 0 {
			c.unproductive++
			break
		}
		for _, shard := range beat.Open {
			c.deaths[shard.ID]++
			if c.deaths[shard.ID] > s.Config.MaxShardRetry && s.todo.Contains(shard.ID) {
				s.abandoned.Add(shard.ID)
			}
		}
	}
	if s.mayRetry() {
		c.toStart++
	} else {
		c.withheld++
	}
	return nil
}

// hasFailed reports whether an ended worker gave up on an error of its own.
func (m *member) hasFailed() bool {
	if m.beat.Error != "" {
		return true
	}
	if m.beat.ID == "" { // 126 and 127 are the shell's codes for a program that cannot be run
		return slices.Contains([]int{1, 2, 126, 127}, m.ExitCode)
	}
	return m.ExitCode == 1 && !m.beat.Interrupted
}

// hasProgressed counts rows only if they outlive the worker.
func (s *Supervisor) hasProgressed(beat job.Worker) bool {
	spoolsInDataset := s.Config.SpoolDir == "" && storage.IsLocal(s.Location)
	rowsOutliveIt := beat.Interrupted || spoolsInDataset
	savedRows := beat.Rows > 0 && rowsOutliveIt
	return beat.Shards > 0 || savedRows
}

func (s *Supervisor) mayRetry() bool {
	budget := s.Config.MaxShardRetry * s.size()
	return s.crew.unproductive <= budget && s.crew.failed <= budget
}

func failure(m *member, named bool) error {
	switch {
	case m.beat.Error != "" && !named:
		return errors.New(m.beat.Error)
	case m.beat.Error != "":
		return fmt.Errorf("worker %s on %s: %s", m.Name, m.beat.Host, m.beat.Error)
	}
	return fmt.Errorf("worker %s %s", m.Name, launcher.Ending(m.Worker))
}

// startDue starts the workers that are due, and reports whether there is any
// reason to go on.
func (s *Supervisor) startDue(ctx context.Context) (more bool, err error) {
	c, size := &s.crew, s.size()
	if c.started && len(c.members) == 0 {
		if err := s.findClaims(ctx); err != nil {
			return false, err
		}
		if s.todo.Empty() {
			return true, nil // the next look tells the end
		}
	}
	unclaimed := s.unclaimed()
	c.toStart += max(size-c.size, 0)
	c.size = size
	if s.mayRetry() {
		c.toStart += c.withheld
		c.withheld = 0
	}
	if c.started {
		c.toStart = min(c.toStart, unclaimed)
	}
	c.toStart = max(min(c.toStart, size-len(c.members)), 0)
	if len(c.members) == 0 && c.toStart == 0 {
		if unclaimed == 0 {
			if s.held() > 0 && !c.waited {
				c.waited = true
				s.notify("waiting for another run's workers, which hold %s", s.todo.Named())
			}
			if s.held() > 0 {
				return true, nil
			}
			return false, c.lastError
		}
		// Every worker has left, and shards are missing: a new round. Their holders
		// may have let them go late, so only a round that did nothing is charged.
		if !c.waited && !c.advanced {
			c.unproductive += size
		}
		c.waited, c.advanced = false, false
		if size == 0 || !s.mayRetry() {
			return false, c.lastError
		}
		c.toStart = min(size, unclaimed)
	}
	if c.toStart > 0 {
		var started int
		started, err = s.opts.Launcher.Start(ctx, c.toStart)
		c.toStart -= started
	}
	c.started = true
	return true, err
}
