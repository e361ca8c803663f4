package e2e_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/nfs"
)

// onNFS mounts a folder in which each of the program's processes is a client of its own.
func onNFS(w *e2e.World, folder string) *nfs.Share {
	share := nfs.Mount(w.T, w.Path(folder))
	share.SpareTest()
	return share
}

// onDiskAndNFS runs a test twice. It calls mount for the folder that is shared.
func onDiskAndNFS(t *testing.T, test func(t *testing.T, mount func(w *e2e.World, folder string))) {
	t.Parallel()
	t.Run("disk", func(t *testing.T) { test(t, func(*e2e.World, string) {}) })
	t.Run("NFS", func(t *testing.T) { test(t, func(w *e2e.World, folder string) { onNFS(w, folder) }) })
}

func TestEverythingOnNFS(t *testing.T) {
	w := world(t)
	share := onNFS(w, "nfs")
	list := flakyList(w)
	w.Run(w.Job("download", list, "nfs/out", 10, "--local_workers", "3")...)
	w.Run("retry", "nfs/out")
	w.Must(os.Truncate(share.Server+"/out/00002.tar", 10))
	w.Run("verify", "nfs/out", "--repair")
	w.Start("status", "nfs/out").Expect(0, "4 done of 4")
	w.Run(w.Job("download", list, "clean", 10)...)
	w.Same("clean", "nfs/out")
	if share.Stale.Load() == 0 {
		t.Error("no read was stale, so nothing was tested")
	}
}

func TestKillsOnNFSGiveTheSameBytes(t *testing.T) {
	w := world(t)
	onNFS(w, "runs")
	killOften(w, 8, 4)
}

func TestAWorkerOnNFSFindsAShardThatItAskedForTooEarly(t *testing.T) {
	w := world(t)
	onNFS(w, "nfs")
	text, err := os.ReadFile(w.List("list.csv", 40_002, ""))
	w.Must(err)
	cmd := exec.Command(e2e.Binary(), w.Job("prepare", "-", "nfs/plan", 40_000, "--input_format", "csv")...)
	in, err := cmd.StdinPipe()
	w.Must(err)
	prepare := w.StartCommand(cmd)
	_, err = in.Write(text)
	w.Must(err)
	w.Await("there is a plan", func() bool { _, err := os.Stat(w.Path("nfs/plan/config.json")); return err == nil })
	worker := w.Start("worker", "--input", "nfs/plan", "--output", "nfs/out", "--range", "1")
	w.Await("the worker waits", func() bool { return beatSeconds(w, "nfs/out") > 0.5 })
	w.Must(in.Close())
	prepare.Expect(0)
	worker.Expect(0, "2 images")
}
