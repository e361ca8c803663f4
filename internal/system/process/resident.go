package process

import (
	"fmt"
	"os"
)

// Resident returns the bytes of memory that a process holds, or 0 without
// Linux's /proc.
func Resident(pid int) int64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var mapped, resident int64
	_, _ = fmt.Sscan(string(statm), &mapped, &resident)
	return resident * int64(os.Getpagesize())
}
