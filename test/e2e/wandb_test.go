package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestWandbGetsOneRunFromTheLauncher(t *testing.T) {
	w := world(t)
	w.Env = append(w.Env, "PATH="+filepath.Dir(testenv.Program(t, "wandb")), "HOME="+w.Dir,
		"WANDB_MODE=offline", "WANDB_ERROR_REPORTING=false", "WANDB_X_DISABLE_STATS=true", "WANDB_X_DISABLE_MACHINE_INFO=true")
	args := w.Job("download", w.List("list.csv", 30, ""), "out", 10, "--enable_wandb", "True", "--wandb_project", "birds", "--local_workers", "2")
	w.Start(args...).Expect(0, "logging to W&B: "+w.Path("wandb"))
	got := testenv.Python(t, readWandb, w.Dir)
	if want := "birds 64 0\n30 0.9 3\n27 3\n[['success', 0.9, 27], ['HTTP Error 404: Not Found', 0.1, 3]]\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

const readWandb = `
import glob, json, sys
from wandb.proto.wandb_internal_pb2 import Record
[path] = glob.glob(sys.argv[1] + "/wandb/offline-run-*/*.wandb")
# After its header the file is a LevelDB log: blocks of 32 KiB, with records in parts.
data, at, part, records = open(path, "rb").read(), 7, b"", []
while at + 7 <= len(data):
    size, kind = int.from_bytes(data[at + 4:at + 6], "little"), data[at + 6]
    part += data[at + 7:at + 7 + size]
    at += 7 + size
    at += -at % 32768 if -at % 32768 < 7 else 0
    if kind in (1, 4):
        records.append(Record.FromString(part))
        part = b""
def of(kind):
    return [getattr(record, kind) for record in records if record.HasField(kind)]
def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}
run, last = of("run")[0], values(of("history")[-1].item)
summary = values(item for record in of("summary") for item in record.update)
print(run.project, values(run.config.update)["image_size"], of("exit")[0].exit_code)
print(last["total/count"], last["total/success"], last["failed/HTTP Error 404: Not Found"])
print(summary["successes"], summary["shards"])
[table] = glob.glob(sys.argv[1] + "/wandb/offline-run-*/files/media/table/*")
print(json.load(open(table))["data"])`

func TestARunGoesOnWithoutWandb(t *testing.T) {
	const refusing = "Settings = dict\ndef init(**_):\n    print('noise')\n    raise RuntimeError('No API key configured.\\nLog in.')"
	for name, c := range map[string]struct{ module, want string }{
		"missing":    {"", "No module named 'wandb'"},
		"logged out": {refusing, "No API key configured. Log in; see wandb login"},
		"crashing":   {"import os\nos._exit(3)", "exit status 3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			w.Write("wandb/debug.log", "") // what an earlier run leaves is no package
			if c.module != "" {
				w.Write("packages/wandb.py", c.module)
			}
			testenv.Python(t, "import sys, venv; venv.create(sys.argv[1], symlinks=True)", w.Path("env"))
			w.Env = append(w.Env, "IMG2DATASET_GO_PYTHON="+w.Path("env/bin/python"), "PYTHONPATH="+w.Path("packages"))
			r := w.Start(w.Job("download", w.List("list.csv", 10, ""), "out", 10, "--enable_wandb")...).Expect(0, "9 images", c.want)
			if strings.Count(r.Stderr, "W&B") != 1 || strings.Contains(r.Stderr, "noise") {
				t.Errorf("want one line of W&B, got:\n%s", r.Stderr)
			}
		})
	}
}
