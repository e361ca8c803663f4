package slurm

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// defaultTasks is a number of tasks that shares a large job out, and that
// sites allow without asking.
const defaultTasks = 8

// A site is the user's Slurm options, checked, from which scripts are made.
type site struct {
	config  prepare.Config
	options optionList
	setup   []string
	workDir string
}

func newSite(c prepare.Config) (site, error) {
	site := site{config: c}
	for _, o := range [][2]string{
		{"job-name", c.SlurmJobName}, {"partition", c.SlurmPartition}, {"account", c.SlurmAccount}, {"qos", c.SlurmQOS},
		{"time", c.SlurmTime}, {"mem", c.SlurmMem}, {"constraint", c.SlurmConstraint},
	} {
		if o[1] != "" {
			site.options = append(site.options, option{o[0], o[1]})
		}
	}
	if c.SlurmCPUs > 0 {
		site.options = append(site.options, option{"cpus-per-task", strconv.Itoa(c.SlurmCPUs)})
	}
	var extra optionList
	for _, text := range c.SlurmOption {
		name, value, err := launcher.SplitOption("slurm_option", strings.TrimPrefix(text, "#SBATCH"))
		if err != nil {
			return site, err
		}
		name = longName(name)
		if slices.Contains([]string{"array", "wrap", "wait", "test-only", "quiet"}, name) {
			return site, fmt.Errorf("--slurm_option cannot be --%s, as the launcher submits and follows the array itself; size it with --slurm_jobs and --slurm_max_running", name)
		}
		extra = append(extra, option{name, value})
	}
	site.options = site.options.Under(extra)
	if _, given := site.options.Value("clusters"); !given {
		// squeue and scancel do not read the first of these, so they must be told.
		if clusters := cmp.Or(os.Getenv("SBATCH_CLUSTERS"), os.Getenv("SLURM_CLUSTERS")); clusters != "" {
			site.options = append(site.options, option{"clusters", clusters})
		}
	}
	for _, text := range c.SlurmSetup {
		lines, err := setupLines(text)
		if err != nil {
			return site, fmt.Errorf("--slurm_setup: %w", err)
		}
		site.setup = append(site.setup, strings.TrimSpace(lines))
	}
	var err error
	site.workDir, err = os.Getwd()
	return site, err
}

// mostTasks is what the job may grow to.
func (s site) mostTasks(j launcher.Job) int {
	most := s.config.SlurmMaxJobs
	return max(s.tasks(j), min(most, cmp.Or(s.config.SlurmMaxRunning, most)))
}

// tasks is the size of the first array.
func (s site) tasks(j launcher.Job) int {
	switch c := s.config; {
	case c.SlurmJobs > 0:
		return c.SlurmJobs
	case c.SlurmMaxJobs > 0:
		return 1
	case j.Shards == 0:
		return defaultTasks
	case c.SubjobSize > 0:
		return (j.Shards-1)/c.SubjobSize + 1
	}
	return min(j.Shards, defaultTasks)
}

// array is the --array of so many tasks.
func (s site) array(tasks int) option {
	value := fmt.Sprintf("0-%d", tasks-1)
	if most := s.config.SlurmMaxRunning; most > 0 {
		value += "%" + strconv.Itoa(most)
	}
	return option{"array", value}
}

// workerScript is for an array of at most arrayLimit tasks, or at 0 for plain jobs.
func (s site) workerScript(j launcher.Job, arrayLimit int) batchScript {
	tasks := s.tasks(j)
	pattern, id := "%j", "$SLURM_JOB_ID"
	if arrayLimit > 0 {
		pattern, id = "%A_%a", "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
		s.options = s.options.Under(optionList{s.array(min(tasks, arrayLimit))})
	}
	most := s.mostTasks(j)
	sharing := min(most, cmp.Or(s.config.SlurmMaxRunning, most))
	command := launcher.Prefixed(j, shell.Line(append([]string{j.Binary}, j.Command("", sharing)...)...))
	script := s.script(j, "workers", workerName(pattern), `"$worker"`)
	script.About = "The workers of img2dataset-go. Each task claims shards until none is left."
	script.Body = slices.Concat([]string{"worker=" + workerName(id)}, script.Body, []string{
		`export GOMAXPROCS="$SLURM_CPUS_ON_NODE" # not every site confines a job to its CPUs`,
	}, s.setup, []string{checkLine(j), "exec " + command + ` --name="$worker"`})
	return script
}

