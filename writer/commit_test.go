package writer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// faultyBulk makes each Bulk call a step of a Faulty store, by a Stat before it.
type faultyBulk struct {
	storage.Bulk
	storage.StagedFolder
	store *storagetest.Faulty
}

func (f faultyBulk) step(ctx context.Context, name string) error {
	if _, err := f.store.Stat(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f faultyBulk) StageFolder(ctx context.Context, scratch string) (_ storage.StagedFolder, err error) {
	err = f.step(ctx, "StageFolder")
	if err == nil {
		f.StagedFolder, err = f.Bulk.StageFolder(ctx, scratch)
	}
	return f, err
}

func (f faultyBulk) Add(ctx context.Context, name string, data []byte) error {
	if err := f.step(ctx, "Add"); err != nil {
		return err
	}
	return f.StagedFolder.Add(ctx, name, data)
}

func (f faultyBulk) PublishFolder(ctx context.Context, name, token string, drop []string) error {
	if err := f.step(ctx, "PublishFolder"); err != nil {
		return err
	}
	return f.Bulk.PublishFolder(ctx, name, token, drop)
}

func (f faultyBulk) PublishTree(ctx context.Context, name, token string, drop []string) error {
	if err := f.step(ctx, "PublishTree"); err != nil {
		return err
	}
	return f.Bulk.PublishTree(ctx, name, token, drop)
}

func (f faultyBulk) AbortUpload(ctx context.Context, upload storage.Upload) error {
	if err := f.step(ctx, "AbortUpload"); err != nil {
		return err
	}
	return f.Bulk.AbortUpload(ctx, upload)
}

func (f faultyBulk) Uploads(ctx context.Context, name string) ([]storage.Upload, error) {
	if name == fileName(testName, fileSuffixes[0]) {
		if err := f.step(ctx, "Uploads"); err != nil {
			return nil, err
		}
	}
	return f.Bulk.Uploads(ctx, name)
}

// faulty returns another process's view of a dataset, with a fault in store.
func faulty(d *Dataset, fault storagetest.Fault) (view *Dataset, store *storagetest.Faulty, reached <-chan struct{}) {
	store = storagetest.NewFaulty(d.store)
	return &Dataset{store: store, bulk: faultyBulk{Bulk: d.bulk, store: store}}, store, store.Inject(fault)
}

// atStep matches the n-th step, where a run of writes counts as one.
func atStep(n int) func(storagetest.Step) bool {
	var last storagetest.Step
	return func(step storagetest.Step) bool {
		if step.Op != "Write" || last.Op != "Write" || last.Name != step.Name {
			n--
		}
		last = step
		return n == 0
	}
}

// passOf returns a small shard whose content differs for each pass and flavour.
// Pass 2 also has a row that pass 1 lacks, and lacks one that passes 1 and 3 have.
func passOf(format string, pass int, flavour string) Shard {
	shard := testShard(format, 3, fmt.Sprint(flavour, pass))
	shard.Pass = pass
	if pass == 2 {
		shard.Outcome = swapped(shard.Outcome)
	}
	return shard
}

// published is the content of a dataset that its users see.
func published(t testing.TB, d *Dataset) map[string]string {
	files := content(t, d)
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, jobFolder) })
	return files
}

// cleanRuns remembers cleanRun by the worker's name, which tells attempts apart.
type cleanRuns map[string]map[string]string

func (c cleanRuns) of(t testing.TB, shard Shard) Shard {
	if c[shard.Worker] == nil {
		c[shard.Worker] = cleanRun(t, shard)
	}
	return shard
}

// wantWhole checks that the shard is one attempt's, with no litter, and says whose.
func (c cleanRuns) wantWhole(t testing.TB, d *Dataset) string {
	t.Helper()
	winner := must(d.Stats(t.Context(), testName.ID, testName.Digits)).Worker
	wantSame(t, content(t, d), c[winner])
	wantSound(t, d)
	return winner
}

