package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// RayCluster is a running Ray, of one node that claims four CPUs.
type RayCluster struct {
	Address string
	// Env puts its Python on PATH, and keeps a driver on loopback.
	Env []string
}

// Ray starts a cluster, with usage statistics off.
func Ray(t testing.TB) RayCluster {
	t.Helper()
	Isolated(t)
	bin := filepath.Join(ToolsDir(), "ray", "bin")
	ray := filepath.Join(bin, "ray")
	if _, err := os.Stat(ray); err != nil {
		Missing(t, "Ray is not installed in %s; scripts/test installs it with conda", bin)
	}
	// Socket paths end at 107 bytes, which the name of a test can fill.
	dir, err := os.MkdirTemp("", "ray")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })

	port := freePorts(t, 1)[0]
	cluster := RayCluster{Address: fmt.Sprint("127.0.0.1:", port), Env: []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "RAY_USAGE_STATS_ENABLED=0", "RAY_TMPDIR=" + dir,
		"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0", // one node only; for more, Ray looks for a route to the internet
	}}
	// Even with statistics off, a head asks the clouds' metadata servers where it is, unless this file says.
	writeFile(t, dir, "ray_bootstrap_config.yaml", "provider: {type: local}\n")
	head := startHost(t, dir, "head", append([]string{"HOME=" + dir}, cluster.Env...),
		ray, "start", "--head", "--block", fmt.Sprint("--port=", port), "--node-ip-address=127.0.0.1", "--num-cpus=4",
		"--disable-usage-stats", "--include-dashboard=false", "--include-log-monitor=false",
		"--object-store-memory=200000000", "--plasma-directory="+dir)
	head.root.await(t, func() error {
		if log, _ := os.ReadFile(head.root.log); !strings.Contains(string(log), "Ray runtime started") {
			return errors.New("it has not said so")
		}
		return nil
	})
	return cluster
}
