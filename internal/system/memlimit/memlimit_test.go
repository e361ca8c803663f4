package memlimit

import (
	"strings"
	"testing"
)

func TestFromSlurm(t *testing.T) {
	for variables, wantMiB := range map[string]int64{
		"":                  0,
		"MEM_PER_NODE=2048": 2048,
		"MEM_PER_NODE=0":    0, // all of the node
		"MEM_PER_NODE=lots": 0,
		"MEM_PER_CPU=500":   500,
		"MEM_PER_CPU=500 CPUS_ON_NODE=4 CPUS_PER_TASK=2":  2000,
		"MEM_PER_GPU=8000 GPUS_ON_NODE=2":                 16000,
		"MEM_PER_NODE=4000 TASKS_PER_NODE=4":              4000, // a batch script is one process
		"MEM_PER_NODE=4000 STEP_TASKS_PER_NODE=3,4(x2),1": 1000,
	} {
		env := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			env["SLURM_"+name] = value
		}
		if got := fromSlurm(func(name string) string { return env[name] }); got != wantMiB<<20 {
			t.Errorf("%q gives %d MiB, want %d", variables, got>>20, wantMiB)
		}
	}
}

func TestTheLeastLimitCounts(t *testing.T) {
	t.Setenv("SLURM_MEM_PER_NODE", "100")
	if got := Detect(); got != 100<<20 {
		t.Errorf("got %d under Slurm's 100 MiB", got)
	}
	t.Setenv("SLURM_MEM_PER_NODE", "500000000")
	if got := Detect(); got >= 500_000_000<<20 {
		t.Errorf("got %d, which is more than the machine has", got)
	}
}
