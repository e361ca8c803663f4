package worker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// planned starts a web and cuts a plan of rows on it, each with a query.
func planned(tb testing.TB, web standin.Options, rows, shardSize int, query func(row int) string, changes ...func(*prepare.Config)) Options {
	tb.Helper()
	testenv.Isolated(tb)
	w, err := standin.Start(web)
	must(tb, err)
	tb.Cleanup(w.Close)
	var text strings.Builder
	for row := range rows {
		fmt.Fprintln(&text, w.URL("http", fmt.Sprint("h", row%50, ".test"), fmt.Sprintf("/pic/a?row=%d&%s", row, query(row))))
	}
	dir, config := tb.TempDir(), prepare.DefaultConfig()
	config.URLList, config.NumberSamplePerShard = []string{filepath.Join(dir, "list.txt")}, shardSize
	config.DNSServers, config.AllowAddresses, config.Timeout = []string{w.DNSAddr()}, []string{"127.0.0.0/8"}, 100*config.Timeout
	for _, change := range changes {
		change(&config)
	}
	must(tb, os.WriteFile(config.URLList[0], []byte(text.String()), 0o666))
	list, err := prepare.OpenList(tb.Context(), config, prepare.OpenOptions{})
	must(tb, err)
	opts := Options{Plan: filepath.Join(dir, "plan"), Dataset: filepath.Join(dir, "images")}
	plan, err := prepare.Create(tb.Context(), opts.Plan, list, 0)
	must(tb, err)
	must(tb, errors.Join(plan.Write(tb.Context(), list, prepare.Hooks{}), list.Close()))
	return opts
}

func TestASlowRowHoldsUpNoLaterShard(t *testing.T) {
	var slow atomic.Bool
	slow.Store(true)
	opts := planned(t, standin.Options{OnRequest: func(r *http.Request) {
		if slow.Load() && r.URL.Query().Get("row") == "3" {
			<-r.Context().Done()
		}
	}}, 200, 10, func(int) string { return "" })

	enough := errors.New("seen enough")
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	opts.Progress = func(p Progress) {
		if p.Shards == 19 && p.Rows == 199 {
			stop(enough)
		}
	}
	if _, err := Run(ctx, opts); !errors.Is(err, enough) {
		t.Fatalf("got %v", err)
	}
	slow.Store(false)
	if p, err := Run(t.Context(), opts); err != nil || p.NewRows != 1 || p.Shards != 1 || p.Successes != 10 {
		t.Errorf("the second run did %+v, %v", p, err)
	}
}

func TestLimits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for _, tc := range []struct {
		processes, threads int
		Assignment
		wantThreads, wantInFlight int
	}{
		{0, 0, Assignment{}, 16, 0},
		{4, 64, Assignment{}, 4, 256},
		{0, 64, Assignment{}, 16, 64},
		{32, 2, Assignment{Workers: 4}, 4, 16},
		{1, 1, Assignment{Workers: 4}, 1, 1},
		{4, 64, Assignment{Workers: 10, Cluster: true}, 16, 1024},
	} {
		c := prepare.DefaultConfig()
		c.ProcessesCount, c.ThreadCount = tc.processes, tc.threads
		c.MaxMemory = 16 << 30
		l := limitsFor(c, tc.Assignment)
		if l.threads != tc.wantThreads || l.inFlight != tc.wantInFlight {
			t.Errorf("%+v gives %+v", tc, l)
		}
	}
}

// BenchmarkPipeline is for CPU, mutex and block profiles of a whole worker.
// They include the stand-in web; scripts/bench has the figures without it.
func BenchmarkPipeline(b *testing.B) {
	picture := testpic.JPEG(1, 500, 375)
	opts := planned(b, standin.Options{Picture: func(string) []byte { return picture }}, b.N, 10_000, func(int) string { return "" })
	b.ReportAllocs()
	b.ResetTimer()
	if p, err := Run(b.Context(), opts); err != nil || p.Successes != int64(b.N) {
		b.Fatalf("%+v, %v", p, err)
	}
}
