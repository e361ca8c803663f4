package writer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

// labelled returns a shard of successes from pairs of a label and a key.
func labelled(id, pass int, pairs ...string) Shard {
	var rows [][]string
	for pair := range slices.Chunk(pairs, 2) {
		rows = append(rows, []string{pair[0], "u", pair[1]})
	}
	shard := shardOf(imageFolderFormat, texts([]string{"label", "url", "key"}, rows...), "a")
	shard.ID, shard.Pass, shard.Layout.LabelColumn = id, pass, "label"
	shard.Outcome = func(int) (Outcome, error) { return testOutcome(0, fmt.Sprint(id)), nil }
	return shard
}

func failing(shard Shard, rows ...int) Shard {
	outcome := shard.Outcome
	shard.Outcome = func(row int) (Outcome, error) {
		if slices.Contains(rows, row) {
			return testOutcome(1, ""), nil
		}
		return outcome(row)
	}
	return shard
}

// wantPictures also refuses an empty class folder, as torchvision does.
func wantPictures(t *testing.T, d *Dataset, want ...string) {
	t.Helper()
	got := names(snapshot(t, d, imagesFolder))
	for i := range got {
		got[i] = strings.TrimPrefix(got[i], imagesFolder+"/")
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the pictures are %q, want %q", got, want)
	}
	for class, err := range d.store.List(t.Context(), imagesFolder) {
		check(t, err)
		if len(snapshot(t, d, imagesFolder+"/"+class.Name)) == 0 {
			t.Fatalf("the class %q is empty", class.Name)
		}
	}
}

func TestImageFolderPasses(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		d := fresh()
		commit(t, d, labelled(1, 1, "cat", "tom"))
		commit(t, d, labelled(2, 1, "cat", "tom", "Café & c++", "", "../x", "k"))
		const odd = "x@d6b96a97d147daaae49eb87a5ca7bfbc/k.00002-2.jpg"
		wantPictures(t, d, "Café & c++@1/000020001.jpg", "cat/tom.00001-0.jpg", "cat/tom.00002-0.jpg", odd)
		wantSound(t, d)

		// Two rows lose their labels with their pictures.
		commit(t, d, failing(labelled(2, 2, "", "tom", "", "", "../x", "k"), 0, 1))
		wantPictures(t, d, "cat/tom.00001-0.jpg", odd)
		wantSound(t, d)

		// The shard is made again from the list, with nothing left to tell what it held.
		check(t, d.store.Remove(t.Context(), "00002.parquet"))
		check(t, d.store.Remove(t.Context(), "00002_stats.json"))
		commit(t, d, failing(labelled(2, 1, "cat", "tom", "dog", "", "../x", "k"), 2))
		wantPictures(t, d, "cat/tom.00001-0.jpg", "cat/tom.00002-0.jpg", "dog/000020001.jpg")
	})
}

func TestImageFolderDropsAnOutdatedExtension(t *testing.T) {
	d := onDisk(t)
	for pass, extension := range []string{"gif", "png", "jpg", "webp"} {
		shard := labelled(2, pass+1, "cat", "")
		shard.Layout.KeepExtension = true
		shard.Outcome = func(int) (Outcome, error) {
			return Outcome{Status: Success, Image: []byte("x"), Extension: extension}, nil
		}
		commit(t, d, shard)
		wantPictures(t, d, "cat/000020000."+extension)
		wantSound(t, d)
	}
}

// One shard empties a class again and again while another fills it.
func TestShardsShareAClassFolder(t *testing.T) {
	d := onDisk(t)
	var workers sync.WaitGroup
	for id := range 3 {
		workers.Go(func() {
			for pass := 1; pass <= 9; pass++ {
				shard := labelled(id, pass, "cat", "", "dog", "")
				if _, err := d.Commit(t.Context(), failing(shard, pass%2)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	wantPictures(t, d, "cat/000000000.jpg", "cat/000010000.jpg", "cat/000020000.jpg")
}

func TestVerifyImageFolder(t *testing.T) {
	for damage, do := range map[string]func(d *Dataset){
		"lacks sample":    func(d *Dataset) { check(t, os.Remove(d.store.Location("images/cat/000020000.jpg"))) },
		"its stats file":  func(d *Dataset) { putFile(t, d, "images/cat/000020000.jpg", "other") },
		"2 samples for 1": func(d *Dataset) { putFile(t, d, "images/dog/000020001.jpg", "stray") },
		"00002_stats":     func(d *Dataset) { putFile(t, d, "00002_stats.json", "{") },
	} {
		d, shard := onDisk(t), failing(labelled(2, 1, "cat", "", "dog", ""), 1)
		commit(t, d, shard)
		whole := content(t, d)
		do(d)
		verdict := must(d.Verify(t.Context(), testName))
		if !verdict.MetadataSound || len(verdict.Problems) != 1 || !strings.Contains(verdict.Problems[0], damage) {
			t.Fatalf("%s: the verdict is %+v", damage, verdict)
		}
		repair := again(read(t, d, false))
		repair.Outcome = shard.Outcome
		commit(t, d, repair)
		wantSame(t, content(t, d), whole)
	}
	d := onDisk(t)
	commit(t, d, labelled(2, 1, "cat", ""))
	check(t, d.store.Remove(t.Context(), imagesFolder))
	if _, err := d.Read(t.Context(), testName, true); !errors.Is(err, ErrDataMissing) {
		t.Errorf("with the pictures moved away, Read gave %v", err)
	}
}

func TestClearImageFolder(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		d := fresh()
		want := map[string]string{"images/cat/mine.jpg": "a", "images/coco/000020000009.jpg": "b", "images/dog/000070000.jpg": "c"}
		for name, data := range want {
			putFile(t, d, name, data)
		}
		for id := range 3 {
			commit(t, d, labelled(id, 1, "cat", "", "bird", "given"))
		}
		check(t, d.store.Remove(t.Context(), "00000.parquet"))
		check(t, d.store.Remove(t.Context(), "00001_stats.json"))
		// Its pictures have arrived, and nothing else.
		view, _, _ := faulty(d, storagetest.Fault{Crash: true, Match: func(s storagetest.Step) bool { return s.Op == "Publish" }})
		if _, err := view.Commit(t.Context(), labelled(3, 1, "fish", "")); err == nil {
			t.Fatal("the commit went through")
		}
		check(t, d.Clear(t.Context()))
		wantSame(t, snapshot(t, d, ""), want)
		if storage.IsLocal(d.Location()) {
			wantPictures(t, d, "cat/mine.jpg", "coco/000020000009.jpg", "dog/000070000.jpg")
		}
	})
}
