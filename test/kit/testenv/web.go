package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Nginx starts a web server and returns its URL. It serves the folder root.
// The directives go into its http and server blocks.
func Nginx(t testing.TB, root, http, server string) string {
	t.Helper()
	Isolated(t)
	program, dir, port := Program(t, "nginx"), t.TempDir(), freePorts(t, 1)[0]
	var folders strings.Builder
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&folders, "%s_temp_path %q;\n", kind, dir)
	}
	config := writeFile(t, dir, "nginx.conf", fmt.Sprintf(`
daemon off;
master_process off;
user root root;
pid %q;
events { worker_connections 2000; }
http {
	access_log off;
	%s %s
	server { listen 127.0.0.1:%d backlog=2000; root %q; %s }
}`, filepath.Join(dir, "pid"), &folders, http, port, root, server))
	startDaemon(t, dir, "nginx", nil, program, "-e", "stderr", "-p", dir, "-c", config).await(t, listening(port))
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}

// Squid starts a proxy with the given access rules and returns its URL. The names
// lead to 127.0.0.1, and it finds no others.
func Squid(t testing.TB, rules string, names ...string) string {
	t.Helper()
	Isolated(t)
	program, port := Program(t, "squid"), freePorts(t, 1)[0]
	dir, err := os.MkdirTemp("", "squid-") // it gives up root, and must still read this
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	hosts := writeFile(t, dir, "hosts", "127.0.0.1 "+strings.Join(names, "\n127.0.0.1 ")+"\n")
	config := writeFile(t, dir, "squid.conf", fmt.Sprintf(`
http_port 127.0.0.1:%d
visible_hostname squid
hosts_file %s
dns_nameservers 127.0.0.1
dns_retransmit_interval 100 milliseconds
dns_timeout 300 milliseconds
cache deny all
pid_filename none
access_log none
cache_log /dev/null
netdb_filename none
pinger_enable off
%s
`, port, hosts, rules))
	for _, path := range []string{dir, hosts, config} {
		must(t, os.Chmod(path, 0o755))
	}
	// In a user namespace of its own it is not root, and so has no user to change to.
	startDaemon(t, dir, "squid", nil, "unshare", "--user", program, "-N", "-d", "1", "-n", fmt.Sprint("test", port), "-f", config).await(t, listening(port))
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}
