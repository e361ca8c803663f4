package supervisor

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

func TestDeathsThatMayBeAPicturesAreFreeButNotForEver(t *testing.T) {
	ctx := t.Context()
	store, err := storage.Open(ctx, t.TempDir(), storage.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := &Supervisor{
		tracker: &tracker{Work: Work{Shared: job.New(store)}},
		opts:    Options{Launcher: &simulation{size: 1}, Cluster: true}, crew: newCrew(),
	}
	s.Config.SpoolDir = filepath.Join(t.TempDir(), "not on this machine")

	// die lets a worker on a node of its own die on a row of shard 7.
	die := func(alone bool) job.Worker {
		dead := job.Worker{Beat: job.Beat{ID: job.NewID(), Open: []job.OpenShard{{ID: 7}}}}
		folder, err := spool.NewFolder(ctx, s.Shared, t.TempDir(), dead.ID)
		if err != nil {
			t.Fatal(err)
		}
		rows, notes, err := folder.Open(ctx, spool.Identity{ID: 7, Pass: 1, Rows: 1}, 1)
		if err != nil {
			t.Fatal(err)
		}
		err = notes.Begin(ctx, 0, spool.RowID{})
		if alone {
			err = notes.BeginAlone(ctx, spool.RowID{})
		}
		if err := errors.Join(err, rows.Close()); err != nil {
			t.Fatal(err)
		}
		return dead
	}
	for i, step := range []struct{ alone, free bool }{{false, true}, {false, true}, {false, false}, {true, true}, {false, true}} {
		if got := s.mayBePicture(ctx, die(step.alone)); got != step.free {
			t.Errorf("death %d is free: %v", i+1, got)
		}
	}
	takenOver := die(true)
	takenOver.Open = nil // it died before its second heartbeat, and the claim is another's
	if !s.mayBePicture(ctx, takenOver) {
		t.Error("a death is charged though its note is there")
	}
	s.crew.pictureDeaths = 2 * maxPictureDeaths
	if s.mayBePicture(ctx, die(true)) {
		t.Error("deaths stay free though no shard gets done")
	}
}
