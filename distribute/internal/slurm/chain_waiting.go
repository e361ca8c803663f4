package slurm

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
)

// A coordinator that waits in the queue cannot pass its scancel on to the workers.
// So it leaves them a script that asks after it, which their batch scripts run
// until a supervisor removes it.

// checkPeriod is in seconds.
const checkPeriod = 10

func checkPath(j launcher.Job) string {
	return filepath.Join(j.Folder, "slurm", "waiting-"+j.ID, "check.sh")
}

// checkLine is the workers' side, for their batch script.
func checkLine(j launcher.Job) string {
	return fmt.Sprintf("while sleep %d && kill -0 $$; do [ ! -e %s ] || sh %[2]s || :; done 2>/dev/null & # while a coordinator is pending",
		checkPeriod, shell.Word(checkPath(j)))
}

// leaveCheck has the workers cancelled if the job id is, before it has taken them over.
func (c Chain) leaveCheck(ctx context.Context, id string) {
	workers := newClient(c.site.workerScript(c.job, 1), nil)
	queue, err := workers.Queue(ctx)
	var ids []string
	for _, t := range queue {
		if t.Runs(workers.script) && t.isLive() && !slices.Contains(ids, t.JobID) {
			ids = append(ids, t.JobID)
		}
	}
	if len(ids) > 0 {
		ask := c.client.command("squeue", "--noheader", "--states=all", "--jobs="+id, "--format=%T")
		err = batchScript{Path: checkPath(c.job), About: "Cancels the workers if their pending coordinator was cancelled.", Body: []string{
			fmt.Sprintf(`turn=$(($(date +%%s) / %d))`, checkPeriod),
			`mkdir "$0.$turn" || exit 0 # one task asks for all`,
			`rmdir "$0.$((turn - 2))"`,
			`case $(` + shell.Line(ask...) + ` 2>&1) in`,
			`*CANCELLED* | *'Invalid job id'*) ` + shell.Line(workers.command("scancel", ids...)...) + ` ;;`,
			`esac`,
		}}.Save()
	}
	if err != nil {
		c.job.Notify(fmt.Sprintf("if job %s is cancelled while it is pending, the workers will go on: %v", id, err))
	}
}
