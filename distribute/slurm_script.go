package distribute

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// defaultSlurmJobs is a number of tasks that shares a large job out, and that
// sites allow without asking.
const defaultSlurmJobs = 8

// A slurmSite is the user's Slurm options, checked, from which scripts are made.
type slurmSite struct {
	config  prepare.Config
	options slurm.Options
	setup   []string
	workDir string
}

func newSlurmSite(c prepare.Config) (slurmSite, error) {
	site := slurmSite{config: c}
	for _, o := range [][2]string{
		{"job-name", c.SlurmJobName}, {"partition", c.SlurmPartition}, {"account", c.SlurmAccount}, {"qos", c.SlurmQOS},
		{"time", c.SlurmTime}, {"mem", c.SlurmMem}, {"constraint", c.SlurmConstraint},
	} {
		if o[1] != "" {
			site.options = append(site.options, slurm.Option{Name: o[0], Value: o[1]})
		}
	}
	if c.SlurmCPUs > 0 {
		site.options = append(site.options, slurm.Option{Name: "cpus-per-task", Value: strconv.Itoa(c.SlurmCPUs)})
	}
	var extra slurm.Options
	for _, text := range c.SlurmOption {
		name, value, err := splitOption("slurm_option", strings.TrimPrefix(text, "#SBATCH"))
		if err != nil {
			return site, err
		}
		if name = slurm.Long(name); slices.Contains([]string{"array", "wrap", "wait", "test-only", "quiet"}, name) {
			return site, fmt.Errorf("--slurm_option cannot be --%s, as the launcher submits and follows the array itself; size it with --slurm_jobs and --slurm_max_running", name)
		}
		extra = append(extra, slurm.Option{Name: name, Value: value})
	}
	site.options = site.options.Under(extra)
	for _, text := range c.SlurmSetup {
		if info, err := os.Stat(text); err == nil && info.Mode().IsRegular() {
			data, err := os.ReadFile(text)
			if err != nil {
				return site, fmt.Errorf("--slurm_setup: %w", err)
			}
			text = strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
		} else if regexp.MustCompile(`^[\w./-]+\.(ba)?sh$`).MatchString(text) {
			return site, fmt.Errorf("--slurm_setup: there is no file %s; for one that only the nodes have, give 'source %[1]s'", text)
		}
		site.setup = append(site.setup, strings.TrimSpace(text))
	}
	var err error
	site.workDir, err = os.Getwd()
	return site, err
}

// splitOption reads another program's option as people write it: --name=value,
// --name value, name=value, -n value or -nvalue. The value is taken as it is.
func splitOption(flag, text string) (name, value string, err error) {
	part := regexp.MustCompile(`(?s)^\s*(?:-([A-Za-z])[ =]?|(?:--)?([A-Za-z][\w.-]*)(?:=|[ \t]+|$))(.*)$`).FindStringSubmatch(text)
	if part == nil {
		return "", "", fmt.Errorf("--%s cannot be %q; give one option, as --name or --name=value, and repeat the flag for more", flag, text)
	}
	return part[1] + part[2], part[3], nil
}

// tasks is the size of the array.
func (s slurmSite) tasks(j Job) int {
	switch c := s.config; {
	case c.SlurmJobs > 0:
		return c.SlurmJobs
	case j.Shards == 0:
		return defaultSlurmJobs
	case c.SubjobSize > 0:
		return (j.Shards-1)/c.SubjobSize + 1
	}
	return min(j.Shards, defaultSlurmJobs)
}

// array is the --array of so many tasks.
func (s slurmSite) array(tasks int) slurm.Option {
	value := fmt.Sprintf("0-%d", tasks-1)
	if most := s.config.SlurmMaxRunning; most > 0 {
		value += "%" + strconv.Itoa(most)
	}
	return slurm.Option{Name: "array", Value: value}
}

// workerScript is for an array of at most arrayLimit tasks, or at 0 for plain jobs.
func (s slurmSite) workerScript(j Job, arrayLimit int) slurm.Script {
	tasks := s.tasks(j)
	pattern, id := "%j", "$SLURM_JOB_ID"
	if arrayLimit > 0 {
		pattern, id = "%A_%a", "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
		s.options = s.options.Under(slurm.Options{s.array(min(tasks, arrayLimit))})
	}
	sharing := min(tasks, cmp.Or(s.config.SlurmMaxRunning, tasks))
	command := prefixed(j, shellLine(append([]string{j.Binary}, j.Command("", sharing)...)...))
	script := s.script(j, "workers", slurmName(pattern), `"$worker"`)
	script.About = "The workers of img2dataset-go. Each task claims shards until none is left."
	script.Body = slices.Concat([]string{"worker=" + slurmName(id)}, script.Body, []string{
		`export GOMAXPROCS="$SLURM_CPUS_ON_NODE" # not every site confines a job to its CPUs`,
	}, s.setup, []string{"exec " + command + ` --name="$worker"`})
	return script
}

func slurmName(id string) string { return "slurm-" + id }

// script is what workers and coordinators share. The name of the log is given
// both as a pattern of sbatch and as a word of shell.
func (s slurmSite) script(j Job, role, logPattern, logWord string) slurm.Script {
	logs := logsOf(j)
	defaults := slurm.Options{
		{Name: "nodes", Value: "1"}, {Name: "ntasks", Value: "1"}, slurm.Output(logs, logPattern+".log"), {Name: "open-mode", Value: "append"},
		// Slurm sends this up to a minute early, and saving takes 5 s. It reaches
		// only the script's own process, which is why scripts end in exec.
		{Name: "signal", Value: "B:USR1@20"},
	}
	if _, refused := s.options.Value("no-requeue"); !refused {
		defaults = append(defaults, slurm.Option{Name: "requeue"})
	}
	script := slurm.Script{
		Path:    filepath.Join(j.Folder, "slurm", role+"-"+j.ID+".sbatch"),
		Options: defaults.Under(s.options).Under(s.export(j)),
		Body:    []string{"exec >>" + shellWord(logs) + "/" + logWord + ".log 2>&1 || exit 1"},
	}
	if _, elsewhere := s.options.Value("chdir"); !elsewhere {
		script.Body = append(script.Body, "cd "+shellWord(s.workDir))
	}
	return script
}

// export lets Job.Env through where the user or the site exports only some variables.
func (s slurmSite) export(j Job) slurm.Options {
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
	return slurm.Options{{Name: "export", Value: strings.Join(names, ",")}}
}

func logsOf(j Job) string { return filepath.Join(j.Folder, "logs") }

// prefixed puts --worker_prefix, which is shell, before a command.
func prefixed(j Job, command string) string {
	return strings.TrimSpace(strings.TrimSpace(j.Config.WorkerPrefix) + " " + command)
}

// showScript is a dry run's text: itself a script that sbatch takes.
func showScript(j Job, script slurm.Script, submissions ...[]string) string {
	text := script.Text() + "\n# This is saved, and submitted by:\n"
	for _, command := range slices.Insert(submissions, 0, []string{"mkdir", "-p", logsOf(j)}) {
		text += "#   " + shellLine(command...) + "\n"
	}
	return text
}
