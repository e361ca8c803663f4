package prepare

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func wantShardError(t *testing.T, plan *Plan, id int, want error) {
	t.Helper()
	if _, err := plan.OpenShard(t.Context(), id); !errors.Is(err, want) {
		t.Fatalf("shard %d: got %v, want %v", id, err, want)
	}
}

func TestWorkersFollowASlowPipe(t *testing.T) {
	pipe, more := piped(t, urls(0, 25), true)
	list, err := OpenList(t.Context(), configFor(t, pipe, "number_sample_per_shard=10"), OpenOptions{})
	must(t, err)
	plan, err := Create(t.Context(), t.TempDir(), list, 0)
	must(t, err)
	worker, err := Open(t.Context(), plan.Location(), "")
	must(t, err)
	wantShardError(t, worker, 0, manifest.ErrNotYet)

	written := make(chan int, 3)
	var writing errgroup.Group
	writing.Go(func() error { return plan.Write(t.Context(), list, Hooks{Written: func(id, _ int) { written <- id }}) })
	wantEqual(t, []int{<-written, <-written}, []int{0, 1})
	rows, _ := shardRows(t, worker, 1)
	wantEqual(t, rows, strings.Fields(urls(10, 20)))
	wantShardError(t, worker, 3, manifest.ErrNotYet)

	must(t, errors.Join(more.Close(), writing.Wait(), list.Close()))
	wantShardError(t, worker, 3, manifest.ErrPastEnd)
	must(t, worker.RemoveShard(t.Context(), 2))
	_, err = worker.OpenShard(t.Context(), 2)
	wantError(t, err, "00002.arrow is missing and no prepare is running")
}

func TestWorkersNoticeADeadPrepare(t *testing.T) {
	o, err := prepareWith(t, t.TempDir(), configFor(t, writeFile(t, t.TempDir()+"/a.txt", urls(0, 3))), below(0))
	must(t, err)
	plan := o.plan
	put := func(b beat) { must(t, putJSON(t.Context(), plan.store, preparingDir+"/other.json", b)) }

	// On another machine, only a beat that stands still tells.
	plan.patience = time.Nanosecond
	for count := range 3 {
		put(beat{Count: count})
		wantShardError(t, plan, 0, manifest.ErrNotYet)
	}
	time.Sleep(time.Millisecond)
	_, err = plan.OpenShard(t.Context(), 0)
	wantError(t, err, "the last one died")

	plan.patience = time.Hour
	put(beat{Process: process.Self()})
	wantShardError(t, plan, 0, manifest.ErrNotYet)
	if dead := process.Self(); dead.Space != "" {
		dead.Started = "before its id was used again"
		put(beat{Process: dead})
		_, err = plan.OpenShard(t.Context(), 0)
		wantError(t, err, "the last one died")
	}
}

func TestRangesWriteOnePlanTogether(t *testing.T) {
	c := configFor(t, writeFile(t, t.TempDir()+"/a.txt", urls(0, 100)), "number_sample_per_shard=7")
	location := t.TempDir() + "/plan"
	var ranges errgroup.Group
	for rank := range 3 {
		ranges.Go(func() error {
			_, err := prepareWith(t, location, c, func(id int) bool { return id/5 == rank })
			return err
		})
	}
	must(t, ranges.Wait())
	plan, err := Open(t.Context(), location, "")
	must(t, err)
	wantEqual(t, outcome{plan: plan}.rows(t), strings.Fields(urls(0, 100)))
}

