package writer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// The ages of a shard: what its files record.
const (
	current     = "current"
	wholeSums   = "earlier release"
	noChecksums = "no checksums"
)

// removedRow has a picture in testOutcome, and none in a victim.
const removedRow = 4

// A victim is a committed shard that is damaged over and over.
type victim struct {
	*Dataset
	shard    Shard
	pictures map[int][]byte
	files    map[string]string
}

// noise is a picture that passesForNoise knows by its ends, as a decoder misses most damage.
func noise(seed, size int) []byte {
	picture := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(picture)
	return fmt.Appendf(nil, "<picture>%s</picture>", picture)
}

func passesForNoise(picture []byte) bool {
	return bytes.HasPrefix(picture, []byte("<picture>")) && bytes.HasSuffix(picture, []byte("</picture>"))
}

func newVictim(t testing.TB, d *Dataset, format, age string, rows, size int) *victim {
	v := &victim{Dataset: d, shard: testShard(format, rows, "a"), pictures: map[int][]byte{}}
	for index := range rows {
		if testOutcome(index, "a").Status == Success && index != removedRow {
			v.pictures[index] = noise(index, size+index*37%size)
		}
	}
	v.shard.Outcome = func(index int) (Outcome, error) {
		o := testOutcome(index, "a")
		o.Image = v.pictures[index]
		if index == removedRow {
			o = row.Removed(Outcome{}, row.CauseRemovedKey)
		}
		return o, nil
	}
	commit(t, d, v.shard)
	v.files = snapshot(t, d, "")
	if age != current {
		v.age(t, age)
	}
	return v
}

// age hides the footer's keys, and drops those of the stats file that were not yet written.
func (v *victim) age(t testing.TB, age string) {
	for _, key := range []string{layoutKey, picturesKey, startKey, sealKey} {
		if key != layoutKey || v.shard.Layout.Format != imageFolderFormat {
			v.files[victimMetadata] = replace(key, strings.ToUpper(key))(v.files[victimMetadata])
		}
	}
	old := must(v.Stats(t.Context(), testName.ID, testName.Digits))
	old.Files[victimMetadata] = shardfile.Digest{Size: int64(len(v.files[victimMetadata])), CRC32C: hexSum([]byte(v.files[victimMetadata]))}
	v.files[victimStats] = string(must(json.MarshalIndent(old, "", "    ")))
	if age == noChecksums {
		v.files[victimStats] = withoutKeys(v.files[victimStats], "format_version", "pass", "worker", "bytes", "layout", "files")
	}
	putFile(t, v.Dataset, victimMetadata, v.files[victimMetadata])
	putFile(t, v.Dataset, victimStats, v.files[victimStats])
}

// A blow gives some files another content, or with gone none.
type blow map[string]string

const gone = "(gone)"

func (v *victim) strike(t testing.TB, b blow) {
	for name, data := range b {
		switch {
		case data == gone:
			check(t, v.store.Remove(t.Context(), name))
		case strings.Contains(v.Location(), "://") || strings.Contains(name, "/"):
			putFile(t, v.Dataset, name, data)
		default:
			check(t, os.WriteFile(v.store.Location(name), []byte(data), 0o666))
		}
	}
}

func (v *victim) options(withList bool) SalvageOptions {
	return SalvageOptions{Decodes: passesForNoise, Listed: func() (*Listed, error) {
		if !withList {
			return nil, nil
		}
		rows := 0
		for record := range v.shard.Records {
			rows += int(record.NumRows())
		}
		return &Listed{Layout: v.shard.Layout, Rows: rows, Schema: v.shard.Schema, Records: v.shard.Records}, nil
	}}
}

// A toll counts what became of a victim's pictures.
type toll struct {
	sound, unchecked, lost int
	// spoilt are Unchecked and wrong. missed are Lost though their bytes are there.
	spoilt, missed int
}

// assess fails the test if a picture is wrongly called Sound, or a row gains one.
func (v *victim) assess(t testing.TB, s *Salvaged, b blow) (got toll) {
	t.Helper()
	left := maps.Clone(v.files)
	maps.Copy(left, b)
	for index := range max(s.Rows, must(v.options(true).Listed()).Rows) {
		o, condition := Outcome{}, Lost
		if index < s.Rows {
			var err error
			o, condition, err = s.Outcome(index)
			check(t, err)
		}
		want := v.pictures[index]
		switch right := bytes.Equal(o.Image, want); {
		case want == nil && right:
		case want == nil || o.Image != nil && condition == Sound && !right:
			t.Errorf("row %d has a wrong picture in condition %d; notes: %q", index, condition, s.Notes)
		case o.Image == nil:
			got.lost++
			for _, data := range left {
				got.missed += strings.Count(data, string(want))
			}
		case condition == Sound:
			got.sound++
		case right:
			got.unchecked++
		default:
			got.spoilt++
		}
	}
	return got
}

// repair commits what was salvaged, with every link alive or every link dead.
func (v *victim) repair(t testing.TB, s *Salvaged, alive bool) {
	t.Helper()
	commit(t, v.Dataset, Shard{
		ID: testName.ID, Pass: s.Pass + 1, Layout: s.Layout, Schema: s.Schema, Records: s.Records,
		Outcome: func(index int) (Outcome, error) {
			o, condition, err := s.Outcome(index)
			switch {
			case alive && (condition != Sound || o.Error == row.CauseForgotten):
				return v.shard.Outcome(index)
			case condition == Lost:
				return Outcome{Status: FailedToDownload, Error: row.CauseNoHost}, err
			}
			return o, err
		},
	})
	wantSound(t, v.Dataset)
}

func (v *victim) salvage(t testing.TB, withList bool) *Salvaged {
	t.Helper()
	s, err := v.Salvage(t.Context(), testName, v.options(withList))
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func flipped(data string, bit int) string {
	changed := []byte(data)
	changed[bit/8] ^= 1 << (bit % 8)
	return string(changed)
}

func zeroed(data string, block int) string {
	changed := []byte(data)
	clear(changed[block*4096 : min(len(data), (block+1)*4096)])
	return string(changed)
}

func columnOf(s *Salvaged, name string) (values []string) {
	for record := range s.Records {
		column := record.Column(record.Schema().FieldIndices(name)[0])
		for i := range column.Len() {
			values = append(values, strings.Clone(valueAt(column, i).text()))
		}
	}
	return values
}
