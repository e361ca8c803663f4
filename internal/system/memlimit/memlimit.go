// Package memlimit finds out how much memory this process may use.
package memlimit

import (
	"cmp"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// unknown stands in where not even the machine's memory can be read.
const unknown = 1 << 50

// Detect returns the least of the cgroup's limit (v1 or v2), Slurm's allocation
// and the machine's memory, in bytes.
func Detect() int64 {
	limit := int64(unknown)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		bytes, err := provider()
		if err == nil && bytes > 0 && bytes <= math.MaxInt64 {
			limit = min(limit, int64(bytes))
		}
	}
	if allocated := fromSlurm(os.Getenv); allocated > 0 {
		limit = min(limit, allocated)
	}
	return limit
}

// fromSlurm returns this task's share of the job's memory on the node, or 0. Many
// sites enforce it by polling, and then no cgroup shows it.
func fromSlurm(getenv func(string) string) int64 {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(getenv(name), 10, 32) // 0 if it is not set
		return max(n, 0)
	}
	cpus := cmp.Or(number("SLURM_CPUS_ON_NODE"), number("SLURM_CPUS_PER_TASK"), 1)
	gpus := number("SLURM_GPUS_ON_NODE")
	mebibytes := cmp.Or(number("SLURM_MEM_PER_NODE"), number("SLURM_MEM_PER_CPU")*cpus, number("SLURM_MEM_PER_GPU")*gpus)
	return mebibytes << 20 / mostTasks(getenv("SLURM_STEP_TASKS_PER_NODE"))
}

// mostTasks reads a list such as "4(x2),3", which only srun sets.
func mostTasks(perNode string) int64 {
	most := int64(1)
	for item := range strings.SplitSeq(perNode, ",") {
		count, _, _ := strings.Cut(item, "(")
		tasks, _ := strconv.ParseInt(count, 10, 32)
		most = max(most, tasks)
	}
	return most
}
