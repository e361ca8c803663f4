package slurm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
)

const listing = `CLUSTER: other
7|0|RUNNING|0|1|N/A|n1|None|c|/a|b/workers-1.sbatch|
7|1|FAILED|32512|0|N/A|n2|NonZeroExitCode|c|/new
line/workers-1.sbatch|
7|2|FAILED|9|0|N/A|n2|JobLaunchFailure|c|/a/workers-1.sbatch|
7|3|FAILED|2:0|0|N/A|n2|NonZeroExitCode|c|/a/workers-1.sbatch|
7|4|FAILED|0:53|0|N/A|n2|RaisedSignal:53|c|/a/workers-1.sbatch|
7|5|CANCELLED|0|0|N/A|n/a|None|c|/a/workers-1.sbatch|
8|N/A|COMPLETING|0|0|2026-01-02T03:04:05|n3|None|c|/a/workers-2.sbatch|
9|N/A|SUSPENDED|0|0|None|n3|ReqNodeNotAvail, UnavailableNodes:n[1-2]|c|(null)|
`

func TestQueue(t *testing.T) {
	type summary struct {
		id              string
		phase           launcher.State
		exitCode        int
		ours, preempted bool
	}
	want := []summary{
		{"7_0", launcher.Running, -1, true, false}, {"7_1", launcher.Ended, 127, true, false}, {"7_2", launcher.Ended, -1, true, false}, {"7_3", launcher.Ended, 2, true, false},
		{"7_4", launcher.Ended, -1, true, false}, {"7_5", launcher.Ended, -1, true, false}, {"8", launcher.Running, -1, false, true}, {"9", launcher.Pending, -1, false, false},
	}
	var got []summary
	for _, task := range parseQueue(listing) {
		got = append(got, summary{task.ID, task.Phase(), task.ExitCode, task.Runs(batchScript{Path: "/x/workers-1.sbatch"}), task.Preempted})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func FuzzQueue(f *testing.F) {
	f.Add(listing)
	f.Fuzz(func(t *testing.T, out string) {
		for _, task := range parseQueue(out) {
			// Ids go to scancel and into the names of files.
			if task.JobID == "" || strings.Trim(task.ID, "0123456789_") != "" || task.ExitCode < -1 || task.ExitCode > 255 {
				t.Fatalf("%q gives %+v", out, task)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	for config, want := range map[string]siteLimits{
		"": {1001, 5 * time.Minute},
		"MaxArraySize            = 0\nMinJobAge               = 10 sec":                          {0, 10 * time.Second},
		"MaxArraySize = 9000\nMinJobAge = 0 sec\nSchedulerParameters = defer,max_array_tasks=50": {50, 5 * time.Minute},
	} {
		if got := parseLimits(config); got != want {
			t.Errorf("%q gives %v, want %v", config, got, want)
		}
	}
}

func TestOnlyLimitsOfOneJobAreHopeless(t *testing.T) {
	for want, reasons := range map[outlook][]string{
		queued:   {"None", "Priority", "Resources", "Dependency", "JobArrayTaskLimit", "QOSMaxCpuPerUserLimit", "AssocMaxJobsLimit", "AssocGrpCPURunMinutesLimit", "MaxCpuPerAccount"},
		stalled:  {"InvalidAccount", "JobHeldAdmin", "PartitionDown", "ReqNodeNotAvail, Reserved for maintenance", "AssocGrpBillingMinutes"},
		hopeless: {"PartitionConfig", "QOSMaxWallDurationPerJobLimit", "AssocMaxCpuPerJobLimit", "QOSMaxMemoryPerNode", "QOSMinGRES", "InvalidQOS", "BadConstraints"},
		broken:   {"launch failed requeued held", "JobHoldMaxRequeue"},
	} {
		for _, reason := range reasons {
			if got, why := explainReason(reason); got != want || (why == "") != (want == queued) {
				t.Errorf("%s gives %v, %q; want %v", reason, got, why, want)
			}
		}
	}
}

func TestStaleVariablesAreDropped(t *testing.T) {
	kept := []string{"PATH=/bin", "SLURM_CONF=/c", "SBATCH_ACCOUNT=a"}
	options := optionList{{"time", "1"}, {"job-name", "x"}}
	inJob := append(slices.Clone(kept), "SLURM_JOB_ID=1", "SLURM_MEM_PER_CPU=1", "SBATCH_TIMELIMIT=9", "SBATCH_JOB_NAME=y", "SCANCEL_INTERACTIVE=1")
	if got := withoutStale(inJob, options); !slices.Equal(got, kept) {
		t.Errorf("in a job: %q", got)
	}
	if got := withoutStale([]string{"SLURM_HINT=nomultithread"}, options); len(got) != 1 {
		t.Errorf("outside a job, the user's own setting was dropped")
	}
}
