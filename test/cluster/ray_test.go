package cluster

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// The cases take turns on one cluster, which is slow to start.
func TestRay(t *testing.T) {
	t.Parallel()
	cluster := testenv.Ray(t)
	w := newWorld(t)
	w.Env = append(w.Env, cluster.Env...)
	// A task has the environment of its node.
	flags := []string{"--distributor", "ray", "--worker_prefix", modest + " env SSL_CERT_FILE=" + w.Path("ca.pem")}
	w.prepare("plan")

	w.Start(launch("plan", "out", append(flags, "--ray_address", "http://127.0.0.1:8265")...)...).Expect(1, "dashboard", "ray://")
	w.contains("the dry run", w.Run(launch("plan", "out", append(flags, "--dry_run")...)...).Stdout, "/ray_driver.py auto 0\n", "import ray")
	w.absent("out")

	w.Env = append(w.Env, "RAY_ADDRESS="+cluster.Address)
	const out = awkward + worse
	w.hold()
	p := w.Start(w.download(out, append(flags, "--ray_workers", "1")...)...)
	w.awaitHolder(out, "ray-")
	w.Must(syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	p.Expect(130, "1, with --ray_cpus 4")
	w.awaitNoWorkers(out)
	if logs := w.files(out, "logs/ray-??????????.log"); len(logs) != 1 || !strings.Contains(logs[0], "stopped by a signal") {
		t.Fatalf("want one worker, which has saved its rows: %q", logs)
	}

	w.unsignedRequests()
	w.Env = append(w.Env, "RAY_ADDRESS=127.0.0.1:1") // the flag outranks it
	p = w.Start(w.download(out, append(flags, "--ray_address", cluster.Address, "--ray_cpus", "2", "--header", secret, "--header_hosts", "*.test", "--max_shard_retry", "2")...)...)
	w.awaitSlowly("two workers run", func() bool { return len(w.workers(out)) == 2 && len(w.beats(out)) == 2 })
	w.keptSecret()
	if line := commandLines()[w.workers(out)[0]]; strings.HasPrefix(line, e2e.Binary()) {
		t.Fatalf("a worker does not run the shipped binary: %q", line)
	}
	replaced := func(pid int) {
		w.awaitSlowly("another takes its place", func() bool {
			return len(w.workers(out)) == 2 && !slices.Contains(w.workers(out), pid)
		})
	}
	replaced(w.signalHolder(out, "ray-", syscall.SIGKILL))
	// Now the process of a task, as when Ray is short of memory.
	orphan := w.workers(out)[0]
	w.sh(`kill -KILL $(sed -n 's/^PPid://p' "/proc/$1/status")`, fmt.Sprint(orphan))
	replaced(orphan)
	w.release()
	p.Expect(0, "2, with --ray_cpus 2")
	w.Same("local", out)
	w.keptSecret()
}
