// Package process tells whether a process on this machine has died, how much memory it
// holds, and whether some work has this one to itself.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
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
func Self() ID { return self() }

var self = sync.OnceValue(func() ID {
	space := pidSpace()
	started, err := startOf(os.Getpid())
	if err != nil || space == "" {
		return ID{}
	}
	return ID{Space: space, PID: os.Getpid(), Started: started}
})

func pidSpace() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, linkErr := os.Readlink("/proc/self/ns/pid")
	// In some containers /proc shows another namespace, whose pids are not ours.
	if self, _ := os.Readlink("/proc/self"); err != nil || linkErr != nil || self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
}

// startOf returns when a process started, or "" if it has ended.
func startOf(pid int) (string, error) {
	// Not /proc/PID/stat, which an emulator makes up for the process itself.
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/stat", pid))
	// Shared machines often hide other users' processes in /proc.
	if errors.Is(err, fs.ErrNotExist) && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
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
	if p.Space == "" || p.Space != self().Space || p == self() {
		return false
	}
	started, err := startOf(p.PID)
	return err == nil && started != p.Started
}

// Resident returns the bytes of memory that a process holds, or 0 without
// Linux's /proc.
func Resident(pid int) int64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var mapped, resident int64
	_, _ = fmt.Sscan(string(statm), &mapped, &resident)
	return resident * int64(os.Getpagesize())
}

type ownKey struct{}

// Own marks the context of work that has the process to itself. Such work may
// change settings of the whole process, which a library must leave to its caller.
func Own(ctx context.Context) context.Context { return context.WithValue(ctx, ownKey{}, true) }

// Owned reports whether Own has marked the context.
func Owned(ctx context.Context) bool { return ctx.Value(ownKey{}) != nil }