func TestStrangersFilesAreLeftAlone(t *testing.T) {
	c := configFor(t, writeFile(t, t.TempDir()+"/a.txt", urls(0, 3)))
	for name, text := range map[string]string{"notes.txt": "mine", "config.json": `{"model":1}`, "shards/00000.arrow": "mine"} {
		dir := t.TempDir()
		writeFile(t, dir+"/"+name, text)
		_, openErr := Open(t.Context(), dir, "")
		_, createErr := prepareWith(t, dir, c, nil)
		must(t, Remove(t.Context(), dir, ""))
		if !errors.Is(openErr, manifest.ErrNotPlan) || !errors.Is(createErr, manifest.ErrNotPlan) || !maps.Equal(snapshot(t, dir), map[string]string{"/" + name: text}) {
			t.Errorf("%s: %v; %v; %v", name, openErr, createErr, snapshot(t, dir))
		}
	}
	location := prepared(t, c).plan.Location()
	writeFile(t, location+"/notes.txt", "mine")
	must(t, Remove(t.Context(), location, ""))
	if left := snapshot(t, location); !maps.Equal(left, map[string]string{"/notes.txt": "mine"}) {
		t.Errorf("Remove left %v", left)
	}
}

func TestNewerAndDamagedPlansAreRefused(t *testing.T) {
	plan := prepared(t, configFor(t, writeFile(t, t.TempDir()+"/a.txt", urls(0, 3000)))).plan
	name := plan.store.Location(plan.shardName(0))
	data, err := os.ReadFile(name)
	must(t, err)
	writeFile(t, name, string(data[:len(data)/2]))
	_, err = plan.OpenShard(t.Context(), 0)
	wantError(t, err, name, "delete it")

	for i := len(data) / 2; i < len(data)/2+400; i++ {
		data[i] ^= 1
	}
	writeFile(t, name, string(data))
	shard, err := plan.OpenShard(t.Context(), 0)
	must(t, err)
	for _, err = range shard.Records() {
		t.Log(err)
	}
	wantError(t, err, name, "delete it")
	must(t, shard.Close())

	writeFile(t, plan.store.Location(manifestName), `{"format_version": 3, "options": 7}`)
	_, err = Open(t.Context(), plan.Location(), "")
	wantError(t, err, "format version 3", "use a newer img2dataset-go")
}

// The plan in testdata was written by the first release, and must stay as it is.
func TestVersion1PlanOpensAndResumes(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	want := strings.Split(links("1|a cat|@1;2|café|@2;3||@3"), ";")
	plan, err := Open(t.Context(), dir+"/plan-v1", "")
	must(t, err)
	wantEqual(t, outcome{plan: plan}.rows(t), want)

	must(t, plan.RemoveShard(t.Context(), 1))
	c := plan.Manifest().Options
	c.URLList = []string{dir + "/plan-v1.csv"}
	o, err := prepareWith(t, plan.Location(), c, nil)
	must(t, err)
	wantEqual(t, o.rows(t), want)
}

func TestListsOnTheWebAndPlansInS3(t *testing.T) {
	s3, dir := testenv.MinIO(t), t.TempDir()
	testenv.Python(t, `
import sys, pyarrow as pa, pyarrow.parquet as pq
pq.write_table(pa.table({"url": sys.argv[2].split()}), sys.argv[1] + "/a.parquet")`, dir, urls(0, 25))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	bucket := "s3://" + s3.Bucket
	store, err := storage.Open(t.Context(), bucket, storage.Options{S3Endpoint: s3.Endpoint})
	must(t, err)
	must(t, store.Put(t.Context(), "lists/1.txt.gz", []byte(gzipped(urls(0, 20))), 0))
	must(t, store.Put(t.Context(), "lists/2.txt.gz", []byte(gzipped(urls(20, 25))), 0))

	for i, list := range []string{server.URL + "/a.parquet?download=true", bucket + "/lists", bucket + "/lists/*.gz"} {
		c, location := configFor(t, list, "number_sample_per_shard=10", "s3_endpoint="+s3.Endpoint), fmt.Sprint(bucket, "/plan", i)
		_, err := prepareWith(t, location, c, below(1))
		must(t, err)
		o, err := prepareWith(t, location, c, nil)
		must(t, err)
		wantEqual(t, o.rows(t), strings.Fields(urls(0, 25)))
		must(t, Remove(t.Context(), location, s3.Endpoint))
		if _, err := Open(t.Context(), location, s3.Endpoint); !errors.Is(err, manifest.ErrNotPlan) {
			t.Errorf("after Remove: %v", err)
		}
	}
}