func workerName(id string) string { return "slurm-" + id }

// script is what workers and coordinators share. The name of the log is given
// both as a pattern of sbatch and as a word of shell.
func (s site) script(j launcher.Job, role, logPattern, logWord string) batchScript {
	logs := launcher.LogFolder(j)
	defaults := optionList{
		{"nodes", "1"}, {"ntasks", "1"}, outputOption(logs, logPattern+".log"), {"open-mode", "append"},
		// Slurm sends this up to a minute early, and saving takes 5 s. It reaches
		// only the script's own process, which is why scripts end in exec.
		{"signal", "B:USR1@20"},
	}
	if _, refused := s.options.Value("no-requeue"); !refused {
		defaults = append(defaults, option{Name: "requeue"})
	}
	script := batchScript{
		Path:    filepath.Join(j.Folder, "slurm", role+"-"+j.ID+".sbatch"),
		Options: defaults.Under(s.options).Under(s.export(j)),
		Body:    []string{"exec >>" + shell.Word(logs) + "/" + logWord + ".log 2>&1 || exit 1"},
	}
	if _, elsewhere := s.options.Value("chdir"); !elsewhere {
		script.Body = append(script.Body, "cd "+shell.Word(s.workDir))
	}
	return script
}

// export lets Job.Env through where the user or the site exports only some variables.
func (s site) export(j launcher.Job) optionList {
	given, _ := s.options.Value("export")
	names := strings.Split(cmp.Or(given, os.Getenv("SBATCH_EXPORT"), "ALL"), ",")
	if len(j.Env) == 0 || strings.EqualFold(names[0], "ALL") {
		return nil
	}
	if strings.EqualFold(names[0], "NONE") || strings.EqualFold(names[0], "NIL") {
		names = nil
	}
	for _, variable := range j.Env {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return optionList{{"export", strings.Join(names, ",")}}
}

// showScript is a dry run's text: itself a script that sbatch takes.
func showScript(j launcher.Job, script batchScript, submissions ...[]string) string {
	text := script.Text() + "\n# This is saved, and submitted by:\n"
	for _, command := range slices.Insert(submissions, 0, []string{"mkdir", "-p", launcher.LogFolder(j)}) {
		text += "#   " + shell.Line(command...) + "\n"
	}
	return text
}

// setupLines returns the shell for one --slurm_setup: the content of a file of
// shell, a call of any other program, or else the text itself.
func setupLines(text string) (string, error) {
	info, err := os.Stat(text)
	if err != nil || !info.Mode().IsRegular() {
		if regexp.MustCompile(`^[\w./-]+\.(ba)?sh$`).MatchString(text) {
			return "", fmt.Errorf("there is no file %s; for one that only the nodes have, give 'source %[1]s'", text)
		}
		return text, nil
	}
	const most = 1 << 20 // sbatch takes scripts of a few MB
	data, err := textfile.Read(text, most)
	switch {
	case err != nil:
		return "", err
	case len(data) < most && isShell(data):
		return strings.ReplaceAll(string(data), "\r\n", "\n"), nil
	case info.Mode()&0o111 == 0:
		return "", fmt.Errorf("%s is neither a short file of shell nor executable; give the line that runs it", text)
	}
	path, err := filepath.Abs(text)
	return shell.Word(path), err
}

// isShell reports whether a file is text, and names no interpreter but one that bash can stand in for.
func isShell(data []byte) bool {
	if bytes.IndexByte(data, 0) >= 0 {
		return false
	}
	firstLine, _, _ := bytes.Cut(data, []byte("\n"))
	return !bytes.HasPrefix(firstLine, []byte("#!")) || regexp.MustCompile(`[/ ](ba|da|k|z)?sh(\s|$)`).Match(firstLine)
}
