// Package rank finds a process's place among those that Slurm, MPI or Kubernetes started.
package rank

import (
	"errors"
	"fmt"
	"strconv"
)

// Detect reads the rank and the world size from the environment. A job array
// whose tasks each run srun or mpirun counts as one world. A given worldSize,
// if not 0, takes the place of the detected one, so that some tasks of an array
// can be submitted again.
func Detect(getenv func(string) string, worldSize int) (rank, size int, err error) {
	number := func(name string) (int, bool) {
		n, err := strconv.Atoi(getenv(name))
		return n, err == nil && n >= 0
	}
	size, found := 1, false
	// mpirun comes first: under Slurm its processes inherit the variables of its
	// daemon's step. And a plain batch script has SLURM_PROCID and SLURM_NTASKS
	// too; only srun sets the step's count.
	for _, names := range [][2]string{
		{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMI_RANK", "PMI_SIZE"}, {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	} {
		r, hasRank := number(names[0])
		if n, hasSize := number(names[1]); hasRank && hasSize && r < n {
			rank, size, found = r, n, true
			break
		}
	}
	task, inArray := number("SLURM_ARRAY_TASK_ID")
	index, indexed := number("JOB_COMPLETION_INDEX")
	switch {
	case indexed && !inArray && worldSize == 0:
		return 0, 0, errors.New("a Kubernetes pod knows its index but not how many there are; give --world_size, equal to the Job's completions")
	case indexed && !inArray:
		return index*size + rank, worldSize, nil
	case !inArray && !found:
		return 0, 0, errors.New("--rank auto found no Slurm array task, srun, mpirun or indexed Kubernetes Job around this process; give --rank and --world_size as numbers")
	case worldSize > 0 && inArray:
		return (task*size + rank) % worldSize, worldSize, nil
	case worldSize > 0:
		return rank, worldSize, nil
	case !inArray:
		return rank, size, nil
	}
	first, _ := number("SLURM_ARRAY_TASK_MIN")
	last, _ := number("SLURM_ARRAY_TASK_MAX")
	count, _ := number("SLURM_ARRAY_TASK_COUNT")
	step, _ := number("SLURM_ARRAY_TASK_STEP")
	step = max(step, 1)
	if (last-first)/step+1 != count {
		return 0, 0, fmt.Errorf("--rank auto cannot number an array of %d tasks with gaps between %d and %d; give --world_size too", count, first, last)
	}
	// The remainder, and not the distance from the first, so that a task keeps its
	// rank when it is submitted again with --world_size.
	return task/step%count*size + rank, count * size, nil
}
