//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// usage is what a whole process tree took.
type usage struct {
	began      time.Time
	wall, cpu  float64 // seconds
	server     float64 // seconds of CPU that this process, the stand-in web, took meanwhile
	peak       float64 // MiB of all its processes together, with shared pages counted once
	peakSingle float64 // MiB of the largest, as the kernel recorded it
	output     string  // both streams
	cutOff     bool    // killed for taking too long
}

func measure(env []string, argv ...string) (usage, error) { return measureWithin(0, env, argv...) }

// measureWithin kills the process and its children after a limit, unless that is zero.
func measureWithin(limit time.Duration, env []string, argv ...string) (usage, error) {
	// Orphans then become our children, so their CPU is counted too.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return usage{}, err
	}
	syscall.Sync() // or its first fsync would wait for what earlier runs wrote
	var output strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &output, &output
	var deadline <-chan time.Time
	if limit > 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		deadline = time.After(limit)
	}
	u, before, serverBefore := usage{began: time.Now()}, cpuOf(syscall.RUSAGE_CHILDREN), cpuOf(syscall.RUSAGE_SELF)
	if err := cmd.Start(); err != nil {
		return u, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-tick:
			total, largest := treeMemory(cmd.Process.Pid)
			u.peak, u.peakSingle = max(u.peak, total), max(u.peakSingle, largest)
		case <-deadline:
			u.cutOff = true
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may just have ended
		case err := <-ended:
			u.output = output.String()
			u.wall = time.Since(u.began).Seconds()
			for reaped := error(nil); !errors.Is(reaped, syscall.ECHILD); {
				_, reaped = syscall.Wait4(-1, nil, 0, nil)
			}
			u.cpu, u.server = cpuOf(syscall.RUSAGE_CHILDREN)-before, cpuOf(syscall.RUSAGE_SELF)-serverBefore
			if err != nil {
				return u, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, &output)
			}
			return u, nil
		}
	}
}

func cpuOf(who int) float64 {
	var r syscall.Rusage
	_ = syscall.Getrusage(who, &r) // it cannot fail for these arguments
	return time.Duration(r.Utime.Nano() + r.Stime.Nano()).Seconds()
}

// treeMemory skips any process that ends while it looks.
func treeMemory(pid int) (total, largest float64) {
	total, largest = mebibytes(pid, "smaps_rollup", "Pss:"), mebibytes(pid, "status", "VmHWM:")
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			id, _ := strconv.Atoi(child)
			t, l := treeMemory(id)
			total, largest = total+t, max(largest, l)
		}
	}
	return total, largest
}

func mebibytes(pid int, file, label string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), "\n"+label)
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024
}
