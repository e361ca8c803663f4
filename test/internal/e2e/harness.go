// Package e2e runs the built program against the stand-in web, as a user would.
package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Patience only keeps a hang from blocking the suite; nothing is timed by it.
const Patience = 3 * time.Minute

const binaryVariable = "IMG2DATASET_GO_TEST_BINARY"

var otherBinary = flag.String("binary", "", "the absolute path of a program to test, in place of one built from this source")

// Main is a TestMain that builds the program, and runs the tests in namespaces.
func Main(m *testing.M) {
	testenv.Enter()
	_ = os.Setenv("GOPROXY", "off") // there is no network here
	if *otherBinary != "" {
		_ = os.Setenv(binaryVariable, *otherBinary) // the name is valid
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "img2dataset-go-test-")
	if err != nil {
		panic(err)
	}
	binary := filepath.Join(dir, "img2dataset-go")
	build := exec.Command("go", "build", "-o", binary, "github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go")
	build.Stdout, build.Stderr = os.Stderr, os.Stderr
	code := 1
	// Some tests run the program as another user.
	err = errors.Join(build.Run(), os.Chmod(dir, 0o755), os.Setenv(binaryVariable, binary))
	if err == nil {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Binary is the path of the program under test.
func Binary() string { return os.Getenv(binaryVariable) }

// A World is a working folder and a stand-in web of one test's own.
type World struct {
	T   *testing.T
	Dir string
	Web *standin.Web
	Env []string // added to the program's environment
}

// New starts a World, which ends with the test.
func New(t *testing.T, opts standin.Options) *World {
	t.Helper()
	testenv.Isolated(t)
	web, err := standin.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(web.Close)
	w := &World{T: t, Dir: t.TempDir(), Web: web}
	w.Env = []string{"SSL_CERT_FILE=" + w.Write("ca.pem", string(web.CAPEM())), "XDG_CACHE_HOME=" + w.Path("cache")}
	return w
}

// Path returns the absolute path of a name in the working folder.
func (w *World) Path(name ...string) string {
	return filepath.Join(append([]string{w.Dir}, name...)...)
}

// Write writes a file in the working folder and returns its path.
func (w *World) Write(name, content string) string {
	w.T.Helper()
	w.Must(os.MkdirAll(filepath.Dir(w.Path(name)), 0o777))
	w.Must(os.WriteFile(w.Path(name), []byte(content), 0o666))
	return w.Path(name)
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// RowPath is the path and query of a List's row, as Web.Hits takes it.
func RowPath(row int, query string) string {
	if row%10 == 9 {
		query = "status=404&" + query
	}
	return strings.TrimSuffix(fmt.Sprintf("/pic/%d.jpg?row=%d&%s", row%16, row, query), "&")
}

// List writes a csv with the columns url and caption. Its rows are spread over
// HTTP and HTTPS hosts, and every tenth is a 404. Each URL ends in query.
func (w *World) List(name string, rows int, query string) string {
	var list strings.Builder
	list.WriteString("url,caption\n")
	for row := range rows {
		url := w.Web.URL([]string{"http", "https"}[row%2], fmt.Sprintf("h%d.test", row%6), RowPath(row, query))
		fmt.Fprintf(&list, "%s,\"picture %d, é\"\n", url, row)
	}
	return w.Write(name, list.String())
}

// Network is the flags that lead the program to the stand-in web.
func (w *World) Network() []string {
	return []string{"--dns_servers", w.Web.DNSAddr(), "--allow_addresses", "127.0.0.0/8"}
}

// Job is a download or prepare of a List in shards of the given size.
func (w *World) Job(command, list, output string, shardSize int, more ...string) []string {
	return slices.Concat([]string{
		command, "--input", list, "--output", output, "--caption_col", "caption",
		"--image_size", "64", "--number_sample_per_shard", fmt.Sprint(shardSize),
	}, w.Network(), more)
}

// A Process is a command under way.
type Process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr *os.File
	wait           func() error
}

// Result is how a Process ended. Code is -1 if a signal killed it.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Start starts the program with these arguments.
func (w *World) Start(args ...string) *Process {
	w.T.Helper()
	return w.StartCommand(exec.Command(Binary(), args...))
}

// StartCommand starts any command in the working folder, in a process group of
// its own, which is killed when the test ends.
func (w *World) StartCommand(cmd *exec.Cmd) *Process {
	w.T.Helper()
	p := &Process{Cmd: cmd, t: w.T, stdout: w.outputFile(), stderr: w.outputFile(), wait: sync.OnceValue(cmd.Wait)}
	cmd.Dir, cmd.Env = w.Dir, append(os.Environ(), w.Env...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.stdout, p.stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w.Must(cmd.Start())
	w.T.Cleanup(func() {
		p.KillGroup()
		_ = p.wait()
	})
	return p
}

// outputFile returns a file with no name. A pipe would have to be given up after
// a time, as orphans keep it open, and on a busy machine that loses output.
func (w *World) outputFile() *os.File {
	w.T.Helper()
	file, err := os.CreateTemp("", "output")
	w.Must(err)
	w.Must(os.Remove(file.Name()))
	w.T.Cleanup(func() { _ = file.Close() })
	return file
}

func (p *Process) read(output *os.File) string {
	p.t.Helper()
	data, err := io.ReadAll(io.NewSectionReader(output, 0, math.MaxInt64))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

// KillGroup kills the process together with its children.
func (p *Process) KillGroup() { _ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	timer := time.AfterFunc(Patience, p.KillGroup)
	_ = p.wait() // the outcome is in ProcessState
	result := Result{p.ProcessState.ExitCode(), p.read(p.stdout), p.read(p.stderr)}
	inTime := timer.Stop()
	if !inTime {
		p.t.Fatalf("%q did not end:\n%s%s", p.Args, result.Stdout, result.Stderr)
	}
	return result
}

// Expect waits, and ends the test unless the exit code is this one and the
// output holds each of the phrases.
func (p *Process) Expect(code int, phrases ...string) Result {
	p.t.Helper()
	r := p.Wait()
	if r.Code != code || slices.ContainsFunc(phrases, func(s string) bool { return !strings.Contains(r.Stdout+r.Stderr, s) }) {
		p.t.Fatalf("%q\nwant exit %d and %q, got exit %d:\n%s%s", p.Args[1:], code, phrases, r.Code, r.Stdout, r.Stderr)
	}
	return r
}

// Run runs the program, which must succeed.
func (w *World) Run(args ...string) Result {
	w.T.Helper()
	return w.Start(args...).Expect(0)
}

// Follow pastes into a shell, in another folder, the command that ends the first line
// of a result which has the phrase. More is appended to it as it is.
func (w *World) Follow(r Result, phrase string, more ...string) *Process {
	w.T.Helper()
	_, line, _ := strings.Cut(r.Stdout+r.Stderr, phrase)
	line, _, _ = strings.Cut(line, "\n")
	_, args, found := strings.Cut(line, Binary()+" ")
	if !found {
		w.T.Fatalf("no command follows %q in:\n%s%s", phrase, r.Stdout, r.Stderr)
	}
	return w.StartCommand(exec.Command("sh", "-c", "cd / && exec "+Binary()+" "+args+" "+strings.Join(more, " ")))
}

// Await waits until a condition holds.
func (w *World) Await(what string, holds func() bool) {
	w.T.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > Patience {
			w.T.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Stats returns the stats files of a dataset in the working folder, in order.
func (w *World) Stats(dataset string) []writer.Stats {
	w.T.Helper()
	names, _ := fs.Glob(os.DirFS(w.Path(dataset)), "*_stats.json")
	all := make([]writer.Stats, len(names))
	for i, name := range names {
		data, err := os.ReadFile(w.Path(dataset, name))
		w.Must(err)
		w.Must(json.Unmarshal(data, &all[i]))
	}
	return all
}

// Digests hashes the files of a dataset, less _job and the stats files, which
// hold times. It leaves out the command on the card too, since tests reach the
// same dataset from lists of other names and forms.
func (w *World) Digests(dataset string) map[string][sha256.Size]byte {
	w.T.Helper()
	digests := map[string][sha256.Size]byte{}
	root := os.DirFS(w.Path(dataset))
	w.Must(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "_job":
			return fs.SkipDir
		case err != nil || entry.IsDir() || strings.HasSuffix(name, "_stats.json"):
			return err
		}
		data, err := fs.ReadFile(root, name)
		if name == "README.md" {
			data, _, _ = bytes.Cut(data, []byte("```sh"))
		}
		digests[name] = sha256.Sum256(data)
		return err
	}))
	return digests
}

// Same ends the test unless two datasets hold the same bytes.
func (w *World) Same(want, got string) {
	w.T.Helper()
	a, b := w.Digests(want), w.Digests(got)
	if len(a) == 0 || !maps.Equal(a, b) || len(w.Stats(want)) != len(w.Stats(got)) {
		maps.DeleteFunc(b, func(name string, sum [sha256.Size]byte) bool { return a[name] == sum })
		w.T.Fatalf("%s (%d files, %d shards done) is not %s (%d shards done); these differ: %v",
			want, len(a), len(w.Stats(want)), got, len(w.Stats(got)), slices.Sorted(maps.Keys(b)))
	}
}
