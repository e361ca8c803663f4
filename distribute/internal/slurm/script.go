package slurm

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// An option is one of sbatch's. Its Name has no dashes in front, and a switch
// has no Value.
type option struct {
	Name, Value string
}

// longName gives the common one-letter options their long names, so that each
// option can be found under one.
func longName(name string) string {
	long := map[string]string{
		"A": "account", "a": "array", "C": "constraint", "c": "cpus-per-task", "D": "chdir", "d": "dependency",
		"e": "error", "J": "job-name", "M": "clusters", "N": "nodes", "n": "ntasks", "o": "output",
		"p": "partition", "Q": "quiet", "q": "qos", "t": "time", "W": "wait",
		"cluster": "clusters",
	}[name]
	return cmp.Or(long, strings.ReplaceAll(name, "_", "-"))
}

func (o option) arg() string {
	switch {
	case len(o.Name) == 1:
		return "-" + o.Name + o.Value
	case o.Value == "":
		return "--" + o.Name
	}
	return "--" + o.Name + "=" + o.Value
}

// variables are those of the environment that would outrank the option in a
// script, or clash with it.
func (o option) variables() []string {
	switch o.Name {
	case "time":
		return []string{"SBATCH_TIMELIMIT"}
	case "mem", "mem-per-cpu", "mem-per-gpu":
		return []string{"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"}
	case "clusters":
		return nil // it goes on each command line, and a coordinator must inherit the choice
	}
	return []string{"SBATCH_" + strings.ToUpper(strings.ReplaceAll(o.Name, "-", "_"))}
}

// fitsLine is false for a value that no #SBATCH line can hold.
func (o option) fitsLine() bool { return !strings.ContainsAny(o.Value, "\r\n") }

// directive quotes by sbatch's own rules, which are not the shell's: a backslash
// escapes anything, also within quotes, and nothing is expanded.
func (o option) directive() string {
	if regexp.MustCompile(`[^\w./,:@%+=-]`).MatchString(o.Value) {
		o.Value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(o.Value) + `"`
	}
	// Either word, anywhere on a line, would begin another part of the job.
	o.Value = regexp.MustCompile(`(?i)(het|pack)(job)`).ReplaceAllString(o.Value, `$1\$2`)
	return "#SBATCH " + o.arg()
}

// An optionList is in the order that sbatch reads them.
type optionList []option

// Value returns the value of the last option of that name.
func (options optionList) Value(name string) (string, bool) {
	for _, o := range slices.Backward(options) {
		if o.Name == name {
			return o.Value, true
		}
	}
	return "", false
}

// Without returns a copy that lacks the named options.
func (options optionList) Without(names ...string) optionList {
	return slices.DeleteFunc(slices.Clone(options), func(o option) bool { return slices.Contains(names, o.Name) })
}

// Under returns these defaults, less those that others replace, and then others.
func (options optionList) Under(others optionList) optionList {
	for _, o := range others {
		options = options.Without(o.Name)
	}
	return slices.Concat(options, others)
}

// Args is the options as arguments of sbatch.
func (options optionList) Args() []string {
	var args []string
	for _, o := range options {
		args = append(args, o.arg())
	}
	return args
}

// outputOption is the --output that leads to a file in a folder, where the file's name
// may be a pattern. A folder that a pattern cannot name gives /dev/null.
func outputOption(folder, pattern string) option {
	if strings.ContainsAny(folder, "\\\r\n") { // a backslash turns the patterns off
		return option{"output", os.DevNull}
	}
	return option{"output", filepath.Join(strings.ReplaceAll(folder, "%", "%%"), pattern)}
}

// A batchScript is one for sbatch, and the place where it is kept.
type batchScript struct {
	Path    string
	About   string // a comment of one line
	Options optionList
	Body    []string // lines of shell
}

// Text is the content of the script's file.
func (s batchScript) Text() string {
	lines := []string{"#!/bin/bash", "# " + s.About}
	for _, o := range s.Options {
		if o.fitsLine() {
			lines = append(lines, o.directive())
		} else {
			lines = append(lines, "# "+option{Name: o.Name}.arg()+" spans lines, so it goes on sbatch's command line.")
		}
	}
	return strings.Join(slices.Concat(lines, []string{""}, s.Body, []string{""}), "\n")
}

// Command is the command that submits the script, with more options.
func (s batchScript) Command(more ...option) []string {
	unwritten := slices.DeleteFunc(slices.Clone(s.Options), option.fitsLine)
	return slices.Concat([]string{"sbatch", "--parsable"}, unwritten.Under(more).Args(), []string{s.Path})
}

// Save writes the script so that a reader never finds a part of it.
func (s batchScript) Save() error {
	folder := filepath.Dir(s.Path)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, ".script-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone if all went well
	_, err = file.WriteString(s.Text())
	err = errors.Join(err, file.Chmod(0o644), file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), s.Path)
}
