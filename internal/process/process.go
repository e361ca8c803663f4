// Package process tells whether another process on this machine has died.
package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// An ID tells a process apart from every other that ever ran, so that others on
// the same machine can see at once that it died. Without Linux's /proc it is
// the zero value, which is never known to be dead.
type ID struct {
	Space   string `json:"space"` // the boot and the pid namespace
	PID     int    `json:"pid"`
	Started string `json:"started"` // in ticks since boot, as pids are reused
}

// Self returns the ID of this process.
func Self() ID {
	started, err := startOf(os.Getpid())
	if err != nil || pidSpace() == "" {
		return ID{}
	}
	return ID{Space: pidSpace(), PID: os.Getpid(), Started: started}
}

func pidSpace() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, linkErr := os.Readlink("/proc/self/ns/pid")
	if err != nil || linkErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
}

// startOf returns when a process started, or "" if it has ended.
func startOf(pid int) (string, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	// The name, in brackets, may hold spaces; fields 3 and up follow it.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const state, startTime = 0, 19 // fields 3 and 22
	if err != nil || len(fields) <= startTime || fields[state] == "Z" {
		return "", err
	}
	return fields[startTime], nil
}

// KnownDead reports whether the process ran on this machine and has ended.
func (p ID) KnownDead() bool {
	if p.Space == "" || p.Space != pidSpace() {
		return false
	}
	started, err := startOf(p.PID)
	return err == nil && started != p.Started
}
