package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestSSH(t *testing.T) {
	t.Parallel()
	parallel(t, map[string]func(*world){
		"a host dies":               sshHostDies,
		"a host falls silent":       sshHostSilent,
		"a worker is frozen":        sshWorkerFrozen,
		"no worker is left":         sshNoOrphans,
		"the binary is copied":      sshCopies,
		"faults of every worker":    sshCommonFaults,
		"retry":                     sshRetry,
		"resume":                    sshResume,
		"verify and remove":         sshReads,
		"an overwrite tries a node": sshOverwriteTriesANode,
		"dry run":                   sshDryRun,
	})
}

// ssh starts two hosts, and returns the flags that lead to the given ones.
func (w *world) ssh(hosts string) (testenv.SSH, []string) {
	cluster := testenv.SSHD(w.T, 2)
	return cluster, []string{"--distributor", "ssh", "--ssh_config", cluster.Config, "--ssh_hosts", hosts, "--worker_prefix", modest + " env SSL_CERT_FILE=ca.pem"}
}

func sshHostDies(w *world) {
	cluster, flags := w.ssh("hosts")
	w.Write("hosts", "# the rack\r\nnode1 slots=4\r\nnode1\r\n"+cluster.Addresses[1]+"\r\n"+cluster.Unreachable)
	const out = awkward + worse
	w.hold()
	p := w.Start(w.download(out, append(flags, "--header", secret, "--header_hosts", "*.test")...)...)
	w.Await("both hosts work", func() bool { return len(w.beats(out)) == 2 })
	dying := 1
	if strings.HasPrefix(w.awaitHolder(out, "ssh-"), "ssh-node1") {
		dying = 0
	}
	w.keptSecret()
	cluster.Hosts[dying].Kill()
	w.Await("its worker is buried", func() bool { return len(w.beats(out)) == 1 })
	w.release()
	p.Expect(0, "going on without unreachable", "Connection refused")
	w.Same("local", out)
	w.keptSecret()
}

func sshHostSilent(w *world) {
	cluster, flags := w.ssh("node[1-2]")
	w.hold()
	p := w.Start(w.download("out", append(flags, "--ssh_option", "ServerAliveInterval=1", "--ssh_option", "ServerAliveCountMax=8", "--ssh_option", "ConnectTimeout=15")...)...)
	silent := cluster.Hosts[0]
	if strings.HasPrefix(w.awaitHolder("out", "ssh-"), "ssh-node2") {
		silent = cluster.Hosts[1]
	}
	silent.Freeze()
	w.release()
	p.Expect(0)
	w.Same("local", "out")
	silent.Thaw()
	w.awaitNoWorkers("out")
	w.Same("local", "out") // the worker that woke up did no harm
}

func sshRetry(w *world) {
	_, flags := w.ssh("node[1-2]")
	w.retriesThrough(flags)
	w.removes(func(remove ...string) { w.Run(append(remove, flags...)...) })
}

func sshWorkerFrozen(w *world) {
	_, flags := w.ssh("node1")
	w.survivesFrozenWorker("ssh-", flags)
}

func sshNoOrphans(w *world) {
	_, flags := w.ssh("node1,node2")
	w.hold()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		p := w.Start(w.download("out", flags...)...)
		w.awaitSlowly("both hosts work", func() bool { return len(w.workers("out")) == 2 })
		w.awaitHolder("out", "ssh-")
		w.Must(syscall.Kill(-p.Process.Pid, signal))
		if r := p.Wait(); signal == syscall.SIGINT && r.Code != 130 {
			w.T.Fatalf("after Ctrl-C: %+v", r)
		}
		w.awaitNoWorkers("out")
	}
	w.release()
	w.Run(w.download("out", flags...)...)
	w.Same("local", "out")
}

