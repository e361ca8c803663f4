package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// SSH is a set of hosts that take logins with no password.
type SSH struct {
	// Hosts are named node1, node2 and so on. Only Config knows those names.
	Hosts []*Host
	// Addresses gives the hosts as user@127.0.0.1:port, which needs Config too.
	Addresses []string
	// Unreachable is a name in Config whose port refuses connections.
	Unreachable string
	// Config is the client's file, for ssh -F. It checks host keys strictly.
	Config string
}

// SSHD starts n hosts that each run OpenSSH. Sessions have an empty home folder
// for each host, and none of the test's variables but AWS_EC2_METADATA_DISABLED.
func SSHD(t testing.TB, n int) SSH {
	t.Helper()
	needRoot(t, "sshd")
	sshd, client, keygen := Program(t, "sshd"), Program(t, "ssh"), Program(t, "ssh-keygen")
	dir, ports := t.TempDir(), freePorts(t, n+1)
	for _, key := range []string{"host_key", "user_key"} {
		run(t, keygen, "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key))
	}
	hostKey, err := os.ReadFile(filepath.Join(dir, "host_key.pub"))
	must(t, err)
	writeFile(t, dir, "known_hosts", "* "+string(hostKey))
	must(t, os.MkdirAll("/run/sshd", 0o755)) // sshd's empty root for unprivileged work

	cluster := SSH{Unreachable: "unreachable"}
	config := fmt.Sprintf("Host %s\n  Port %d\n", cluster.Unreachable, ports[n])
	for i, port := range ports[:n] {
		name := fmt.Sprint("node", i+1)
		home := filepath.Join(dir, name)
		must(t, os.Mkdir(home, 0o700))
		server := writeFile(t, dir, name+".conf", fmt.Sprintf(sshdConfig, dir, port, home))
		cluster.Hosts = append(cluster.Hosts, startHost(t, dir, name, nil, sshd, "-D", "-e", "-f", server))
		cluster.Addresses = append(cluster.Addresses, fmt.Sprintf("root@127.0.0.1:%d", port))
		config += fmt.Sprintf("Host %s\n  Port %d\n", name, port)
	}
	cluster.Config = writeFile(t, dir, "ssh_config", config+fmt.Sprintf(sshConfig, dir))
	for _, host := range cluster.Hosts {
		host.root.await(t, func() error {
			_, err := output(nil, client, "-F", cluster.Config, host.Name, "true")
			return err
		})
	}
	return cluster
}

const sshdConfig = `ListenAddress 127.0.0.1:%[2]d
HostKey %[1]s/host_key
AuthorizedKeysFile %[1]s/user_key.pub
SetEnv HOME=%[3]s AWS_EC2_METADATA_DISABLED=true
PidFile none
PasswordAuthentication no
StrictModes no
UsePAM no
MaxStartups 200
`

const sshConfig = `Host *
  HostName 127.0.0.1
  User root
  IdentityFile %[1]s/user_key
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile %[1]s/known_hosts
  StrictHostKeyChecking yes
  UpdateHostKeys no
  KexAlgorithms curve25519-sha256
`
