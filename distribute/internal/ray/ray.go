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
	"github.com/img2dataset-go/img2dataset-go/internal/config"
)

//go:embed ray_driver.py
var source string

// Engine checks the options, and describes the driver with them.
func Engine(o config.RayOptions) (driver.Engine, error) {
	// With no address at all, Ray would start a cluster on this machine.
	address := cmp.Or(o.RayAddress, os.Getenv("RAY_ADDRESS"), "auto")
	if strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://") {
		return driver.Engine{}, fmt.Errorf("%s is the address of Ray's dashboard; give --ray_address as HEAD:6379 on a node of the cluster, or as ray://HEAD:10001", address)
	}
	return driver.Engine{
		Name: "Ray", Source: source, Title: "Ray's driver", Most: o.RayWorkers,
		Command: []string{python()}, Arguments: []string{address, strconv.Itoa(o.RayCPUs)},
	}, nil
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
