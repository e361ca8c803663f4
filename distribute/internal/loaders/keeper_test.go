package loaders

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func (f *fixture) wantSizes(want sizes) {
	f.Helper()
	if got := f.read(SizesName); !want.sameAs([]byte(got)) {
		f.Fatalf("sizes.json is %q, want %v", got, want)
	}
}

func TestBothFilesOnEveryStore(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *fixture{
		"disk": func(t *testing.T) *fixture { return onDisk(t, "webdataset") },
		"s3": func(t *testing.T) *fixture {
			server := testenv.MinIO(t)
			return newFixture(t, "s3://"+server.Bucket+"/"+rand.Text(), server.Endpoint, "webdataset")
		},
		"gs": func(t *testing.T) *fixture {
			return newFixture(t, "gs://"+testenv.FakeGCS(t).Bucket+"/"+rand.Text(), "", "webdataset")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			f.plain(0, 1, 2)
			f.plain(1, 1, 0)
			if found := f.update(false); found.Indexed || f.read(SizesName) != "" || !strings.Contains(f.read(CardName), "| webdataset | 2 | 2 | 4 |") {
				t.Fatalf("found %+v, and the card is\n%s", found, f.read(CardName))
			}
			if found := f.update(true); found.Empty.String() != "1" {
				t.Errorf("found %+v", found)
			}
			f.wantSizes(sizes{"00000.tar": 2, "00001.tar": 0})
			f.plain(1, 2, 3)
			f.update(false)
			f.wantSizes(sizes{"00000.tar": 2, "00001.tar": 3})
			f.check(Remove(t.Context(), f.store))
			if left := f.read(SizesName) + f.read(CardName); left != "" {
				t.Errorf("there remains %s", left)
			}
		})
	}
}

func TestStrangersFilesStay(t *testing.T) {
	f := onDisk(t, "webdataset")
	f.plain(0, 1, 2)
	f.update(false)
	card := f.read(CardName)
	for _, theirs := range [][2]string{
		{"# Mine\n", `{"00000.tar": 7}`},
		{"", ""},
		{strings.Replace(card, "Image dataset", "Birds", 1), "{\n\t\"small\": 64\n}\n"},
		{card + "Licence: mine\n", "null\n"},
	} {
		f.put(CardName, theirs[0])
		f.put(SizesName, theirs[1])
		found := f.update(true)
		f.check(Remove(t.Context(), f.store))
		if now := [2]string{f.read(CardName), f.read(SizesName)}; now != theirs || !slices.Equal(found.Strangers, []string{SizesName, CardName}) {
			t.Errorf("%q became %q; found %+v", theirs, now, found)
		}
	}
	f.remove(CardName)
	f.check(os.Symlink("elsewhere.md", f.store.Location(CardName)))
	if found := f.update(false); !slices.Contains(found.Strangers, CardName) {
		t.Error("a link that leads nowhere was replaced")
	}
	f.put(SizesName, `{"00000.tar": 2}`)
	if f.update(false).Indexed || !f.update(true).Indexed {
		t.Error("index, and only index, must take over a file with the same numbers")
	}
}

func TestDamagedAndMovedShardsAreCounted(t *testing.T) {
	f := onDisk(t, "webdataset")
	for id := range 4 {
		f.plain(id, 1, 2)
	}
	f.remove("00000.tar")
	f.remove("00000.parquet")
	f.put("00001_stats.json", "{")
	f.put("00002_stats.json", "{")
	f.remove("00002.parquet")
	if found := f.update(true); found.Unreadable.String() != "2" {
		t.Errorf("found %+v", found)
	}
	f.wantSizes(sizes{"00000.tar": 2, "00001.tar": 2, "00003.tar": 2})
}

func TestTheFormatOfImg2datasetsFoldersIsInferred(t *testing.T) {
	for format, suffix := range map[string]string{"webdataset": ".tar", "files": "", "tfrecord": ".tfrecord", "parquet": ".parquet"} {
		f := onDisk(t, format)
		f.layout.EncodeFormat = "png"
		for id := range 2 {
			f.plain(id, 1, 2*id)
			f.put(fmt.Sprintf("%05d_stats.json", id), fmt.Sprintf(`{"count": 3, "successes": %d, "status_dict": {}}`, 2*id))
		}
		f.update(true)
		f.wantSizes(sizes{"00000" + suffix: 0, "00001" + suffix: 2})
		if card := f.read(CardName); format != "tfrecord" && !strings.Contains(card, `png"`) {
			t.Errorf("the card is\n%s", card)
		}
	}
}

func TestStatsAreReadAgainOnlyIfTheyMayHaveChanged(t *testing.T) {
	for want, after := range map[int]func(*fixture, *Keeper){
		1: func(*fixture, *Keeper) {},
		2: func(_ *fixture, k *Keeper) { k.Outdate(shardset.Of(0)) },
		3: func(f *fixture, _ *Keeper) { f.update(false) }, // another run ends
	} {
		f := onDisk(t, "parquet")
		f.plain(0, 1, 1)
		k := f.keeper()
		f.check(k.AllStats(t.Context(), func(writer.ShardName, writer.Stats, error) {}))
		f.plain(0, 2, max(want, 2))
		after(f, k)
		_, err := k.Update(t.Context(), true)
		f.check(err)
		f.wantSizes(sizes{"00000.parquet": want})
	}
}
