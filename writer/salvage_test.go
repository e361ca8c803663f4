package writer

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

const (
	victimMetadata = "00002.parquet"
	victimStats    = "00002_stats.json"
)

// holder names the file that has a row's picture, and the bit at which that starts.
func (v *victim) holder(index int) (string, int) {
	for name, data := range v.files {
		if at := strings.Index(data, string(v.pictures[index])); at >= 0 {
			return name, 8 * at
		}
	}
	panic("no file has the picture")
}

func TestARepairWithLiveLinksGivesTheSameBytes(t *testing.T) {
	for _, format := range realFormats {
		v := newVictim(t, onDisk(t), format, current, 8, 3000)
		want := content(t, v.Dataset)
		name, bit := v.holder(2)
		for _, b := range []blow{
			{name: flipped(v.files[name], bit+100), victimStats: flipped(v.files[victimStats], 1000)},
			{name: zeroed(v.files[name], bit/8/4096)},
			{name: v.files[name][:bit/8+100]},
			{victimStats: ""},
			{victimMetadata: gone},
		} {
			v.strike(t, b)
			if verdict := must(v.Verify(t.Context(), testName)); len(verdict.Problems) == 0 && !verdict.DataMissing {
				t.Errorf("%s: Verify missed the damage to %q", format, names(b))
			}
			s := v.salvage(t, true)
			if len(s.Notes) == 0 {
				t.Errorf("%s: the damage to %q has no note", format, names(b))
			}
			if o, _, _ := s.Outcome(removedRow); o.Error != row.CauseRemovedKey {
				t.Errorf("%s: the removed row is %+v", format, o)
			}
			v.repair(t, s, true)
			got := content(t, v.Dataset)
			if slices.ContainsFunc(s.Notes, func(note string) bool { return strings.Contains(note, "sizes and hash are lost") }) {
				if format != imageFolderFormat && format != parquetFormat { // which have them nowhere else
					t.Errorf("%s: %q", format, s.Notes)
				}
				got[victimMetadata] = want[victimMetadata]
			}
			wantSame(t, got, want)
			v.strike(t, v.files)
		}
	}
}

func TestOneFlippedBitCostsAtMostOnePictureWithDeadLinks(t *testing.T) {
	eachFormatAndAge(t, func(t *testing.T, format, age string) {
		v := newVictim(t, onDisk(t), format, age, 10, 500)
		random := rand.New(rand.NewPCG(3, 4))
		holder, _ := v.holder(2)
		for _, name := range []string{holder, victimMetadata, victimStats} {
			b := blow{name: flipped(v.files[name], random.IntN(8*len(v.files[name])))}
			v.strike(t, b)
			s := v.salvage(t, age == noChecksums)
			got := v.assess(t, s, b)
			if harmed := got.lost + got.spoilt; harmed > 1 || harmed > 0 && age != noChecksums {
				t.Errorf("after a flip in %s: %+v", name, got)
			}
			v.repair(t, s, false)
			if left := must(v.Stats(t.Context(), testName.ID, testName.Digits)).Successes; left != len(v.pictures)-got.lost {
				t.Errorf("after a flip in %s, %d pictures are left", name, left)
			}
			v.strike(t, v.files)
		}
	})
}

func TestRowsAreRebuiltWithoutTheList(t *testing.T) {
	for _, format := range []string{webdatasetFormat, filesFormat, tfrecordFormat} {
		for _, withSibling := range []bool{false, true} {
			v := newVictim(t, onDisk(t), format, current, 10, 100)
			if withSibling {
				sibling := v.shard
				sibling.ID++
				commit(t, v.Dataset, sibling)
			}
			for _, b := range []blow{{victimMetadata: gone}, {victimMetadata: "", victimStats: "{"}} {
				v.strike(t, b)
				s := v.salvage(t, false)
				if got := v.assess(t, s, b); got.lost+got.spoilt > 0 {
					t.Errorf("%s: %+v", format, got)
				}
				o, _, _ := s.Outcome(5)
				got := fmt.Sprint(columnOf(s, "id")[5], columnOf(s, "similarity")[5], columnOf(s, "url")[5], o.OriginalWidth, o.Hash)
				if want := fmt.Sprint("4611686018427387909", "1.25", "http://host2.test/5.jpg", 505, testOutcome(5, "a").Hash); got != want {
					t.Errorf("%s: row 5 has %s", format, got)
				}
				if o, condition, _ := s.Outcome(1); o.Error != row.CauseForgotten || condition != Sound {
					t.Errorf("%s: row 1 is %+v in condition %d", format, o, condition)
				}
				v.repair(t, s, false)
				v.strike(t, v.files)
			}
		}
	}
}

