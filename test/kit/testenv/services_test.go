package testenv

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) { Main(m) }

func wantOutput(t *testing.T, want string, command ...string) {
	t.Helper()
	out, err := output(nil, command...)
	must(t, err)
	words := strings.Fields(out)
	slices.Sort(words)
	if strings.Join(words, " ") != want {
		t.Fatalf("%q printed %q, want %q", command, out, want)
	}
}

func TestMinIOServesAnotherClient(t *testing.T) {
	s3 := MinIO(t)
	got := Python(t, `
import sys, pyarrow.fs
s3 = pyarrow.fs.S3FileSystem(endpoint_override=sys.argv[1])
with s3.open_output_stream(sys.argv[2] + "/a") as f:
    f.write(b"hello")
print(s3.open_input_stream(sys.argv[2] + "/a").read().decode(), end="")
`, s3.Endpoint, s3.Bucket)
	if got != "hello" {
		t.Errorf("read %q", got)
	}
}

func TestSlurmRunsJobs(t *testing.T) {
	cluster := Slurm(t, "MaxArraySize=3")
	t.Chdir(t.TempDir())
	wantOutput(t, "n1 n2 n3", "srun", "--nodes", "3", "hostname")
	// A job that runs steps and submits another, as a coordinator does.
	run(t, "sbatch", "--wait", "--nodes", "2", "--wrap", "srun echo step >steps && sbatch --nodes 1 --test-only --wrap true")
	wantOutput(t, "step step", "cat", "steps")
	if _, err := output(nil, "sbatch", "--array", "0-3", "--wrap", "true"); err == nil {
		t.Error("MaxArraySize has no effect")
	}
	run(t, "sbatch", "--nodelist", "n2", "--wrap", "sleep 600")
	cluster.Nodes[1].root.await(t, func() error { return running(cluster.Nodes[1], "sleep") })
}

func running(host *Host, program string) error {
	for _, arguments := range host.Processes() {
		if arguments[0] == program {
			return nil
		}
	}
	return errors.New(program + " is not running on " + host.Name)
}

func TestSSHHostsFreezeAndDie(t *testing.T) {
	cluster := SSHD(t, 2)
	ssh := func(arguments ...string) []string { return append([]string{"ssh", "-F", cluster.Config}, arguments...) }
	first, second := cluster.Hosts[0], cluster.Hosts[1]
	wantOutput(t, "node1", ssh(first.Name, "hostname")...)
	wantOutput(t, "node2", ssh("ssh://"+cluster.Addresses[1], "hostname")...)
	if _, err := output(nil, ssh(cluster.Unreachable, "true")...); err == nil {
		t.Error("the unreachable host answered")
	}

	session := exec.CommandContext(t.Context(), "ssh", ssh(first.Name, "echo up; sleep 600")[1:]...)
	stdout, err := session.StdoutPipe()
	must(t, err)
	must(t, session.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	first.root.await(t, func() error { return running(first, "sleep") })
	if running(second, "sleep") == nil {
		t.Error("the hosts share their processes")
	}

	first.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if err := exec.CommandContext(ctx, "ssh", ssh(first.Name, "true")[1:]...).Run(); ctx.Err() == nil {
		t.Errorf("the frozen host did not stay silent: %v", err)
	}
	first.Thaw()
	wantOutput(t, "node1", ssh(first.Name, "hostname")...)

	processes := first.Processes()
	first.Kill()
	if err := session.Wait(); session.ProcessState.ExitCode() != 255 {
		t.Errorf("the session ended with %v", err)
	}
	for pid, arguments := range processes {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("%q outlived its host", arguments)
		}
	}
	wantOutput(t, "node2", ssh(second.Name, "hostname")...)
}

func TestTmpfsFillsAndGrows(t *testing.T) {
	disk := Tmpfs(t, 64<<10)
	write := func() error { return os.WriteFile(filepath.Join(disk.Dir, "f"), make([]byte, 100<<10), 0o600) }
	if err := write(); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v, want a full disk", err)
	}
	disk.Grow(1 << 20)
	must(t, write())
}