// eachCommitKind covers the formats that differ in how they are committed. An
// object store is slow, so there a test takes only every stride-th step.
func eachCommitKind(t *testing.T, test func(t *testing.T, fresh func() *Dataset, format string, stride int)) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		for format, stride := range map[string]int{webdatasetFormat: 3, filesFormat: 9, imageFolderFormat: 17} {
			if storage.IsLocal(fresh().Location()) {
				stride = 1
			}
			t.Run(format, func(t *testing.T) { test(t, fresh, format, stride) })
		}
	})
}

func TestFaultAtEachStep(t *testing.T) {
	testenv.Slow(t)
	eachCommitKind(t, func(t *testing.T, fresh func() *Dataset, format string, stride int) {
		clean := cleanRuns{}
		for i, test := range []struct {
			pass  int
			fault storagetest.Fault
		}{
			{1, storagetest.Fault{Err: syscall.ENOSPC}},
			{1, storagetest.Fault{Err: syscall.EIO, After: true, Crash: true}},
			{2, storagetest.Fault{Err: syscall.EIO, After: true}},
		} {
			step := 1 + i%stride // so that the faults together leave out fewer steps
			for ; ; step += stride {
				d := fresh()
				if test.pass == 2 {
					commit(t, d, clean.of(t, passOf(format, 1, "old")))
				}
				test.fault.Match = atStep(step)
				view, store, _ := faulty(d, test.fault)
				_, err := view.Commit(t.Context(), clean.of(t, passOf(format, test.pass, "a")))
				if !store.Struck() {
					check(t, err)
					break
				}
				if !errors.Is(err, test.fault.Err) || !strings.Contains(err.Error(), d.Location()) {
					t.Fatalf("%+v at step %d gave %v", test, step, err)
				}
				wantNothingPartial(t, d, clean, test.pass)
				if _, err := d.Commit(t.Context(), clean.of(t, passOf(format, test.pass, "b"))); !errors.Is(err, ErrSuperseded) {
					check(t, err)
				}
				if winner := clean.wantWhole(t, d); winner == "old1" {
					t.Fatalf("%+v at step %d: the old pass stayed", test, step)
				}
			}
			if step < 20 {
				t.Fatalf("a commit has only %d steps", step)
			}
		}
	})
}

// wantNothingPartial checks a dataset just after worker "a" failed at a pass.
func wantNothingPartial(t *testing.T, d *Dataset, clean cleanRuns, pass int) {
	t.Helper()
	files, whole := published(t, d), clean[fmt.Sprint("a", pass)]
	for name, data := range files {
		if data != whole[name] && (pass == 1 || data != clean["old1"][name]) {
			t.Fatalf("%s is partial", name)
		}
	}
	if must(d.donePass(t.Context(), testName)) == pass {
		wantSame(t, files, whole)
	}
	if pass == 2 {
		// Reading finishes a swap, so it sees one pass or the other.
		worker := read(t, d, true).Stats.Worker
		wantSame(t, published(t, d), clean[worker])
	}
}

// A worker freezes at each step of pass 1. Others finish that pass and the next,
// and it wakes up when a third has been decided but not yet published.
func TestSleeperChangesNothing(t *testing.T) {
	testenv.Slow(t)
	eachCommitKind(t, func(t *testing.T, fresh func() *Dataset, format string, stride int) {
		clean := cleanRuns{}
		for step := 1; sleepsThrough(t, fresh(), format, clean, atStep(step)); {
			step += stride
		}
		if !sleepsThrough(t, fresh(), format, clean, func(s storagetest.Step) bool { return s.Name == "Uploads" }) {
			t.Error("a commit sweeps no uploads")
		}
	})
}

