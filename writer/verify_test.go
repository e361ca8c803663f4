package writer

import (
	"encoding/json"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

func flipMiddle(data string) string {
	bytes := []byte(data)
	bytes[len(bytes)/2] ^= 1
	return string(bytes)
}

func cutHalf(data string) string { return data[:len(data)/2] }

func replace(old, with string) func(string) string {
	return func(data string) string { return strings.Replace(data, old, with, 1) }
}

// unsealed is replace in a stats file without a checksum, as earlier releases wrote it.
func unsealed(old, with string) func(string) string {
	return func(data string) string { return replace(old, with)(withoutKeys(data, "crc32c")) }
}

// reformat sorts the keys of a stats file, and drops the spaces.
func reformat(data string) string { return withoutKeys(data) }

func withoutKeys(data string, dropped ...string) string {
	var keys map[string]any
	if err := json.Unmarshal([]byte(data), &keys); err != nil {
		panic(err)
	}
	for _, key := range dropped {
		delete(keys, key)
	}
	return string(must(json.Marshal(keys)))
}

// A harm is one thing done to one file, and what Verify should make of it.
type harm struct {
	format, file   string
	change         func(string) string // nil removes the file
	problem        string
	missing, sound bool
}

func (h harm) try(t *testing.T, d *Dataset) {
	t.Helper()
	if h.change == nil {
		check(t, d.store.Remove(t.Context(), h.file))
	} else {
		putFile(t, d, h.file, h.change(snapshot(t, d, "")[h.file]))
	}
	v := must(d.Verify(t.Context(), testName))
	problems := strings.Join(v.Problems, "\n")
	if !strings.Contains(problems, h.problem) || (h.problem == "") != (problems == "") || v.DataMissing != h.missing || v.MetadataSound != h.sound {
		t.Errorf("%+v: verdict is %+v", h, v)
	}
}

func TestVerifyFindsHarm(t *testing.T) {
	const member = "00002/000020004"
	for _, h := range []harm{
		{webdatasetFormat, "00002.tar", replace("a picture 4", "b picture 4"), "00002.tar is damaged: its checksum", false, true},
		{webdatasetFormat, "00002.tar", cutHalf, "00002.tar is damaged", false, true},
		{webdatasetFormat, "00002.tar", func(s string) string { return s + "x" }, "bytes, and its stats file says", false, true},
		{webdatasetFormat, "00002.tar", nil, "", true, true},
		{webdatasetFormat, "00002.parquet", flipMiddle, "00002.parquet is damaged", false, false},
		{webdatasetFormat, "00002.parquet", nil, "00002.parquet is missing", false, false},
		{webdatasetFormat, "00002_stats.json", cutHalf, "00002_stats.json is damaged", false, true},
		{webdatasetFormat, "00002_stats.json", unsealed(`"successes":6`, `"successes":7`), "the metadata has 10 rows with 6", false, true},
		{webdatasetFormat, "00002_stats.json", unsealed("404:", "403:"), "status_dict differs", false, true},
		{webdatasetFormat, "00002_stats.json", replace(`"pass": 1`, `"pass": 3`), "00002_stats.json is damaged: its checksum", false, true},
		{webdatasetFormat, "00002_stats.json", replace(`"format_version": 1`, `"format_version": 3`), "its checksum", false, true},
		{webdatasetFormat, "00002_stats.json", reformat, "", false, true},
		{tfrecordFormat, "00002.tfrecord", flipMiddle, "checksum is wrong", false, true},
		{tfrecordFormat, "00002.tfrecord", cutHalf, "00002.tfrecord is damaged", false, true},
		{parquetFormat, "00002.parquet", flipMiddle, "its checksum", false, false},
		{parquetFormat, "00002.parquet", nil, "", true, false},
		{filesFormat, member + ".jpg", flipMiddle, "its checksum", false, true},
		{filesFormat, member + ".jpg", nil, `lacks sample "000020004"`, false, true},
		{filesFormat, member + ".txt", nil, `lacks a part of sample "000020004"`, false, true},
		{filesFormat, "00002/000020001.jpg", strings.ToUpper, "7 samples for 6", false, true},
		{filesFormat, "00002/README.txt", strings.ToUpper, "", false, true},
		{filesFormat, "00002", nil, "", true, true},
	} {
		d := onDisk(t)
		commit(t, d, testShard(h.format, 10, "a"))
		h.try(t, d)

		// A retry never copies damaged data, and a repair can start from sound metadata.
		s, err := d.Read(t.Context(), testName, true)
		switch {
		case h.missing || h.file == "00002.parquet" && h.change == nil:
			if !errors.Is(err, ErrDataMissing) {
				t.Errorf("%+v: reading gave %v", h, err)
			}
		case h.problem != "" && !strings.HasSuffix(h.file, statsSuffix):
			if !errors.Is(err, ErrDamaged) {
				t.Errorf("%+v: reading gave %v", h, err)
			}
		default:
			check(t, err)
			check(t, s.Close())
		}
		if h.sound {
			repair := again(read(t, d, false))
			repair.Outcome = testShard(h.format, 10, "a").Outcome
			commit(t, d, repair)
			wantSound(t, d)
		}
	}
}

// Trouble with the disk must not send a sound shard to repair.
func TestReadErrorIsNoDamage(t *testing.T) {
	for _, format := range realFormats {
		d := onDisk(t)
		commit(t, d, testShard(format, 3, "a"))
		for step := 1; ; step++ {
			view, store, _ := faulty(d, storagetest.Fault{At: step, Err: syscall.EIO})
			v, err := view.Verify(t.Context(), testName)
			if !store.Struck() {
				break
			}
			if !errors.Is(err, syscall.EIO) || len(v.Problems) > 0 {
				t.Errorf("%s, step %d: got %+v, %v", format, step, v, err)
			}
		}
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add([]byte(cleanRun(f, testShard(webdatasetFormat, 1, "a"))["00002.tar"]))
	f.Add([]byte(cleanRun(f, testShard(tfrecordFormat, 1, "a"))["00002.tfrecord"]))
	f.Fuzz(func(t *testing.T, data []byte) {
		parseExample(data)
		for _, newDecoder := range []func(*countingReader) decoder{newTarDecoder, newTFRecordDecoder} {
			next := newDecoder(&countingReader{reader: strings.NewReader(string(data)), size: int64(len(data))})
			var sample storedSample
			for last := int64(-1); ; {
				offset, err := next(&sample)
				if err != nil {
					break
				}
				if offset <= last || len(sample.picture) > len(data) {
					t.Fatalf("a sample of %d bytes at %d follows one at %d", len(sample.picture), offset, last)
				}
				last = offset
			}
		}
	})
}
