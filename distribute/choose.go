package distribute

import (
	"fmt"
	"os/exec"

	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// chooseLauncher returns the launcher to use, and whether its workers each have
// a machine or an allocation to themselves. It checks the launcher's options,
// and starts nothing.
func chooseLauncher(config prepare.Config, opts Options) (launcher Launcher, cluster bool, err error) {
	isLocal := config.Distributor == "local" || config.Distributor == "multiprocessing"
	switch {
	case opts.Launcher != nil:
		return opts.Launcher, true, nil
	case isLocal && opts.Binary == "":
		return &inProcess{}, false, nil
	case isLocal:
		return &local{}, false, nil
	case opts.Binary == "":
		return nil, false, fmt.Errorf("the %s distributor needs Options.Binary, the path of the img2dataset-go program", config.Distributor)
	}

	var program, wayOut string
	switch config.Distributor {
	case "slurm":
		l := &slurmLauncher{}
		l.site, err = newSlurmSite(config)
		launcher, program, wayOut = l, "sbatch", "run this on a login node of the cluster"
	case "ssh":
		launcher, err = newSSHLauncher(config)
		program, wayOut = "ssh", "install the OpenSSH client"
	case "pyspark":
		l := &sparkLauncher{}
		l.submit, err = newSparkSubmit(config.SparkOptions)
		launcher, program, wayOut = l, l.submit.program, "put Spark's bin folder on PATH, or set SPARK_HOME"
	default:
		err = fmt.Errorf("--distributor cannot be %q; choose from local, slurm, ssh, pyspark", config.Distributor)
	}
	if err != nil {
		return nil, false, err
	}
	if _, err := exec.LookPath(program); err != nil && opts.DryRun == nil {
		return nil, false, fmt.Errorf("--distributor %s needs %s, which was not found; %s", config.Distributor, program, wayOut)
	}
	return launcher, true, nil
}