// sleepsThrough reports whether a commit has the step to freeze at.
func sleepsThrough(t *testing.T, d *Dataset, format string, clean cleanRuns, at func(storagetest.Step) bool) bool {
	var frozenAt storagetest.Step
	sleeper := commitFrozen(t, d, clean.of(t, passOf(format, 1, "sleeper")), func(s storagetest.Step) bool {
		frozenAt = s
		return at(s)
	})
	if sleeper == nil {
		return false
	}
	_, err := d.Commit(t.Context(), clean.of(t, passOf(format, 1, "rival")))
	if !errors.Is(err, ErrSuperseded) {
		check(t, err)
	}
	winner := must(d.Stats(t.Context(), 2, 5)).Worker
	if (winner == "rival1") != (err == nil) {
		t.Fatalf("%s: %s won, and the rival got %v", frozenAt, winner, err)
	}
	wantSame(t, published(t, d), clean[winner])
	commit(t, d, passOf(format, 2, "retry"))
	last := commitFrozen(t, d, clean.of(t, passOf(format, 3, "last")), func(s storagetest.Step) bool {
		return s.Op == "Put" && path.Ext(s.Name) == "."+journalTag
	})
	if err := sleeper(); !errors.Is(err, ErrSuperseded) {
		check(t, err)
	}
	if pass := must(d.donePass(t.Context(), testName)); pass != 2 {
		t.Fatalf("%s: the sleeper left pass %d", frozenAt, pass)
	}
	check(t, last())
	if winner := clean.wantWhole(t, d); winner != "last3" {
		t.Fatalf("%s: %s won", frozenAt, winner)
	}
	return true
}

// commitFrozen runs a commit up to a step, and returns what runs the rest. It
// returns nil if the commit ends before that step.
func commitFrozen(t *testing.T, d *Dataset, shard Shard, at func(storagetest.Step) bool) (wake func() error) {
	thaw, ended := make(chan struct{}), make(chan error, 1)
	view, _, reached := faulty(d, storagetest.Fault{Match: at, Block: thaw})
	go func() {
		_, err := view.Commit(t.Context(), shard)
		ended <- err
	}()
	select {
	case <-reached:
		return func() error { close(thaw); return <-ended }
	case err := <-ended:
		check(t, err)
		return nil
	}
}

func TestRacingWorkers(t *testing.T) {
	eachCommitKind(t, func(t *testing.T, fresh func() *Dataset, format string, _ int) {
		clean, d := cleanRuns{}, fresh()
		for pass := 1; pass <= 5; pass++ {
			var workers sync.WaitGroup
			results := make([]error, 5)
			for i := range results {
				shard := clean.of(t, passOf(format, pass, fmt.Sprint(i, "-")))
				workers.Go(func() { _, results[i] = d.Commit(t.Context(), shard) })
			}
			workers.Wait()
			check(t, d.RecoverAll(t.Context()))
			winner := clean.wantWhole(t, d)
			for i, err := range results {
				if won := winner == fmt.Sprint(i, "-", pass); won && err != nil || !won && !errors.Is(err, ErrSuperseded) {
					t.Errorf("%s won, and worker %d got %v", winner, i, err)
				}
			}
		}
	})
}

func TestFullDisk(t *testing.T) {
	for _, format := range realFormats {
		disk := testenv.Tmpfs(t, 64<<10)
		d := must(Open(t.Context(), disk.Dir, ""))
		_, err := d.Commit(t.Context(), testShard(format, 300, "a"))
		if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), disk.Dir) {
			t.Fatalf("%s: %v", format, err)
		}
		wantSame(t, snapshot(t, d, ""), nil)
		disk.Grow(16 << 20)
		commit(t, d, testShard(format, 300, "a"))
		wantSound(t, d)
	}
}

func TestCommitEndsWithItsContext(t *testing.T) {
	for _, format := range allFormats {
		d, shard := onDisk(t), testShard(format, 100, "a")
		ctx, cancel := context.WithCancel(t.Context())
		var asked []int
		shard.Outcome = func(row int) (Outcome, error) {
			asked = append(asked, row)
			if row == 2 {
				cancel()
			}
			return testOutcome(row, "a"), nil
		}
		if _, err := d.Commit(ctx, shard); !errors.Is(err, context.Canceled) || !slices.Equal(asked, []int{0, 1, 2}) {
			t.Errorf("%s: got %v after rows %v", format, err, asked)
		}
		cancel()
		wantSame(t, snapshot(t, d, ""), nil)
	}
}
