// Package ray runs workers as tasks on a Ray cluster that exists.
package ray

import (
	"cmp"
	_ "embed" // for the driver
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/driver"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

//go:embed ray_driver.py
var script string

// New checks the options. It starts nothing.
func New(config prepare.Config) (launcher.Cluster, error) {
	// With no address at all, Ray would start a cluster on this machine.
	address := cmp.Or(config.RayAddress, os.Getenv("RAY_ADDRESS"), "auto")
	if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		return nil, fmt.Errorf("%s is the address of Ray's dashboard; give --ray_address as HEAD:6379 on a node of the cluster, or as ray://HEAD:10001", address)
	}
	return driver.New(driver.Engine{
		Name: "Ray", Script: script, Title: "Ray's driver", Most: config.RayWorkers,
		Command: []string{python()}, Arguments: []string{address, strconv.Itoa(config.RayCPUs)},
		IfMissing: "activate the Python environment that has the cluster's version of Ray",
	}), nil
}

// python returns the interpreter that is most likely to have Ray.
func python() string {
	if ray, err := exec.LookPath("ray"); err == nil {
		if beside, err := exec.LookPath(filepath.Join(filepath.Dir(ray), "python3")); err == nil {
			return beside
		}
	}
	return "python3"
}
