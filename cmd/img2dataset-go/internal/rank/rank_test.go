package rank

import (
	"fmt"
	"strings"
	"testing"
)

func TestDetect(t *testing.T) {
	array := func(id, first, last, count int) string {
		return fmt.Sprintf("SLURM_ARRAY_TASK_ID=%d SLURM_ARRAY_TASK_MIN=%d SLURM_ARRAY_TASK_MAX=%d SLURM_ARRAY_TASK_COUNT=%d SLURM_PROCID=0 ", id, first, last, count)
	}
	for _, tc := range []struct {
		env   string
		given int
		want  string
	}{
		{"", 0, "found no"},
		{"SLURM_PROCID=0 SLURM_NTASKS=4", 0, "found no"},
		{"SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3", 0, "2 of 3"},
		{"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", 0, "5 of 8"},
		{"JOB_COMPLETION_INDEX=3", 5, "3 of 5"},
		{"JOB_COMPLETION_INDEX=3", 0, "completions"},
		{"JOB_COMPLETION_INDEX=1 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2", 4, "3 of 4"},
		{array(2, 0, 3, 4), 0, "2 of 4"},
		{array(4, 1, 4, 4), 0, "0 of 4"},
		{array(4, 4, 4, 1), 4, "0 of 4"},
		{array(4, 0, 4, 3) + "SLURM_ARRAY_TASK_STEP=2", 0, "2 of 3"},
		{array(1, 0, 1, 2) + "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3", 0, "5 of 6"},
		{array(5, 1, 9, 3), 0, "with gaps"},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(tc.env) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		rank, size, err := Detect(func(name string) string { return env[name] }, tc.given)
		if got := fmt.Sprint(rank, " of ", size, " ", err); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", tc.env, got, tc.want)
		}
	}
}
