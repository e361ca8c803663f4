package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// startPython runs a script with python/ on its path. In it, network has the options
// that lead to the stand-in web.
func startPython(w *e2e.World, script string) *e2e.Process {
	w.T.Helper()
	root := repository(w.T)
	w.Env = append(w.Env, "PYTHONPATH="+root+"/python:"+root+"/python/drop-in", "PYTHONDONTWRITEBYTECODE=1", "IMG2DATASET_GO="+e2e.Binary())
	return w.StartCommand(exec.Command(testenv.Program(w.T, "python"), "-c", pythonNetwork(w)+script))
}

func pythonNetwork(w *e2e.World) string {
	return fmt.Sprintf("network = dict(dns_servers=%q, allow_addresses='127.0.0.0/8')\n", w.Web.DNSAddr())
}

func TestThePythonFunctionsReturnTheirSummaries(t *testing.T) {
	w := world(t)
	w.List("list.csv", 30, "")
	w.Write("keys.txt", "0000000\n")
	startPython(w, `
import os, pathlib, pickle, typing, img2dataset_go as i

def typed(result):
    "Holds what the program said against what the class declares."
    hints = typing.get_type_hints(type(result))
    assert not set(result.as_dict()) - set(hints), f"python/img2dataset_go/_results.py lacks a key of {result}"
    for name, hint in hints.items():
        value = getattr(result, name)
        assert hint not in (int, str, bool) or type(value) is hint, (name, value)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, i.Result):
                typed(item)
    return result

job = dict(url_list="list.csv", caption_col="caption", image_size=32, number_sample_per_shard=20, where="len(url) > 0", **network)
out = pathlib.Path("-a b")
pathlib.Path("list.csv").write_bytes(pathlib.Path("list.csv").read_bytes().replace("picture 3, é".encode(), b" "))
assert typed(i.estimate(**job)).images.value == 27
assert i.download(output_folder=out, dry_run=True, **job).as_dict() == {}
assert typed(i.download(output_folder=out, range=0, **job)).rows == 20
assert not typed(i.status(out)).complete
made = typed(i.resume(out, range="all"))
assert (made.rows, made.successes, made.causes[0].rows, made.dropped[0].step) == (30, 27, 3, "where"), made
assert typed(i.status(out)).done == "0-1"
assert made.empty_captions == i.status(out).empty_captions == 1
i.report(out, where=["key >= '00001'", "status == 'success'"], samples=2)
assert b"selects 9 of 30 rows" in pathlib.Path("report.html").read_bytes()
assert typed(i.retry(out, causes=["404"], timeout=None)).new_rows == 3
assert typed(i.remove(out, keys="keys.txt", where=None)).samples == 1
assert typed(i.export(out, output_folder="copy", output_format="webdataset")).successes == 26
assert typed(i.verify("copy")).checked == 1

os.truncate("copy/00000.tar", 100)
for call, code, message, bad in [(lambda: i.verify("copy"), 1, "shard 0", ["0"]), (lambda: i.status("copy", jsn=1), 2, "--json?", None)]:
    try:
        call()
    except i.DownloadError as error:
        error = pickle.loads(pickle.dumps(error))
        assert (error.returncode, message in str(error), error.result and list(error.result.bad)) == (code, True, bad), vars(error)
    else:
        raise AssertionError("nothing was raised")
`).Expect(0, "27 images from 30 rows", "The caption is empty in 1 saved sample.")
}

// The cell is interrupted once its bar shows the five rows that the gate lets through.
func TestANotebookShowsProgressAndCanBeInterrupted(t *testing.T) {
	w, _ := gated(t, 5)
	liveList(w, 10)
	w.Write("cell.py", pythonNetwork(w)+"import img2dataset_go\nimg2dataset_go.download('list.csv', timeout=100, **network)")
	w.Env = append(w.Env, "HOME="+w.Dir)
	startPython(w, `
from jupyter_client.manager import start_new_kernel
kernel, client = start_new_kernel()
printed, bars = [], []
def hear(message):
    content = message["content"]
    printed.append(content.get("text", ""))
    if 'value="50"' in content.get("data", {}).get("text/html", "") and not bars:
        bars.append(content["data"]["text/plain"])
        kernel.interrupt_kernel()
reply = client.execute_interactive(open("cell.py").read(), output_hook=hear)
kernel.shutdown_kernel(now=True)
text = "".join(printed)
assert reply["content"]["ename"] == "KeyboardInterrupt", reply
assert "5/10 rows" in bars[0] and "stopped by a signal" in text and "\x1b" not in text, (bars, text)
`).Expect(0)
}

func TestTheWheelsWorkInAFreshEnvironment(t *testing.T) {
	w, root, python := world(t), repository(t), testenv.Program(t, "python")
	w.Env = append(w.Env, "PYTHONDONTWRITEBYTECODE=1")
	run := func(command ...string) string {
		t.Helper()
		return w.StartCommand(exec.Command(command[0], command[1:]...)).Expect(0).Stdout
	}
	machine := strings.TrimSpace(run("uname", "-m"))
	run(python, root+"/python/build-backend/wheel_backend.py", filepath.Dir(e2e.Binary()), machine, "v1.2.0-3-g0abc", ".")
	run(python, "-m", "venv", "--without-pip", "env")
	run(python, "-m", "pip", "--python", "env/bin/python", "install", "--no-index", "--no-cache-dir", "--disable-pip-version-check",
		"--find-links", ".", "img2dataset-go==1.2.0+3.g0abc", "img2dataset==1.47.0")
	if _, err := os.Stat(w.Path("env/bin/img2dataset-go")); err != nil {
		t.Fatal(err)
	}

	w.List("list.csv", 10, "")
	w.Env = append(w.Env, "PATH=")
	run(append([]string{w.Path("env/bin/img2dataset"), "--url_list", "list.csv", "--output_folder", "command"}, w.Network()...)...)
	run(w.Path("env/bin/python"), "-c", pythonNetwork(w)+`
import importlib.resources, img2dataset, img2dataset_go
assert img2dataset.download("list.csv", output_folder="function", **network).successes == 9
assert importlib.resources.files(img2dataset_go).joinpath("py.typed").is_file()`)
	w.Same("command", "function")
}

func TestReleasesAreSpeltAsPythonWants(t *testing.T) {
	t.Parallel()
	got := testenv.Python(t, `
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
from wheel_backend import python_version
print(*map(python_version, sys.argv[2:]))`, repository(t)+"/python/build-backend",
		"v1.2.0", "1.2", "v1.2.0-rc.1", "v1.2.0-3-gABC-dirty", "0123456", "81a22d8", "v2.0-beta")
	if want := "1.2.0 1.2 1.2.0rc1 1.2.0+3.gabc.dirty 0+123456 0+81a22d8 2.0+beta\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}
