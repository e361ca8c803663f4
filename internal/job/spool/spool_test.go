package spool

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
)

func sample(index int) Record {
	r := Record{RowID: RowID{Index: index, URL: uint32(index + 100)}}
	r.Outcome = row.Outcome{Status: row.FailedToDownload, Error: "timed out", HTTPStatus: 504}
	if index%3 > 0 {
		r.Outcome = row.Outcome{
			Status: row.Success, Image: bytes.Repeat([]byte{byte(index)}, index), Extension: "jpg", EXIF: "{}", Hash: "ab",
			Width: 1, Height: 2, OriginalWidth: 300, OriginalHeight: 40000, FinalURL: "u", ContentType: "c", Size: 1 << 40,
			Columns: map[string]any{"text": "", "count": int64(-index), "score": 0.5},
		}
	}
	return r
}

func opened(t *testing.T, shard Identity, earlier ...string) *Spool {
	t.Helper()
	s, err := open(t.Context(), shard, 2, filepath.Join(t.TempDir(), "a.spool"), earlier)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// fill appends some rows, and returns the file's size after each.
func fill(t *testing.T, s *Spool, rows []int) (ends []int) {
	t.Helper()
	var scratch []byte
	for _, index := range rows {
		if err := s.Append(new(sample(index)), &scratch); err != nil {
			t.Fatal(err)
		}
		ends = append(ends, int(s.lanes[0].end))
	}
	return ends
}

func expect(t *testing.T, s *Spool, index int, present bool) {
	t.Helper()
	got, ok, err := s.Read(index)
	if err != nil || ok != present || ok && !reflect.DeepEqual(got, sample(index)) {
		t.Fatalf("row %d: got %+v, %v, %v; want present: %v", index, got, ok, err, present)
	}
}

func TestAParkedSpoolGoesOnInItsOwnFile(t *testing.T) {
	s := opened(t, Identity{ID: 1, Pass: 1, Rows: 9})
	for _, rows := range [][]int{nil, {4, 1}, nil, {7}} {
		fill(t, s, rows)
		if err := errors.Join(s.Park(), s.Park(), s.Sync()); err != nil || len(s.places)+len(s.files) > 0 {
			t.Fatalf("parked, it has %d places and %d files: %v", len(s.places), len(s.files), err)
		}
		if err := errors.Join(s.Unpark(t.Context()), s.Unpark(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
	for index := range 9 {
		expect(t, s, index, index%3 == 1)
	}
	if files, _ := onDisk(filepath.Dir(s.Path())); len(files) != 1 {
		t.Errorf("it has the files %v", files)
	}
}

func TestARecordOfAnotherURLStaysOutAfterParking(t *testing.T) {
	shard, dir := Identity{ID: 1, Pass: 1, Rows: 3}, t.TempDir()
	earlier, err := open(t.Context(), shard, 2, filepath.Join(dir, "z.spool"), nil)
	if err != nil {
		t.Fatal(err)
	}
	fill(t, earlier, []int{1, 2})
	s, err := open(t.Context(), shard, 2, filepath.Join(dir, "a.spool"), []string{earlier.Path()})
	if err != nil || s.Status(RowID{Index: 1, URL: 7}) != 0 {
		t.Fatal("the record counts, or ", err)
	}
	if err := errors.Join(earlier.Close(), s.Park(), s.Unpark(t.Context())); err != nil {
		t.Fatal(err)
	}
	expect(t, s, 1, false)
	expect(t, s, 2, true)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestDamageCostsOnlyTheRowsFromThereOn(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	shard, order := Identity{ID: 3, Pass: 1, Rows: 20}, random.Perm(20)
	first := opened(t, shard)
	ends := fill(t, first, order)
	whole, err := os.ReadFile(first.Path())
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "torn.spool")
	for range 200 {
		at := int(first.lanes[0].start) + random.IntN(len(whole)-int(first.lanes[0].start))
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1 << random.IntN(8)
		for _, damaged := range [][]byte{whole[:at], flipped} {
			if err := os.WriteFile(path, damaged, 0o666); err != nil {
				t.Fatal(err)
			}
			s := opened(t, shard, path)
			for i, index := range order {
				expect(t, s, index, ends[i] <= at)
			}
			_ = s.Close()
		}
	}
}

func TestAttemptsAddUp(t *testing.T) {
	shard := Identity{ID: 3, Pass: 2, Rows: 6}
	a, b, otherPass := opened(t, shard), opened(t, shard), opened(t, Identity{ID: 3, Pass: 1, Rows: 6})
	fill(t, a, []int{4, 0})
	fill(t, b, []int{1})
	fill(t, otherPass, []int{2})
	s := opened(t, shard, a.Path(), otherPass.Path(), b.Path())
	fill(t, s, []int{5})
	if s.Status(sample(1).RowID) != row.Success || s.Status(RowID{Index: 4, URL: 999}) != 0 {
		t.Error("a row must count for its own URL, and for no other")
	}
	for index, present := range []bool{true, true, false, false, false, true} {
		expect(t, s, index, present)
	}
}

func TestAWorkerOfFewThreadsGoesOnFromOneOfMany(t *testing.T) {
	shard, dir := Identity{ID: 3, Pass: 1, Rows: 10_000}, t.TempDir()
	many, err := open(t.Context(), shard, 64, filepath.Join(dir, "a.spool"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer many.Close() //nolint:errcheck // a test's files
	rows, running := []int{0, 1, 2, 4, 5, 6}, RowID{Index: 7, URL: 107}
	fill(t, many, rows)
	if err := many.writeSlot(63, spoolfile.EncodeSlot(running)); err != nil { // in the one lane that has no row
		t.Fatal(err)
	}
	paths, err := onDisk(dir)
	if err != nil || len(paths) != 4 {
		t.Fatalf("got %v, %v", paths, err)
	}
	few := opened(t, shard, paths...)
	for _, index := range rows {
		expect(t, many, index, true)
		expect(t, few, index, true)
	}
	if len(few.running) != 1 || few.running[0] != running {
		t.Errorf("the slots hold %v", few.running)
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	data, path := spoolfile.Header{Version: 3}.Encode(), filepath.Join(t.TempDir(), "new.spool")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := open(t.Context(), Identity{}, 2, path+"2", []string{path}); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("got %v", err)
	}
}