func TestGivenKeysAreFoundAgain(t *testing.T) {
	long := strings.Repeat("é", 70)
	record := texts([]string{"url", "key"}, []string{"u0", "tom"}, []string{"u1", "ann"}, []string{"u2", long})
	d := onDisk(t)
	commit(t, d, shardOf(webdatasetFormat, record, "a"))
	check(t, d.store.Remove(t.Context(), victimMetadata))
	s := must(d.Salvage(t.Context(), testName, SalvageOptions{}))
	defer s.Close() //nolint:errcheck // only read
	if keys := columnOf(s, "key"); !slices.Equal(keys, []string{"tom", long, "000020002"}) || columnOf(s, "url")[1] != "u2" {
		t.Errorf("the keys are %q", keys)
	}
}

func TestSamplesFromABackup(t *testing.T) {
	for _, format := range []string{webdatasetFormat, filesFormat, tfrecordFormat, imageFolderFormat} {
		v := newVictim(t, onDisk(t), format, current, 6, 100)
		later := v.shard
		later.Pass++
		later.Outcome = func(index int) (Outcome, error) {
			o, err := v.shard.Outcome(index)
			switch index {
			case 0:
				o = row.Removed(o, row.CauseRemovedURL)
			case 1:
				o = testOutcome(0, "new")
			case 2:
				o = testOutcome(1, "a")
			}
			return o, err
		}
		commit(t, v.Dataset, later)
		backup := maps.Clone(v.files)
		delete(backup, victimMetadata)
		delete(backup, victimStats)
		for name, data := range snapshot(t, v.Dataset, "") {
			if _, inBackup := v.files[name]; !inBackup && data != "" {
				backup[name] = gone
			}
		}
		for _, b := range []blow{backup, {victimMetadata: gone}} {
			v.strike(t, b)
			s := v.salvage(t, true)
			removed, _, _ := s.Outcome(0)
			_, lacking, _ := s.Outcome(1)
			back, _, _ := s.Outcome(2)
			if removed.Image != nil || removed.Error != row.CauseRemovedURL || lacking != Lost || back.Status != Success || !slices.Equal(back.Image, v.pictures[2]) {
				t.Errorf("%s: got %+v, condition %d and %+v", format, removed, lacking, back)
			}
		}
	}
}

func TestRemovedRowsOfAnEarlierReleaseStayOut(t *testing.T) {
	v := newVictim(t, onDisk(t), webdatasetFormat, wholeSums, 6, 100)
	v.strike(t, blow{victimMetadata: gone, "00002.tar": v.files["00002.tar"] + "x"})
	if o, condition, _ := v.salvage(t, true).Outcome(removedRow); !row.IsRemoved(o.Error) || condition != Sound {
		t.Errorf("got %+v in condition %d", o, condition)
	}
}

func TestADummyShardIsRebuiltFromTheList(t *testing.T) {
	v := newVictim(t, onDisk(t), dummyFormat, current, 5, 100)
	v.strike(t, blow{victimStats: ""})
	v.repair(t, v.salvage(t, true), true)
	if stats := must(v.Stats(t.Context(), testName.ID, testName.Digits)); stats.Count != 5 || stats.Successes != 2 {
		t.Errorf("got %+v", stats)
	}
}

