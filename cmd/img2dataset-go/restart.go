package main

import (
	"encoding/json"
	"os"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker"
)

// earlierVariable carries an earlierRun from a process to the one that replaces it.
const earlierVariable = "IMG2DATASET_GO_EARLIER_RUN"

// An earlierRun is what a worker did before it started afresh, for its summary.
type earlierRun struct {
	Start    time.Time
	Progress worker.Progress
}

// addEarlierRun adds to p, and to the screen's time, what the processes before
// this one did.
func (s *screen) addEarlierRun(p *worker.Progress) {
	var earlier earlierRun
	if json.Unmarshal([]byte(os.Getenv(earlierVariable)), &earlier) != nil {
		return // there were none
	}
	s.start = earlier.Start
	p.AddShards(earlier.Progress)
}

// startAfresh replaces this process by a new one with the same arguments, which
// ends a thread that hangs. It returns only if that cannot be done.
func (s *screen) startAfresh(p worker.Progress) {
	self, err := os.Executable()
	if err != nil {
		return
	}
	earlier, err := json.Marshal(earlierRun{s.start, p})
	if err != nil || os.Setenv(earlierVariable, string(earlier)) != nil {
		return
	}
	s.close()
	_ = syscall.Exec(self, os.Args, os.Environ()) // the caller reports why it was needed
}
