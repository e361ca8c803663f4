//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// claims runs the supervisor's simulation of a bucket at full size.
func (b *bench) claims() error {
	output, err := exec.Command("go", "test", "./distribute/internal/supervisor", "-v", "-run", "^TestWorkersDoNotQueue$", "-crowd", "1000").CombinedOutput()
	figures := regexp.MustCompile(`RUN +\w+/(\w+)\n.*: (\d+) claims/s, ([\d.]+) median-s, ([\d.]+) p99-s`).FindAllStringSubmatch(string(output), -1)
	if err != nil || len(figures) == 0 {
		return fmt.Errorf("the simulation gave no figures:\n%s", output)
	}
	for _, f := range figures {
		b.row("1,000 workers on a bucket, "+f[1]+" shards", fmt.Sprintf("%s claims/s; a claim takes %s s, and one in 100 over %s s", f[2], f[3], f[4]), "-", "no queue")
	}
	return nil
}

// A bill counts requests as stores price them. Deletions are free.
type bill struct{ writes, reads int }

// meter is a proxy that keeps a bill for each bucket.
type meter struct {
	store http.Handler
	mu    sync.Mutex
	bills map[string]bill
}

func (m *meter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bucket := strings.Split(r.URL.Path, "/")[1]
	m.mu.Lock()
	sum := m.bills[bucket]
	switch {
	case r.Method == http.MethodDelete || r.URL.Query().Has("delete"):
	case r.Method == http.MethodHead, r.Method == http.MethodGet && r.URL.RawQuery == "":
		sum.reads++
	default: // listings too
		sum.writes++
	}
	m.bills[bucket] = sum
	m.mu.Unlock()
	m.store.ServeHTTP(w, r)
}

// take returns a bucket's bill, and begins a new one.
func (m *meter) take(bucket string) bill {
	m.mu.Lock()
	defer m.mu.Unlock()
	sum := m.bills[bucket]
	delete(m.bills, bucket)
	return sum
}

// startMinIO returns the variables that lead to it through the meter. It ends with ctx.
func (b *bench) startMinIO(ctx context.Context, m *meter, buckets ...string) ([]string, error) {
	const address = "127.0.0.1:9000"
	dir, err := os.MkdirTemp(b.dir, "minio")
	for _, bucket := range buckets {
		err = cmp.Or(err, os.MkdirAll(filepath.Join(dir, "data", bucket), 0o700))
	}
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	server := exec.CommandContext(ctx, filepath.Join(testenv.ToolsDir(), "bin", "minio"), "server", "--address", address, filepath.Join(dir, "data"))
	server.Env = []string{"MINIO_ROOT_USER=bench", "MINIO_ROOT_PASSWORD=" + password, "HOME=" + dir, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off"}
	if err := server.Start(); err != nil {
		return nil, fmt.Errorf("%w; scripts/test --setup installs MinIO", err)
	}
	m.store = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	front := httptest.NewServer(m) // until MinIO is up it answers 502, which the program sits out
	context.AfterFunc(ctx, func() {
		_ = server.Wait() // it was killed
		front.Close()
	})
	return []string{"AWS_ENDPOINT_URL=" + front.URL, "AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=" + password, "AWS_EC2_METADATA_DISABLED=true"}, nil
}

// requests counts what the program asks of a bucket: for each shard, and in a day
// of a job that is too slow to finish any.
func (b *bench) requests() error {
	const (
		shards         = 50
		settling, span = 200 * time.Second, 2 * time.Minute
	)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	b.web.pictures.Store(&[][]byte{testpic.JPEG(1, 64, 64)})
	m := &meter{bills: map[string]bill{}}
	env, err := b.startMinIO(ctx, m, "quick", "worker", "download")
	short, shortErr := b.oneHostList(shards)
	long, longErr := b.oneHostList(500_000)
	if err := cmp.Or(err, shortErr, longErr); err != nil {
		return err
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, b.program, args...)
		cmd.Env = slices.Concat(os.Environ(), b.web.env, env, []string{"XDG_CACHE_HOME=" + b.dir, "TMPDIR=" + b.dir})
		return cmd
	}
	job := func(verb string, l list, output string, more ...string) *exec.Cmd {
		return command(append([]string{verb, "--input", l.path, "--output", output, "--allow_addresses", "127.0.0.0/8"}, more...)...)
	}
	for _, cmd := range []*exec.Cmd{
		job("download", short, "s3://quick/out", "--number_sample_per_shard", "1"),
		job("prepare", long, "s3://worker/plan", "--max_requests_per_second", "1"),
	} {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	quick := m.take("quick")
	b.row("requests for each shard of a `download`", fmt.Sprintf("%d writes, %d reads", quick.writes/shards, quick.reads/shards), "-", "")

	err = cmp.Or(
		command("worker", "--input", "s3://worker/plan", "--output", "s3://worker/out").Start(),
		job("download", long, "s3://download/out", "--max_requests_per_second", "1").Start(),
	)
	if err != nil {
		return err
	}
	time.Sleep(settling)
	m.take("worker")
	m.take("download")
	time.Sleep(span)
	for _, name := range []string{"worker", "download"} {
		sum, spans := m.take(name), int(24*time.Hour/span)
		b.row("requests in a day of one `"+name+"`", fmt.Sprintf("%d writes, %d reads", sum.writes*spans, sum.reads*spans), "-", "")
	}
	return nil
}
