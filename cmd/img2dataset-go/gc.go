package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// tuneCollector sets the garbage collector for a command line, unless GOGC does.
func tuneCollector(args []string) {
	if os.Getenv("GOGC") != "" {
		return
	}
	percent := 100
	if len(args) > 0 && args[0] == "worker" {
		percent = 50 // the heap is mostly pooled bodies, which cost nothing to scan
	}
	// Collecting a heap of a few MiB only delays the first request. So the next
	// collection waits for about 20 MiB, and the percentage holds from then on.
	debug.SetGCPercent(500)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, percent)
}
