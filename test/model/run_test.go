package model_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

// patience is shorter than the harness's, which would not print the sequence.
const patience = 100 * time.Second

// A mishap is what befalls one command. At most one of its causes is set.
type mishap struct {
	killAfter     time.Duration
	killAtRequest int
	killAtChange  int // of the names in the folder: unlike a time, that follows a slow machine
	fullDisk      bool
	freePages     int64
}

func (m mishap) String() string {
	switch {
	case m.killAfter > 0:
		return fmt.Sprint(", to be killed after ", m.killAfter)
	case m.killAtRequest > 0:
		return fmt.Sprint(", to be killed at request ", m.killAtRequest)
	case m.killAtChange > 0:
		return fmt.Sprint(", to be killed at change ", m.killAtChange)
	case m.fullDisk:
		return fmt.Sprintf(", with %d pages free", m.freePages)
	}
	return ""
}

func (s *sequence) chooseMishap(c *command) mishap {
	mayFetch := !s.exports && c.kind != removing && c.kind != verifying
	switch n := s.random.IntN(100); {
	case n < 7:
		return mishap{killAfter: time.Duration(10+s.random.IntN(300)) * time.Millisecond}
	case n < 15 && mayFetch:
		return mishap{killAtRequest: 1 + s.random.IntN(1+s.random.IntN(12))}
	case n < 32:
		return mishap{killAtChange: 1 + s.random.IntN(1+s.random.IntN(16))}
	case n < 42:
		return mishap{fullDisk: true, freePages: s.random.Int64N(1 + s.random.Int64N(40))}
	}
	return mishap{}
}

func onFullDisk(commands []*command) bool {
	return slices.ContainsFunc(commands, func(c *command) bool { return c.mishap.fullDisk })
}

// run starts the commands a moment apart, and waits until their workers have ended too.
func (s *sequence) run(commands []*command) {
	for _, c := range commands {
		if c.mishap.fullDisk {
			var disk syscall.Statfs_t
			s.Must(syscall.Statfs(s.disk.Dir, &disk))
			s.disk.Grow((int64(disk.Blocks-disk.Bfree) + c.mishap.freePages) * int64(disk.Bsize)) //nolint:unconvert // not on macOS
			defer s.disk.Grow(roomyDisk)
		}
	}
	defer s.web.stopWatching()
	var processes []*e2e.Process
	var killers sync.WaitGroup
	var ended, hung atomic.Bool
	for i, c := range commands {
		if i > 0 {
			delay := time.Duration(s.random.IntN(1+s.random.IntN(120))) * time.Millisecond
			s.note("# the next two run at once, %v apart", delay)
			time.Sleep(delay)
		}
		p := s.Start(c.args...)
		processes = append(processes, p)
		s.web.atRequest(c.mishap.killAtRequest, p.KillGroup)
		killers.Go(func() { s.killInTime(p, c.mishap, &ended, &hung) })
	}
	for i, c := range commands {
		c.Result = processes[i].Wait()
		s.Await("its workers have ended", func() bool { return syscall.Kill(-processes[i].Process.Pid, 0) != nil })
		s.noteResult(c)
	}
	ended.Store(true)
	killers.Wait()
	if hung.Load() {
		s.fail("a command hangs: it was killed after %v", patience)
	}
}

func (s *sequence) killInTime(p *e2e.Process, m mishap, ended, hung *atomic.Bool) {
	start := time.Now()
	names := s.fileNames("")
	for changes := 0; !ended.Load(); time.Sleep(time.Millisecond) {
		if m.killAtChange > 0 {
			previous := names
			names = s.fileNames("")
			if !slices.Equal(names, previous) {
				changes++
			}
		}
		isLate := time.Since(start) > patience
		timeHasCome := m.killAfter > 0 && time.Since(start) >= m.killAfter
		changeHasCome := m.killAtChange > 0 && changes >= m.killAtChange
		if isLate {
			hung.Store(true)
		}
		if isLate || timeHasCome || changeHasCome {
			p.KillGroup()
			return
		}
	}
}

func (s *sequence) noteResult(c *command) {
	short := strings.NewReplacer(s.out, "out", s.Dir+"/", "", e2e.Binary(), "img2dataset-go", "\n", "\n    ")
	outcome := fmt.Sprint("exit ", c.Code)
	if c.Code < 0 {
		outcome = "killed"
	}
	s.note("$ %s\n  => %s%v", short.Replace(strings.Join(c.args, " ")), outcome, c.mishap)
	if output := strings.TrimSpace(c.Stdout + c.Stderr); output != "" {
		s.note("    %s", short.Replace(output))
	}
}

func (s *sequence) readStatus() {
	var status struct{ Unfinished []string }
	result := s.Start("status", s.out, "--json").Wait()
	err := json.Unmarshal([]byte(result.Stdout), &status)
	isDataset := s.has("_job/config.json") && !s.has(overwriteRecord)
	if isDataset && (err != nil || result.Code != 0) {
		s.fail("status fails: exit %d, %s%s", result.Code, result.Stdout, result.Stderr)
	}
	s.unfinished = status.Unfinished
	if len(s.unfinished) > 0 {
		s.note("# status lists %q", s.unfinished)
	}
}
