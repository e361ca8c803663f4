package supervisor

import (
	"errors"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

func TestFreshClaimsAreNotOfferedAndHideNoDoneShard(t *testing.T) {
	ctx, s := t.Context(), &simulation{memory: newMemory(100), size: 1}
	sup, err := s.newSupervisor(ctx, 0)
	beat := job.NewBeat("", time.Second)
	if err := errors.Join(err, job.New(s.memory).Beat(ctx, beat)); err != nil {
		t.Fatal(err)
	}
	queue := &job.Queue{State: sup.Shared, Work: simulatedWork{s.memory}, Self: beat.ID, Shards: shardset.Span(0, 100)}
	for range 50 {
		id, err := queue.Next(ctx)
		if err != nil {
			t.Fatal(err)
		}
		if id >= 20 {
			s.commits[id].Add(1)
		}
	}
	if err := sup.look(ctx, false); err != nil {
		t.Fatal(err)
	}
	if sup.todo.String() != "0-19,50-99" || sup.offered.String() != "50-99" {
		t.Errorf("%s are missing, and %s are offered", sup.todo, sup.offered)
	}
}
