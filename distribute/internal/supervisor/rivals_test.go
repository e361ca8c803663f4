package supervisor

import (
	"path"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

func TestADeadWorkerDatedInTheFutureLosesItsShard(t *testing.T) {
	for _, ahead := range []time.Duration{10 * time.Second, 365 * 24 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			s := &simulation{memory: newMemory(3), size: 1}
			state := job.New(s.memory)
			beat := job.Beat{ID: "dead", Interval: time.Second, Open: []job.OpenShard{{ID: 0}}}
			_ = state.Beat(t.Context(), beat) // the store never fails
			queue := &job.Queue{State: state, Work: simulatedWork{s.memory}, Self: beat.ID, Shards: shardset.Of(0)}
			if _, err := queue.Next(t.Context()); err != nil {
				t.Fatal(err)
			}
			beats := s.folders[path.Join(job.Folder, "workers")]
			beats[beat.ID] = memoryFile{beats[beat.ID].data, time.Now().Add(ahead)}

			began := time.Now()
			err := s.run(t, 1)
			if waited := time.Since(began); err != nil || waited < 30*time.Second || waited > time.Minute {
				t.Errorf("%v ahead: the run ended after %v with %v", ahead, waited, err)
			}
		})
	}
}

func TestAGoodbyeThatAnotherRunTidiedAwayIsNoDeath(t *testing.T) {
	s := &simulation{memory: newMemory(2), size: 1}
	s.commits[0].Add(1)
	supervisor, err := s.newSupervisor(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	for shard, wantNotice := range []bool{false, true} { // shard 0 is done, and 1 is not
		notice := ""
		supervisor.opts.Job.Notify = func(text string) { notice = text }
		m := &member{Worker: launcher.Worker{Name: "ours", State: launcher.Ended}}
		m.beat.Beat = job.Beat{ID: "ours", Open: []job.OpenShard{{ID: shard}}}
		err := supervisor.countEnding(t.Context(), m)
		if err != nil || (notice != "") != wantNotice {
			t.Errorf("shard %d: the notice is %q, and the error %v", shard, notice, err)
		}
	}
}