func TestAnotherShardsSamplesAreNotOverwritten(t *testing.T) {
	v := newVictim(t, onDisk(t), webdatasetFormat, current, 3, 100)
	other := v.shard
	other.ID++
	v.strike(t, blow{"00002.tar": cleanRun(t, other)["00003.tar"]})
	if _, err := v.Salvage(t.Context(), testName, v.options(true)); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestChecksumsOutliveAPassThatKeepsTheSamples(t *testing.T) {
	d := onDisk(t)
	first := commit(t, d, passOf(webdatasetFormat, 1, "old"))
	commit(t, d, withNewCause(webdatasetFormat, 2, &first))
	if got := read(t, d, false).file.footer.pictureSum(0); got != sumOf(must(read(t, d, true).Outcome(0)).Image) {
		t.Errorf("row 0 has the checksum %08x", got)
	}
}

func TestPicturesInSeveralPagesAndRowGroups(t *testing.T) {
	for _, age := range []string{current, wholeSums} {
		v := newVictim(t, onDisk(t), parquetFormat, age, 200, 60_000)
		data := v.files[victimMetadata]
		_, early := v.holder(50)
		_, late := v.holder(190)
		for _, c := range []struct {
			data     string
			mostLost int
		}{{zeroed(data, early/8/4096), 2}, {data[:late/8], 6}, {data[:len(data)-10], 0}} {
			if got, done := v.try(t, blow{victimMetadata: c.data}, true); !done || got.missed > 0 || got.lost+got.spoilt > c.mostLost {
				t.Errorf("%s, %d bytes: %+v, %v", age, len(c.data), got, done)
			}
		}
	}
}

func TestSalvageOfImg2datasetsFiles(t *testing.T) {
	root := t.TempDir()
	testenv.Python(t, theirFolders, root)
	d := copyOf(t, filepath.Join(root, webdatasetFormat))
	files := snapshot(t, d, "")
	header := strings.LastIndex(files["00002.tar"], "0000207.png") / tarBlock * tarBlock
	for name, data := range map[string]string{
		"00002.tar":    flipped(files["00002.tar"], 8*(header+2)),
		victimMetadata: replace("0000207", "0000247")(files[victimMetadata]),
	} {
		putFile(t, d, name, data)
		s := must(d.Salvage(t.Context(), testName, SalvageOptions{}))
		for index, url := range columnOf(s, "url") {
			o, condition, err := s.Outcome(index)
			check(t, err)
			if url != fmt.Sprint("u", index) || index%3 != 0 && (string(o.Image) != fmt.Sprint("p", index) || condition != Unchecked) {
				t.Errorf("%s: row %d has %s and %q in condition %d", name, index, url, o.Image, condition)
			}
		}
		check(t, s.Close())
		putFile(t, d, name, files[name])
	}
}

func TestAReadErrorIsNoLostPicture(t *testing.T) {
	for _, format := range realFormats {
		v := newVictim(t, onDisk(t), format, wholeSums, 3, 100)
		name, bit := v.holder(2)
		for _, b := range []blow{{name: flipped(v.files[name], bit)}, {victimMetadata: cutHalf(v.files[victimMetadata])}} {
			v.strike(t, b)
			for step := 1; ; step++ {
				view, store, _ := faulty(v.Dataset, storagetest.Fault{At: step, Err: syscall.EIO})
				s, err := view.Salvage(t.Context(), testName, v.options(true))
				if !store.Struck() {
					check(t, errors.Join(err, s.Close()))
					break
				}
				if !errors.Is(err, syscall.EIO) {
					t.Errorf("%s, step %d: got %v", format, step, err)
				}
			}
		}
	}
}

func TestVerifyNoticesEachFlipInTheStats(t *testing.T) {
	v := newVictim(t, onDisk(t), webdatasetFormat, current, 5, 100)
	want := must(v.readStats(t.Context(), testName))
	for bit := range 8 * len(want.text) {
		if bit%7 != 0 {
			continue
		}
		v.strike(t, blow{victimStats: flipped(v.files[victimStats], bit)})
		got, err := v.readStats(t.Context(), testName)
		if !errors.Is(err, ErrDamaged) && fmt.Sprint(got.Stats, got.Removed) != fmt.Sprint(want.Stats, want.Removed) {
			t.Errorf("bit %d gives %+v, %v", bit, got.Stats, err)
		}
	}
}
