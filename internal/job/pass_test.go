package job

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

func saved(t *testing.T, s *State, kind Kind) Pass {
	p := NewPass(kind, shardset.Of(0, 1)).RunWith(config.Default())
	must(t, s.Save(t.Context(), p))
	return p
}

func namesOfTasks(t *testing.T, s *State) string {
	tasks, err := s.Tasks(t.Context(), shardset.Set{})
	must(t, err)
	var names []string
	for _, task := range tasks {
		names = append(names, task.Kind.Name())
	}
	return strings.Join(names, " ")
}

func TestPassesShareNothing(t *testing.T) {
	s, ctx, shard := newJob(t), t.Context(), shardfile.Name{Digits: 5}
	retry, search := saved(t, s, Retry), saved(t, s, Search)
	saved(t, s, Removal)
	if got := namesOfTasks(t, s); got != "retry removal" {
		t.Errorf("the tasks are %q", got)
	}
	must(t, s.Of(retry).SaveFinding(ctx, shard, Finding{}))
	for state, want := range map[*State]bool{s: false, s.Of(retry): true, s.Of(search): false} {
		if done, err := state.Finished(ctx, shard); done != want || err != nil {
			t.Errorf("for %q the shard is done: %v, %v", state.PassID(), done, err)
		}
		if queue, _ := join(t, state, &tenShards{}); len(drain(t, queue)) != 10 {
			t.Errorf("%q met another pass's claims", state.PassID())
		}
	}
	must(t, s.End(ctx, retry))
	if got := namesOfTasks(t, s); got != "removal" {
		t.Errorf("the tasks are now %q", got)
	}
}

func TestSweepTakesOnlyWhatNobodyCanGoOnWith(t *testing.T) {
	s, ctx := newJob(t), t.Context()
	begun, running := NewPass(Search, shardset.Of(0)), saved(t, s, Removal)
	for _, p := range []Pass{begun, running} {
		run, err := s.Announce(ctx, p)
		must(t, err)
		defer run.Leave()
	}
	stays := map[*Pass]bool{&begun: true, &running: true, new(saved(t, s, Retry)): true, new(saved(t, s, Removal)): false, new(NewPass(Search, shardset.Of(0))): false}
	for p := range stays {
		must(t, s.Of(*p).SaveFinding(ctx, shardfile.Name{}, Finding{}))
	}
	must(t, s.Sweep(ctx))
	for p, want := range stays {
		if _, err := os.Stat(s.store.Location(s.Of(*p).PassFile(""))); (err == nil) != want {
			t.Errorf("the folder of a %s: %v", p.Kind, err)
		}
	}
}

func TestAnOverwriteAndOtherWorkSeeEachOther(t *testing.T) {
	s, ctx := newJob(t), t.Context()
	other, err := s.Announce(ctx, saved(t, s, Retry))
	must(t, err)
	fill := Pass{Kind: Download}.RunWith(config.Default())
	overwriter, err := s.Announce(ctx, fill)
	must(t, err)
	defer overwriter.Leave()
	if err := overwriter.BeginOverwrite(ctx, fill); err == nil || !strings.Contains(err.Error(), "while a retry") {
		t.Fatalf("got %v", err)
	}
	must(t, s.CheckNoOverwrite(ctx))

	other.Leave()
	must(t, overwriter.BeginOverwrite(ctx, fill))
	if err := s.CheckNoOverwrite(ctx); !errors.Is(err, ErrOverwriting) || namesOfTasks(t, s) != "download" {
		t.Errorf("got %v, with the tasks %q", err, namesOfTasks(t, s))
	}
}

func TestANewerRecordIsRefusedByItsNumber(t *testing.T) {
	s := newJob(t)
	p := saved(t, s, Retry)
	p.Version = passVersion + 1
	must(t, s.Save(t.Context(), p))
	if _, err := s.Passes(t.Context()); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}
