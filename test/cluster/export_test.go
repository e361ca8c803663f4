package cluster

import "slices"

// The nodes have another working folder, so the sources' relative names must not reach them.
func detachExport(w *world) {
	export := func(output string, flags ...string) []string {
		return slices.Concat([]string{"export", "local", "local/*.tar", "--output_folder", output, "--shuffle", "--number_sample_per_shard", "50"}, flags)
	}
	w.Run(export("here")...)
	args := export(awkward, w.slurm("--slurm_jobs", "2", "--incremental_mode", "overwrite", "--worker_prefix", modest)...)
	w.Start(append(slices.Clone(args), "--dry_run")...).Expect(0, "#SBATCH")
	w.absent(awkward)
	w.detach(args...)
	w.awaitLog(awkward, `"successes":432`)
	w.Same("here", awkward)
	w.awaitEmptyQueue()
}
