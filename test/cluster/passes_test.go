package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

// readsOnTheCluster has a launcher's workers verify a dataset, and search it for a remove
// whose file they get only through the dataset.
func (w *world) readsOnTheCluster(prefix string, flags []string) {
	workers := func() int {
		logs, err := filepath.Glob(w.Path("out", "_job", "logs", prefix+"*"))
		w.Must(err)
		return len(logs)
	}
	w.Must(os.CopyFS(w.Path("out"), os.DirFS(w.Path("local"))))
	w.Must(os.Truncate(w.Path("out", "00003.tar"), 2000))
	w.Start(slices.Concat([]string{"verify", "out"}, flags)...).Expect(1, "Checked 24 shards: 1 bad", "bad: shard 3")
	verifiers := workers()
	keys := w.Write("keys.txt", "999999\n")
	w.Start(slices.Concat([]string{"remove", "out", "--keys", keys, "--range", "4-"}, flags)...).Expect(1, "Nothing to remove among the 200 rows", "nothing in --keys")
	if verifiers == 0 || workers() == verifiers {
		w.T.Errorf("%d workers verified, and %d searched", verifiers, workers()-verifiers)
	}
	w.Start(slices.Concat([]string{"remove", "out", "--keys", w.Write("keys.txt", "000050\n"), "--range", "4-"}, flags)...).Expect(0, "Removed 1 sample")
}

func slurmReads(w *world) { w.readsOnTheCluster("slurm-", w.slurm("--slurm_jobs", "1")) }

func sshReads(w *world) {
	_, flags := w.ssh("node[1-2]")
	w.readsOnTheCluster("ssh-", flags)
}

func sshOverwriteTriesANode(w *world) {
	_, flags := w.ssh("node1")
	before := w.Digests("local")
	overwrite := w.download("local", append(flags, "--incremental_mode", "overwrite", "--spool_dir", w.Path("list.csv", "no folder"))...)
	w.Start(overwrite...).Expect(1, "--spool_dir", "nothing was deleted")
	if !maps.Equal(before, w.Digests("local")) {
		w.T.Error("the dataset has changed")
	}
}

// slurmLastPass has three tasks make the shards, and one fetch the rows of a host that a cap holds back.
func slurmLastPass(w *world) {
	list := "url,caption\n"
	for row := range 120 {
		host := []string{fmt.Sprint("h", row, ".test"), "slow.test"}[row%2]
		list += fmt.Sprintf("%s,row %d\n", w.Web.URL("http", host, e2e.RowPath(row, "")), row)
	}
	w.list = w.Write("slow.csv", list)
	w.Run(w.download("plain")...)
	w.Start(w.download("out", w.slurm("--slurm_jobs", "3", "--host_rate", "10", "--put_off_after", "0.2")...)...).Expect(0, "the last pass adds")
	w.Same("plain", "out")
	if tasks, _ := filepath.Glob(w.Path("out", "_job", "logs", "slurm-*")); len(tasks) > 4 {
		w.T.Errorf("the last pass had several tasks: %v", tasks)
	}
}
