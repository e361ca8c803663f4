package testenv

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

const insideVariable = "IMG2DATASET_GO_TEST_NAMESPACE"

// Main is a TestMain that runs the package's tests in new network, mount and
// process namespaces, so that nothing leaves the machine and nothing outlives
// the tests. Where namespaces cannot be had the tests run in place, and those
// that call Isolated skip.
func Main(m *testing.M) {
	Enter()
	os.Exit(m.Run())
}

// Enter is the first half of Main, for a TestMain with more to do. It returns
// only in the process that should run the tests.
func Enter() {
	flag.Parse()
	fuzzing := flag.Lookup("test.fuzz").Value.String() != "" // its workers need inherited descriptors
	if os.Getenv(insideVariable) != "" || fuzzing {
		return
	}
	unshare := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--user", "--map-root-user")
	}
	// The shell stays as process 1, to reap orphans.
	unshare = append(unshare, "sh", "-c", `PATH="$PATH:/usr/sbin:/sbin"; ip link set lo up && "$@"; exit $?`, "sh")
	if err := exec.Command("unshare", append(unshare, "true")...).Run(); err != nil {
		return
	}
	cmd := exec.Command("unshare", append(unshare, os.Args...)...)
	cmd.Env = append(os.Environ(), insideVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "entering a namespace:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Isolated marks a test that may run only inside the namespaces of Main.
func Isolated(t testing.TB) {
	t.Helper()
	if os.Getenv(insideVariable) == "" {
		Missing(t, "cannot make a network namespace; that needs Linux, unshare, ip, and root or user namespaces")
	}
}
