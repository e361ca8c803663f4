package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience bounds the wait for a service. It is long because tests share
// machines with compilers.
const patience = 2 * time.Minute

// A daemon is a program that runs until its test ends.
type daemon struct {
	name, log string
	cmd       *exec.Cmd
	ended     chan struct{}
}

// startDaemon runs a command with more variables, logging into dir.
func startDaemon(t testing.TB, dir, name string, env []string, command ...string) *daemon {
	t.Helper()
	d := &daemon{name: name, log: filepath.Join(dir, name+".log"), ended: make(chan struct{})}
	log, err := os.Create(d.log)
	must(t, err)
	d.cmd = exec.Command(command[0], command[1:]...)
	d.cmd.Env = append(os.Environ(), env...)
	d.cmd.Stdout, d.cmd.Stderr = log, log
	must(t, d.cmd.Start())
	must(t, log.Close())
	go func() {
		_ = d.cmd.Wait() // it is meant to be killed, and await reports an early end
		close(d.ended)
	}()
	t.Cleanup(func() {
		d.kill()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, d.lastLines())
		}
	})
	return d
}

func (d *daemon) kill() {
	_ = d.cmd.Process.Kill() // it may have ended already
	<-d.ended
}

func (d *daemon) lastLines() string {
	const most = 15
	log, _ := os.ReadFile(d.log) // no log, no lines
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}

// await returns once ready has no complaint.
func (d *daemon) await(t testing.TB, ready func() error) {
	t.Helper()
	timeout := time.After(patience)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-d.ended:
			t.Fatalf("%s ended before it was ready: %v", d.name, err)
		case <-timeout:
			t.Fatalf("%s is not ready after %v: %v", d.name, patience, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// freePorts returns distinct TCP ports that nothing listens on.
func freePorts(t testing.TB, n int) []int {
	t.Helper()
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close() //nolint:errcheck // never used
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// output runs a command with more variables and returns all that it printed.
func output(env []string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, out)
	}
	return string(out), err
}

func run(t testing.TB, command ...string) {
	t.Helper()
	_, err := output(nil, command...)
	must(t, err)
}

func setenv(t testing.TB, env []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeFile returns the path of the file that it writes.
func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// listening checks, for await, that a loopback port takes connections.
func listening(port int) func() error {
	return func() error {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
