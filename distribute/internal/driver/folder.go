package driver

import (
	"cmp"
	_ "embed" // for the task
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
)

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
