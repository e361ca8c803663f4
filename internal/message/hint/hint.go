// Package hint writes the commands that messages suggest. Each can be pasted into a
// shell as it is, so a message puts it last on its line, after a colon. It also has the
// other phrases that the messages of several packages share.
package hint

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const name = "img2dataset-go"

// Command writes a call of this program.
func Command(args ...string) string { return shell.Line(slices.Concat([]string{program()}, args)...) }

// program is the bare name, unless that would not start this very build.
func program() string {
	self, err := os.Executable()
	if err != nil || !strings.HasPrefix(filepath.Base(self), name) { // as inside a library's user
		return name
	}
	onPath, err := exec.LookPath(name)
	if err == nil && sameFile(self, onPath) {
		return name
	}
	return self
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// A Dataset is what a command needs to find one.
type Dataset struct{ Location, S3Endpoint string }

// In returns the dataset in a store.
func In(store storage.Store) Dataset {
	return Dataset{store.Location(""), storage.GivenEndpoint(store)}
}

// Command writes a command on the dataset, which works from any folder.
func (d Dataset) Command(command string, flags ...string) string {
	location, err := storage.Absolute(d.Location)
	if err != nil {
		location = d.Location
	}
	args := []string{command, location}
	if d.S3Endpoint != "" && !storage.IsLocal(location) {
		args = append(args, "--s3_endpoint", d.S3Endpoint)
	}
	return Command(append(args, flags...)...)
}

// A FlagError is a mistake that the same command avoids if it is given a flag.
type FlagError struct {
	// Problem ends in the words that lead to the flag, such as "to read them".
	Problem string
	// Name has no dashes. Value is empty for a switch.
	Name, Value string
	// StartsOver says that the flag needs a new output, which StartOver names.
	StartsOver         bool
	OutputName, Output string
}

// StartOver has an error's flag come with an output beside the one that was begun, which stays.
func StartOver(err error, outputName, begun string) error {
	if mistake, ok := errors.AsType[*FlagError](err); ok && mistake.StartsOver {
		mistake.OutputName = outputName
		mistake.Output = strings.TrimRight(begun, "/") + "-2"
	}
	return err
}

func (e *FlagError) Error() string { return e.Problem + ", give " + shell.Line(e.Flag()...) }

// Flag returns the arguments to add.
func (e *FlagError) Flag() []string {
	if e.Output == "" {
		return Flag(e.Name, e.Value)
	}
	return append(Flag(e.Name, e.Value), Flag(e.OutputName, e.Output)...)
}

// Flag writes a flag as arguments. A value that could pass for a flag is tied to its name.
func Flag(name, value string) []string {
	switch {
	case value == "":
		return []string{"--" + name}
	case strings.HasPrefix(value, "--"):
		return []string{"--" + name + "=" + value}
	}
	return []string{"--" + name, value}
}

// Span writes a time in its two largest units.
func Span(seconds float64) string {
	switch s := int64(math.Round(min(seconds, 1e9))); {
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", seconds)
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
	}
}

// AVIF is for a dataset with .avif files, the only extension of ours that the datasets
// library does not know.
const AVIF = "`datasets.load_dataset` skips `.avif` files in folders without a word, and opens those in tars only if Pillow reads AVIF; " +
	"`export` with `--encode_format jpg --skip_reencode` makes a copy that it loads whole"
