package supervisor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// size is how many workers should be in the launcher's hands now.
func (s *Supervisor) size() int {
	if s.sizer != nil {
		return s.sizer.target
	}
	return s.opts.Launcher.Size()
}

// beginScaling carries on from an earlier supervisor, if its workers were adopted.
func (s *Supervisor) beginScaling(ctx context.Context) {
	l, adopted := s.opts.Launcher, len(s.crew.members)
	fewest := l.Size()
	if elastic, ok := l.(launcher.Elastic); ok {
		fewest = elastic.Fewest()
	}
	if s.opts.StartsSmall && s.opts.Cluster {
		fewest = 1
	}
	if fewest < l.Size() {
		s.sizer = newSizer(fewest, l.Size(), adopted)
	}
	if adopted > 0 {
		s.meter.speeds, _ = s.Shared.Speeds(ctx) // without them the table is only shorter
	}
}

// scale measures a cluster job's speed, and sizes the job by it.
func (s *Supervisor) scale(ctx context.Context) error {
	if !s.opts.Cluster {
		return nil
	}
	if s.unclaimed() == 0 {
		s.meter.restart() // the last shards say nothing of the speed
		if s.sizer == nil {
			return nil
		}
		return s.dismiss(ctx, len(s.crew.members)-s.crew.count(launcher.Pending))
	}
	progress := s.progress()
	r := reading{at: time.Now(), sums: s.crew.sums(), waitingFor: progress.WaitingFor}
	interval := s.Config.ScalingInterval
	for _, m := range s.crew.members {
		if m.State == launcher.Running && m.beat.ID != "" && m.beat.Alive(s.now) {
			r.workers++
			interval = max(interval, 2*m.beat.Interval)
		}
	}
	speed, complete := s.meter.read(r, interval)
	// A bucket charges for each write.
	maySave := storage.IsLocal(s.Location) || time.Since(s.speedsSaved) > 15*time.Minute
	if complete && maySave {
		s.saveSpeeds(ctx)
	}
	if s.sizer == nil {
		return nil
	}
	if complete {
		s.resize(speed, progress, interval)
	}
	return s.dismiss(ctx, s.sizer.target)
}

// saveSpeeds keeps them for the report and for a successor, neither of which needs them.
func (s *Supervisor) saveSpeeds(ctx context.Context) {
	if len(s.meter.speeds) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = s.Shared.SaveSpeeds(ctx, s.meter.speeds)
	s.speedsSaved = time.Now()
}

func (s *Supervisor) resize(speed job.Speed, progress worker.Progress, interval time.Duration) {
	// A node's link may be what holds the job back, well below its own cap.
	atBandwidthCap := speed.WaitingFor == "bandwidth" && s.Config.MaxBandwidth > 0 && speed.BytesPerSecond > 0.8*float64(s.Config.MaxBandwidth)
	capped := speed.WaitingFor == "the rate limit" || atBandwidthCap
	endsSoon := progress.TotalExact && float64(progress.Total-progress.Rows) < 2*interval.Seconds()*speed.RowsPerSecond
	before := s.sizer.target
	s.sizer.measured(speed, !capped && !endsSoon)
	if s.sizer.target == before {
		return
	}
	change, why := "growing", ""
	if s.sizer.target < before {
		change = "shrinking"
	}
	if speed.WaitingFor != "" {
		why = ", waiting for " + speed.WaitingFor
	}
	s.notify("at size %d the job does %.0f rows/s%s; %s to %d", speed.Workers, speed.RowsPerSecond, why, change, s.sizer.target)
}

// dismiss gives back all but so many workers: first those that still wait, then
// the youngest. Their finished rows are saved, and they cost no retry.
func (s *Supervisor) dismiss(ctx context.Context, keep int) error {
	staying := slices.DeleteFunc(slices.Collect(maps.Values(s.crew.members)), func(m *member) bool { return m.dismissed })
	if len(staying) <= keep {
		return nil
	}
	slices.SortFunc(staying, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(b.beat.Seconds, a.beat.Seconds))
	})
	var names []string
	for _, m := range staying[keep:] {
		m.dismissed = true
		names = append(names, m.Name)
	}
	return s.opts.Launcher.Cancel(ctx, names...)
}
