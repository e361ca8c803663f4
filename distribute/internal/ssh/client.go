package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/hostlist"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
)

const (
	// sshFailed is ssh's exit code for trouble of its own, and for a remote
	// command that a signal killed.
	sshFailed = 255
	// checkTimeout bounds a check, which a hung mount would hold for ever.
	checkTimeout = 2 * time.Minute
)

// A client runs lines of POSIX shell on hosts.
type client struct {
	options []string
	asks    bool // the user has allowed questions on the terminal
}

func newClient(o config.SSHOptions) client {
	c := client{options: []string{"-T"}}
	if o.SSHConfig != "" {
		c.options = append(c.options, "-F", o.SSHConfig)
	}
	// ssh takes the first value that it is given, so the user's come first. Ours
	// never wait for a password, and notice a dead host within a minute.
	for _, option := range slices.Concat(o.SSHOption, []string{"BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=10", "ServerAliveCountMax=5"}) {
		option = strings.TrimSpace(strings.TrimPrefix(option, "-o"))
		c.options = append(c.options, "-o", option)
		c.asks = c.asks || slices.Equal(strings.Fields(strings.ReplaceAll(strings.ToLower(option), "=", " ")), []string{"batchmode", "no"})
	}
	return c
}

func (c client) command(ctx context.Context, host hostlist.Host, script string) *exec.Cmd {
	args := slices.Clone(c.options)
	if host.User != "" {
		args = append(args, "-l", host.User)
	}
	if host.Port != "" {
		args = append(args, "-p", host.Port)
	}
	cmd := exec.CommandContext(ctx, "ssh", append(args, "--", host.Name, forLoginShell(script))...)
	// Ctrl-C must leave the connection up while the worker saves. But only the
	// terminal's own process group may ask a question.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !c.asks}
	return cmd
}

// forLoginShell hands a script to sh in words that sh, csh and fish all read
// alike. They differ on newlines, and on ! and \ within single quotes.
func forLoginShell(script string) string {
	if strings.Contains(script, "\n") {
		script = "eval " + shell.Word(script)
	}
	return "exec sh -c '" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`).Replace(script) + "'"
}

// inWorkDir lets --worker_prefix name files as it would here, on nodes that
// have this folder. Our own paths are absolute.
func inWorkDir(j launcher.Job, command string) string {
	dir, err := os.Getwd()
	if j.Config.WorkerPrefix == "" || err != nil {
		return command
	}
	return "{ cd " + shell.Word(dir) + " 2>/dev/null || :; } && " + command
}

// answerMark begins a script's answer, since login scripts print things too.
const answerMark = "img2dataset-go-answer:"

// ask runs a script that may call say, and returns what it said.
func (c client) ask(ctx context.Context, host hostlist.Host, script string, stdin io.Reader) (string, error) {
	limited := ctx
	if stdin == nil { // a copy takes as long as the link needs
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, checkTimeout)
		defer cancel()
	}
	cmd := c.command(limited, host, `say() { printf '`+answerMark+`%s\0' "$1"; exit 0; }; `+script)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = stdin, &stderr, time.Second
	out, err := cmd.Output()
	if _, rest, said := strings.Cut(string(out), answerMark); said {
		answer, _, _ := strings.Cut(rest, "\x00")
		return answer, nil
	}
	complaint := strings.NewReplacer("\r", "", "\n", "; ").Replace(launcher.LastLines(stderr.String()))
	switch {
	case ctx.Err() == nil && limited.Err() != nil:
		return "", fmt.Errorf("no answer within %v", checkTimeout)
	case complaint != "":
		return "", errors.New(complaint)
	case err == nil:
		return "", errors.New("its login shell ran no command")
	}
	return "", err
}

// reach checks that a host still answers.
func (c client) reach(ctx context.Context, host hostlist.Host) error {
	_, err := c.ask(ctx, host, "say here", nil)
	return err
}
