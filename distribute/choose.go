package distribute

import (
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// chooseLauncher returns the launcher to use, and whether its workers each have
// a machine or an allocation to themselves.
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
	return nil, false, fmt.Errorf("--distributor %s is not built yet", config.Distributor)
}
