package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// SlurmCluster is a running Slurm with the partition p, whose nodes n1 to n3
// each claim two CPUs and 4000 MB.
type SlurmCluster struct {
	Env   []string // SLURM_CONF=path, which is all that clients need
	Nodes []*Host
}

// Slurm starts a cluster for this test and sets SLURM_CONF, so the test cannot
// be parallel. Lines of extraConf, such as "MaxArraySize=3", are added to
// slurm.conf, where the last value of a key holds.
func Slurm(t testing.TB, extraConf ...string) SlurmCluster {
	t.Helper()
	needRoot(t, "Slurm")
	controller, node, sinfo := Program(t, "slurmctld"), Program(t, "slurmd"), Program(t, "sinfo")
	munged, mungekey := Program(t, "munged"), Program(t, "mungekey")
	// With 127.0.0.1 alone, getaddrinfo concludes that the machine has no IPv4.
	run(t, Program(t, "ip"), "addr", "replace", "127.0.0.2/8", "dev", "lo")
	// Socket paths end at 107 bytes, which the name of a test can fill.
	dir, err := os.MkdirTemp("", "slurm")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })

	key, socket := filepath.Join(dir, "munge.key"), filepath.Join(dir, "munge.sock")
	run(t, mungekey, "--create", "--keyfile", key)
	startDaemon(t, dir, "munged", nil, munged, "--foreground", "--force", "--key-file", key, "--socket", socket,
		"--pid-file", filepath.Join(dir, "munge.pid"), "--seed-file", filepath.Join(dir, "munge.seed"),
	).await(t, func() error {
		_, err := os.Stat(socket)
		return err
	})

	ports := freePorts(t, 4)
	conf := fmt.Sprintf(slurmConf, dir, ports[0], ports[1], ports[2], ports[3]) + strings.Join(extraConf, "\n") + "\n"
	cluster := SlurmCluster{Env: []string{"SLURM_CONF=" + writeFile(t, dir, "slurm.conf", conf)}}
	setenv(t, cluster.Env)
	head := startHost(t, dir, "head", nil, controller, "-D", "-c")
	// A node or client that finds no controller waits for seconds before it tries again.
	head.root.await(t, listening(ports[0]))
	for _, name := range []string{"n1", "n2", "n3"} {
		cluster.Nodes = append(cluster.Nodes, startHost(t, dir, name, nil, node, "-D", "-N", name))
	}
	head.root.await(t, func() error {
		states, err := output(nil, sinfo, "--noheader", "--Node", "--partition", "p", "--format", "%t")
		if err == nil && strings.Count(states, "idle\n") != len(cluster.Nodes) {
			err = fmt.Errorf("the nodes are %q", states)
		}
		return err
	})
	return cluster
}

// cred_expire lets a requeued job start after 10 s instead of 2 minutes.
const slurmConf = `ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmctldPort=%[2]d
SlurmUser=root
AuthInfo=socket=%[1]s/munge.sock,cred_expire=5
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool-%%n
SlurmctldPidFile=%[1]s/head.pid
SlurmdPidFile=%[1]s/%%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=3
MessageTimeout=60
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName=n[1-3] NodeAddr=127.0.0.1,127.0.0.1,127.0.0.1 Port=%[3]d,%[4]d,%[5]d CPUs=2 RealMemory=4000
PartitionName=p Nodes=ALL Default=YES State=UP
`
