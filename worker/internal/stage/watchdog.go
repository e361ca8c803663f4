package stage

import (
	"context"
	"runtime"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
)

// Watch calls Task.Hung for rows that take longer than --picture_timeout, until
// ctx ends. Nothing can interrupt such a row, so its thread is lost.
func (r *Runner) Watch(ctx context.Context) {
	if r.timeout == 0 {
		return
	}
	step := min(r.timeout/4+time.Millisecond, time.Second)
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	// A codec in WebAssembly cannot be preempted, so one that hangs stops all Go
	// code at the next collection, this watchdog too. Then only the kernel can help.
	var backstop *cpuAlarm
	if process.Owned(ctx) {
		backstop = newCPUAlarm()
		defer backstop.stop()
	}
	for {
		backstop.set(r.timeout + time.Duration(runtime.NumCPU())*2*time.Second)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for i := range r.threads {
			r.threads[i].check(step, r.timeout)
		}
	}
}

func (t *Thread) check(step, timeout time.Duration) {
	task := t.task.Load()
	if task == nil {
		return
	}
	elapsed := t.watch.Advance(step)
	if elapsed > timeout && t.task.CompareAndSwap(task, nil) {
		task.Hung()
	}
}
