package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// startPatience is how long a running worker may take over its first heartbeat.
// Loading modules or a container image on a busy cluster takes minutes.
const startPatience = 15 * time.Minute

// review deals with the workers that have ended, gone silent or have news.
func (s *supervisor) review(ctx context.Context) error {
	c := &s.crew
	c.match(s.workers)
	c.changed = false
	if shards := s.tracker.progress().Shards; shards > c.shardsAt {
		c.shardsAt, c.barren = shards, 0
	}
	var silent []string
	for name, m := range c.members {
		for ; m.notices < len(m.beat.Notices); m.notices++ {
			if notice := m.beat.Notices[m.notices]; !c.told[notice] {
				c.told[notice] = true
				s.opts.notify("%s", notice)
			}
		}
		var err error
		switch m.State {
		case Ended:
			err = cmp.Or(s.judge(m), s.bury(ctx, m))
			delete(c.members, name)
			c.told[name] = true
		case Pending: // perhaps requeued
			m.silentSince, err = time.Time{}, s.bury(ctx, m)
		case Running:
			if s.isSilent(m) {
				s.opts.notify("worker %s has gone silent, so its shards go to others", name)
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
	return s.launcher.Cancel(ctx, silent...)
}

// bury frees the claims of a worker that its launcher knows has stopped.
func (s *supervisor) bury(ctx context.Context, m *member) error {
	beat := m.beat
	if beat.ID == "" || m.State == Pending && beat.Alive(s.now) { // the launcher's news may be old
		return nil
	}
	for _, shard := range beat.Open {
		delete(s.open, shard.ID)
	}
	delete(s.alive, beat.ID)
	s.crew.retire(m)
	return s.job.Bury(ctx, beat.ID)
}

// isSilent gives a stale worker time for two more beats, in case it was this
// process that slept. One that has said goodbye is left to its launcher.
func (s *supervisor) isSilent(m *member) bool {
	patience := startPatience
	switch {
	case m.beat.ID == "" || m.beat.Ended:
	case m.beat.Alive(s.now):
		m.silentSince = time.Time{}
		return false
	default:
		patience = 2*m.beat.Interval + saveTime
	}
	if m.silentSince.IsZero() {
		m.silentSince = time.Now()
	}
	return time.Since(m.silentSince) > patience
}

// judge decides what an ended worker costs, and whether another takes its
// place. An error ends the launch.
func (s *supervisor) judge(m *member) error {
	c, beat := &s.crew, m.beat
	// Rows count as progress only if they outlive the worker.
	kept := beat.Interrupted || s.config.SpoolDir == "" && storage.IsLocal(s.location)
	progressed := beat.Shards > 0 || beat.Rows > 0 && kept
	// 126 and 127 are the shell's words for a program that cannot be run.
	refused := slices.Contains([]int{1, 2, 126, 127}, m.ExitCode) && (beat.ID == "" || m.ExitCode == 1 && !beat.Interrupted)

	switch {
	case beat.Error != "" || refused:
		c.lastError = failure(m, s.cluster)
		if !s.cluster || !c.alive {
			return c.lastError // every worker would hit it
		}
		s.opts.notify("%v", c.lastError)
		c.failed++
	case beat.Ended && !beat.Interrupted || m.ExitCode == 0 && !beat.Interrupted && len(beat.Open) == 0:
		return nil // it found nothing more to claim
	case progressed && (beat.Interrupted || s.cluster):
		c.barren = 0
		s.opts.notify("worker %s was stopped; its work goes on in another", m.Name)
	default:
		s.opts.notify("worker %s %s%s", m.Name, ending(m.ExitCode), lastWords(m))
		if beat.Interrupted || len(beat.Open) == 0 {
			c.barren++
			break
		}
		for _, shard := range beat.Open {
			if c.strikes[shard.ID]++; c.strikes[shard.ID] > s.config.MaxShardRetry && s.todo.Contains(shard.ID) {
				s.abandoned.Add(shard.ID)
			}
		}
	}
	if s.mayRetry() {
		c.owed++
	}
	return nil
}

func (s *supervisor) mayRetry() bool {
	budget := s.config.MaxShardRetry * s.launcher.Size()
	return s.crew.barren <= budget && s.crew.failed <= budget
}

func failure(m *member, named bool) error {
	switch {
	case m.beat.Error != "" && !named:
		return errors.New(m.beat.Error)
	case m.beat.Error != "":
		return fmt.Errorf("worker %s on %s: %s", m.Name, m.beat.Host, m.beat.Error)
	}
	return fmt.Errorf("worker %s %s%s", m.Name, ending(m.ExitCode), lastWords(m))
}

func ending(exitCode int) string {
	if exitCode < 0 {
		return "was killed or lost"
	}
	return fmt.Sprintf("ended with exit code %d", exitCode)
}

func lastWords(m *member) string {
	var words string
	if m.Log != "" {
		words = "; its log is " + m.Log
	}
	if m.Tail != "" {
		words += strings.ReplaceAll("\n"+m.Tail, "\n", "\n  | ")
	}
	return words
}

// staff starts the workers that are due, and reports whether there is any
// reason to go on.
func (s *supervisor) staff(ctx context.Context) (more bool, err error) {
	c, size := &s.crew, s.launcher.Size()
	unclaimed := s.unclaimed()
	if c.started {
		c.owed = min(c.owed, unclaimed)
	}
	c.owed = max(min(c.owed, size-len(c.members)), 0)
	if len(c.members) == 0 && c.owed == 0 {
		if unclaimed == 0 {
			if s.held() > 0 && !c.waited {
				c.waited = true
				s.opts.notify("waiting for another run's workers, which hold %s", s.todo.Named())
			}
			if s.held() > 0 {
				return true, nil
			}
			return false, c.lastError
		}
		// Every worker has left, and shards are missing: a new round.
		if !c.waited {
			c.barren += size
		}
		if c.waited = false; size == 0 || !s.mayRetry() {
			return false, c.lastError
		}
		c.owed = min(size, unclaimed)
	}
	if c.owed > 0 {
		var started int
		started, err = s.launcher.Start(ctx, c.owed)
		c.owed -= started
	}
	c.started = true
	return true, err
}
