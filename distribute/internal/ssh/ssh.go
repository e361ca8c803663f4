// Package ssh runs one worker on each of some hosts.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/child"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/hostlist"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// A jump host's sshd starts to refuse at ten connections that are not yet
// authenticated, and each takes some tenths of a second.
const (
	checksAtOnce  = 8
	startInterval = 50 * time.Millisecond
)

// A host whose worker ran for stableRun is healthy, whatever went before.
const stableRun = 10 * time.Minute

// Launcher runs one worker on each host, through the system's ssh. A worker
// watches its standard input, so it ends when its connection does.
type Launcher struct {
	client  client
	job     launcher.Job
	nodes   []*node // those not given up
	sharing int     // how many divide the job's limits, until the supervisor has counted
}

// A node is a host, which is idle unless it has a worker or is being checked.
type node struct {
	hostlist.Host
	binary   string // there
	worker   *child.Process
	checked  chan error // the result of the check that is under way
	endCheck context.CancelFunc
	started  time.Time // its last worker
	failures int       // of workers, in a row
}

// New reads the hosts. It contacts none.
func New(config prepare.Config) (launcher.Cluster, error) {
	hosts, err := hostlist.Read(config.SSHHosts)
	if err != nil {
		return nil, fmt.Errorf("--ssh_hosts: %w", err)
	} else if len(hosts) == 0 {
		return nil, errors.New("--distributor ssh needs --ssh_hosts: a file of hosts, or a list such as user@host:port,node[01-16]")
	}
	l := &Launcher{client: newClient(config.SSHOptions), sharing: len(hosts)}
	for _, host := range hosts {
		l.nodes = append(l.nodes, &node{Host: host})
	}
	return l, nil
}

// Needs names the system's ssh.
func (*Launcher) Needs() (program, wayOut string) { return "ssh", "install the OpenSSH client" }

// Open checks the hosts, and leaves out those that cannot work.
func (l *Launcher) Open(ctx context.Context, j launcher.Job) error {
	l.job = j
	setup, err := newSetup(l.client, j)
	if err != nil {
		return err
	}
	defer setup.close()
	faults := make([]error, len(l.nodes))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, n := range l.nodes {
		checks.Go(func() error {
			if ctx.Err() == nil {
				n.binary, faults[i] = setup.ready(ctx, n.Host)
			}
			return ctx.Err()
		})
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	if !slices.Contains(faults, nil) {
		return fmt.Errorf("no host of --ssh_hosts can be used; %s: %w", l.nodes[0].Host, faults[0])
	}
	for i, n := range slices.Clone(l.nodes) {
		if faults[i] != nil {
			l.drop(n, faults[i])
		}
	}
	return nil
}

func (l *Launcher) drop(n *node, why error) {
	l.job.Notify(fmt.Sprintf("going on without %s: %v", n.Host, why))
	l.nodes = slices.DeleteFunc(l.nodes, func(other *node) bool { return other == n })
}

// Size is the hosts that have not been given up.
func (l *Launcher) Size() int { return len(l.nodes) }

// Start takes idle hosts, those with the fewest failures first.
func (l *Launcher) Start(ctx context.Context, n int) (int, error) {
	idle := slices.DeleteFunc(slices.Clone(l.nodes), func(n *node) bool { return n.worker != nil || n.checked != nil })
	slices.SortStableFunc(idle, func(a, b *node) int { return cmp.Compare(a.failures, b.failures) })
	idle = idle[:min(n, len(idle), 100)] // so that the supervisor gets a turn
	for started, n := range idle {
		if started > 0 {
			if err := backoff.Sleep(ctx, startInterval); err != nil {
				return started, err
			}
		}
		name := workerName(n.Host) + "-" + job.NewID()
		var err error
		n.worker, err = child.Start(l.job, name, l.command(context.WithoutCancel(ctx), l.job, n.Host))
		if err != nil {
			return started, fmt.Errorf("starting ssh: %w", err)
		}
		n.started = time.Now()
		// No command line shows these. PATH keeps export from listing everything
		// when there are none. If ssh has ended already, Poll says so.
		secrets := shell.Line(append([]string{"export", "PATH"}, l.job.Env...)...)
		_, _ = fmt.Fprintf(n.worker.Stdin, "program=%s name=%s watch=--watch_stdin; %s\n", shell.Word(n.binary), shell.Word(name), secrets)
	}
	return len(idle), nil
}

func workerName(host hostlist.Host) string {
	return "ssh-" + strings.NewReplacer(":", "_", "%", "_").Replace(host.Name)
}

// command is the same for every worker on a host. What differs comes as a line of
// shell on standard input. With no such line, the worker is on its own.
func (l *Launcher) command(ctx context.Context, j launcher.Job, host hostlist.Host) *exec.Cmd {
	defaults := "program=" + shell.Word(j.Binary) + " name=" + shell.Word(workerName(host)) + " watch=; "
	worker := `"$program" ` + shell.Line(j.Command("", l.sharing)...) + ` --name="$name" $watch`
	script := defaults + `if IFS= read -r variables; then eval "$variables"; fi; ` + inWorkDir(j, "exec "+launcher.Prefixed(j, worker))
	return l.client.command(ctx, host, script)
}

// Poll also checks the host of a worker that was lost, and may give it up.
func (l *Launcher) Poll(ctx context.Context) ([]launcher.Worker, error) {
	var workers []launcher.Worker
	for _, n := range slices.Clone(l.nodes) {
		select {
		case err := <-n.checked:
			n.checked = nil
			if err != nil {
				l.drop(n, err)
			}
		default:
		}
		if n.worker == nil {
			continue
		}
		w := n.worker.State()
		if w.State == launcher.Ended {
			w.ExitCode = l.ended(ctx, n, w.ExitCode)
		}
		workers = append(workers, w)
	}
	return workers, nil
}

// ended decides on a node whose ssh has ended, and returns the worker's exit code.
func (l *Launcher) ended(ctx context.Context, n *node, exitCode int) int {
	n.worker = nil
	if time.Since(n.started) > stableRun {
		n.failures = 0
	}
	switch {
	case exitCode == 0:
		n.failures = 0
	case exitCode < 0 || exitCode == sshFailed: // the connection broke, or the worker was killed
		n.failures++
		checked := make(chan error, 1)
		ctx, stop := context.WithCancel(ctx)
		n.checked, n.endCheck = checked, stop
		go func() {
			defer stop()
			checked <- l.client.reach(ctx, n.Host)
		}()
		return -1
	case exitCode < 128: // above, someone stopped it
		n.failures++
		if n.failures > l.job.Config.MaxShardRetry && len(l.nodes) > 1 {
			l.drop(n, errors.New("its workers keep failing"))
		}
	}
	return exitCode
}

// Cancel stops the workers by ending their connections.
func (l *Launcher) Cancel(_ context.Context, names ...string) error {
	var wg sync.WaitGroup
	for _, n := range l.nodes {
		if c := n.worker; c != nil && launcher.IsNamed(c.Name, names) {
			wg.Go(func() { c.HangUp(launcher.SaveTime + time.Second) })
		}
		if n.checked != nil && len(names) == 0 {
			n.endCheck()
			wg.Go(func() { <-n.checked })
		}
	}
	wg.Wait()
	return nil
}

// DryRun gives each command an empty input, so that its lines can be run.
func (l *Launcher) DryRun(ctx context.Context, j launcher.Job) (string, error) {
	var lines strings.Builder
	for _, n := range l.nodes {
		fmt.Fprintln(&lines, shell.Line(l.command(ctx, j, n.Host).Args...), "</dev/null")
	}
	return lines.String(), nil
}
