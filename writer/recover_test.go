package writer

import (
	"errors"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

// crashAtPublish leaves a journal of which nothing has been carried out.
func crashAtPublish(t *testing.T, d *Dataset, shard Shard) {
	view, _, _ := faulty(d, storagetest.Fault{Crash: true, Match: func(s storagetest.Step) bool {
		return s.Op == "Publish" || s.Name == "PublishFolder" || s.Name == "PublishTree"
	}})
	if _, err := view.Commit(t.Context(), shard); !errors.Is(err, storagetest.ErrInjected) {
		t.Fatal(err)
	}
}

func TestRecoverAllFinishesDecidedCommits(t *testing.T) {
	eachCommitKind(t, func(t *testing.T, fresh func() *Dataset, format string, _ int) {
		clean, d := cleanRuns{}, fresh()
		crashAtPublish(t, d, clean.of(t, passOf(format, 1, "a")))
		wantSame(t, published(t, d), nil)
		check(t, d.RecoverAll(t.Context()))
		clean.wantWhole(t, d)
	})
}

// A bucket's lifecycle rule, or a purge of scratch space, takes the staged files.
func TestJournalWithoutItsFilesIsVoid(t *testing.T) {
	eachCommitKind(t, func(t *testing.T, fresh func() *Dataset, format string, _ int) {
		clean, d, ctx := cleanRuns{}, fresh(), t.Context()
		commit(t, d, clean.of(t, passOf(format, 1, "old")))
		crashAtPublish(t, d, passOf(format, 2, "a"))
		for _, upload := range must(d.bulk.Uploads(ctx, fileName(testName, shardfile.TarSuffix))) {
			check(t, d.bulk.AbortUpload(ctx, upload))
		}
		for _, entry := range must(d.commits(ctx))[testName.ID] {
			if entry.tag != journalTag {
				check(t, d.store.Remove(ctx, entry.path()))
			}
		}
		check(t, d.RecoverAll(ctx))
		wantSame(t, published(t, d), clean["old1"])
		commit(t, d, clean.of(t, passOf(format, 2, "b")))
		clean.wantWhole(t, d)
	})
}

func TestTarMovedAwayInMidSwap(t *testing.T) {
	d := onDisk(t)
	commit(t, d, passOf(webdatasetFormat, 1, "old"))
	view, _, _ := faulty(d, storagetest.Fault{Crash: true, Match: func(s storagetest.Step) bool {
		return s.Op == "Publish" && s.Name == fileName(testName, statsSuffix)
	}})
	if _, err := view.Commit(t.Context(), passOf(webdatasetFormat, 2, "a")); err == nil {
		t.Fatal("the commit survived a crash")
	}
	moved := content(t, d)["00002.tar"]
	check(t, d.store.Remove(t.Context(), "00002.tar"))
	check(t, d.RecoverAll(t.Context()))
	putFile(t, d, "00002.tar", moved)
	wantSound(t, d)
}

// An attempt that begins too late for the winner's sweep keeps its staged files,
// and gets to create a journal once the winner's is gone.
func TestLatecomersJournalIsNotCarriedOut(t *testing.T) {
	clean, d := cleanRuns{}, onDisk(t)
	winner := commitFrozen(t, d, clean.of(t, passOf(webdatasetFormat, 1, "winner")), func(s storagetest.Step) bool {
		return s.Op == "Publish"
	})
	shard := passOf(webdatasetFormat, 1, "late")
	late := d.newAttempt(&shard)
	check(t, late.prepare(t.Context()))
	check(t, winner())
	if err := late.decide(t.Context()); !errors.Is(err, ErrSuperseded) {
		t.Fatalf("the latecomer got %v", err)
	}
	clean.wantWhole(t, d)
}
