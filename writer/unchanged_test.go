package writer

import (
	"errors"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

// withNewCause is a later pass over passOf(format, 1, "old"), in which row 1 fails otherwise.
func withNewCause(format string, pass int, earlier *Stats) Shard {
	shard := passOf(format, 1, "old")
	shard.Pass = pass
	outcome := shard.Outcome
	shard.Outcome = func(row int) (Outcome, error) {
		o, err := outcome(row)
		if row == 1 {
			o.Error = "timed out"
		}
		if earlier != nil {
			o.Image = nil // so that writing a sample would show
		}
		return o, err
	}
	if earlier != nil {
		shard.Unchanged = KeepWhatCan(*earlier, false)
	}
	return shard
}

func TestACrashAtEachStepOfAPassThatKeepsTheSamples(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		want := cleanRun(t, withNewCause(webdatasetFormat, 2, nil))
		for step := 1; ; step += 2 {
			d := fresh()
			first := commit(t, d, passOf(webdatasetFormat, 1, "old"))
			view, store, _ := faulty(d, storagetest.Fault{Err: syscall.EIO, After: true, Crash: true, Match: atStep(step)})
			_, err := view.Commit(t.Context(), withNewCause(webdatasetFormat, 2, &first))
			if !store.Struck() {
				check(t, err)
				break
			}
			if verdict := must(d.Verify(t.Context(), testName)); len(verdict.Problems) > 0 {
				t.Fatalf("step %d: %v", step, verdict.Problems)
			}
			if _, err := d.Commit(t.Context(), withNewCause(webdatasetFormat, 2, &first)); !errors.Is(err, ErrSuperseded) {
				check(t, err)
			}
			wantSame(t, content(t, d), want)
			wantSound(t, d)
		}
	})
}

func TestFilesOfAnotherPassAreNeverKept(t *testing.T) {
	d := onDisk(t)
	first := commit(t, d, passOf(webdatasetFormat, 1, "old"))
	commit(t, d, passOf(webdatasetFormat, 2, "between"))
	late := withNewCause(webdatasetFormat, 3, &first)
	late.Unchanged = KeepWhatCan(first, true)
	if _, err := d.Commit(t.Context(), late); err == nil {
		t.Error("pass 3 took the files of pass 2 for those of pass 1")
	}
	wantSound(t, d)
}