func sshCopies(w *world) {
	cluster, flags := w.ssh("node[1-2]")
	w.Write("apart/program", "#!/bin/sh\necho another build; exit 1\n")
	w.Must(os.Chmod(w.Path("apart/program"), 0o755))
	for i, out := range []string{"first", "second"} {
		r := w.startApart(`cp "$0" apart/program`, "apart/program", w.download(out, flags...)...).Expect(0)
		w.Same("local", out)
		if copies := strings.Count(r.Stderr, "copied the program"); copies != 2*(1-i) {
			w.T.Fatalf("the %s run made %d copies:\n%s", out, copies, r.Stderr)
		}
	}
	copies, _ := filepath.Glob(filepath.Dir(cluster.Config) + "/node?/.cache/img2dataset-go/bin/*/*")
	if len(copies) != 2 {
		w.T.Fatalf("want one file on each host, got %q", copies)
	}
	for _, path := range copies {
		w.Must(os.WriteFile(path, []byte("\x7fELF\x00 for another processor"), 0o755))
	}
	w.startApart(`cp "$0" apart/program`, "apart/program", w.download("third", append(flags, "--worker_prefix", "")...)...).
		Expect(1, "cannot run there", "static build")
}

func sshCommonFaults(w *world) {
	cluster, flags := w.ssh("node[1-2]")
	w.prepare("plan")
	// A folder of the same name on the hosts is not the same folder.
	w.Write("apart/out/_job/config.json", "{}")
	w.startApart("true", `"$0"`, launch("plan", "apart/out", flags...)...).Expect(1, "does not see the dataset")
	w.startApart("cp -r plan apart", `"$0"`, launch("apart/plan", "out", flags...)...).Expect(1, "does not see the plan")
	w.Start(launch("plan", "out", append(flags, "--ssh_option", "UserKnownHostsFile=/dev/null")...)...).Expect(1, "Host key verification failed")
	w.Start(launch("plan", "out", append(flags, "--worker_prefix", "no-such-runtime")...)...).Expect(1, "no-such-runtime", "--worker_prefix")
	w.Start(launch("plan", "out", slices.Concat(flags[:4], []string{"--ssh_hosts", cluster.Unreachable})...)...).Expect(1, "no host", "Connection refused")
	if logs := w.files("out", "logs/*"); len(logs) > 0 {
		w.T.Fatalf("workers were started: %q", logs)
	}
	w.Start(launch("plan", "new", "--distributor", "ssh")...).Expect(1, "needs --ssh_hosts")
	w.Start(launch("plan", "new", append(flags, "--ssh_hosts=-V")...)...).Expect(1, "write a host as")
	w.absent("new")
}

func sshDryRun(w *world) {
	_, flags := w.ssh("node[1-2]")
	w.prepare("plan")
	const out = awkward + worse
	lines := strings.Split(strings.TrimSpace(w.Run(launch("plan", out, append(flags, "--dry_run")...)...).Stdout), "\n")
	w.absent(out)
	if len(lines) != 2 {
		w.T.Fatalf("want a line for each host, got %q", lines)
	}
	w.sh(strings.Join(lines, "\n"))
	w.Same("local", out)

	// Those are the commands of the real run, word for word.
	w.Must(os.RemoveAll(w.Path(out)))
	w.wrap("ssh", `case $* in *" worker "*) printf '%s\0' "$@" | cksum >>calls; [ ! -e shown ] || exit 0;; esac`)
	w.Run(launch("plan", out, flags...)...)
	w.Same("local", out)
	ran := w.sh("sort -u calls && rm calls && touch shown")
	w.sh(strings.Join(lines, "\n"))
	if shown := w.sh("sort -u calls"); shown != ran || len(strings.Split(ran, "\n")) != 2 {
		w.T.Fatalf("the commands have the checksums\n%s\nand those of the dry run\n%s", ran, shown)
	}
}

func TestMPI(t *testing.T) {
	t.Parallel()
	mpirun, setpriv := testenv.Program(t, "mpirun"), testenv.Program(t, "setpriv")
	w := newWorld(t)
	w.prepare("plan")
	w.sh(`chmod a+rx .. && chmod -R a+rwX .`)
	w.Env = append(w.Env, "HOME="+w.Dir)
	r := w.StartCommand(exec.Command(setpriv, "--reuid=65534", "--regid=65534", "--clear-groups",
		mpirun, "--mca", "oob_tcp_if_include", "lo", "--oversubscribe", "--bind-to", "none", "-n", "2",
		e2e.Binary(), "worker", "--input", "plan", "--rank", "auto", "--output", "out", "--log_format", "json")).Expect(0)
	w.Same("local", "out")
	if strings.Count(r.Stdout, `"shards":12,`) != 2 {
		t.Fatalf("want twelve shards for each rank:\n%s", r.Stdout)
	}
}
