package driver

import (
	"cmp"
	"context"
	_ "embed" // for the task
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
)

// An Engine is a kind of cluster, and the way to start its driver.
type Engine struct {
	// Name is the cluster's, and Title the driver's, for messages.
	Name, Title string
	// Script is the driver, in Python.
	Script string
	// Command comes before the driver's path, and Arguments after it.
	Command, Arguments []string
	// IfMissing tells what to do if the command's program is not found.
	IfMissing string
	// Most limits the workers; 0 is no limit.
	Most int
}

func (e Engine) prefix() string   { return strings.ToLower(e.Name) + "-" }
func (e Engine) fileName() string { return strings.ToLower(e.Name) + "_driver.py" }

func (e Engine) command(folder string) *exec.Cmd {
	args := slices.Concat(e.Command[1:], []string{filepath.Join(folder, e.fileName())}, e.Arguments)
	cmd := exec.Command(e.Command[0], args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // on Ctrl-C we stop it, in good order
	return cmd
}

// taskScript is the line of sh that every task runs. See DryRun for its arguments.
func taskScript(j launcher.Job) string {
	args := slices.DeleteFunc(j.Command("", 0), func(arg string) bool { return arg == "--workers=0" })
	return "exec " + launcher.Prefixed(j, `"$0" `+shell.Line(args...)) + ` --name="$1" --workers="$2" --watch_stdin`
}

// Needs names the program that starts the driver.
func (l *Launcher) Needs() (program, wayOut string) { return l.engine.Command[0], l.engine.IfMissing }

// DryRun shows the command, the task and the driver.
func (l *Launcher) DryRun(_ context.Context, j launcher.Job) (string, error) {
	e := l.engine
	command := strings.TrimSpace(shell.Line(e.Command...) + ` "$folder"/` + e.fileName() + " " + shell.Line(e.Arguments...))
	return fmt.Sprintf(`%s

# Each task runs this in sh. $0 is the shipped copy of %s, $1 its name, and $2 the tasks asked for so far.
%s

# $folder is a temporary one. In it, %s is:
%s
# And %s is:
%s`, command, shell.Word(j.Binary), taskScript(j), e.fileName(), e.Script, taskName, taskModule), nil
}

//go:embed img2dataset_go_task.py
var taskModule string

const taskName = "img2dataset_go_task.py"

// makeFolder makes a private folder with the driver and the binary. Its path
// is short and plain, as it holds a socket and Spark reads paths as URLs.
func makeFolder(e Engine, j launcher.Job) (string, error) {
	parent := os.TempDir()
	if !regexp.MustCompile(`^/[\w./-]{0,60}$`).MatchString(parent) {
		parent = "/tmp"
	}
	binary, err := os.Open(j.Binary)
	if err != nil {
		return "", err
	}
	defer binary.Close() //nolint:errcheck // only read
	folder, err := os.MkdirTemp(parent, "img2dataset-go-"+e.prefix())
	if err != nil {
		return "", err
	}
	shipped, err := os.OpenFile(filepath.Join(folder, "img2dataset-go"), os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return folder, err
	}
	_, err = io.Copy(shipped, binary)
	return folder, errors.Join(err, shipped.Close(),
		os.WriteFile(filepath.Join(folder, e.fileName()), []byte(e.Script), 0o644),
		os.WriteFile(filepath.Join(folder, taskName), []byte(taskModule), 0o644))
}

// causeOf picks the errors out of a driver's log, which ends in stack traces
// and notes on shutting down.
func causeOf(driver launcher.Worker) string {
	end, _ := launcher.ReadEnd(driver.Log, 256<<10) // what there is will do
	causes := regexp.MustCompile(`(?m)^(?:\S.*)?(?:Exception|Error|ERROR)\b.*$`).FindAllString(end, -1)
	return cmp.Or(launcher.LastLines(strings.Join(causes, "\n")), driver.Tail)
}
