package ssh

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/hostlist"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// sshd hands a command to the user's login shell, whichever that is.
func TestEveryLoginShellReadsOurCommandsAlike(t *testing.T) {
	words := []string{"", "two words", `it's "a" $HOME %j`, `back\\slash\'`, "bang!! !x", "new\nline", "`id` $(id) (a) {b,c} * ~ ^ #é;&|<>", `\`}
	for _, name := range []string{"sh", "bash", "zsh", "tcsh", "fish"} {
		t.Run(name, func(t *testing.T) {
			for _, before := range []string{"", "true\n"} { // --worker_prefix may span lines
				cmd := exec.Command(testenv.Program(t, name), "-c", forLoginShell(before+shell.Line(append([]string{"printf", `%s\0`}, words...)...)))
				cmd.Env = append(cmd.Environ(), "HOME="+t.TempDir(), "LC_ALL=C.UTF-8")
				out, err := cmd.Output()
				if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
					t.Errorf("got %q, %v", got, err)
				}
			}
		})
	}
}

func TestTheUsersSSHOptionsOutrankOurs(t *testing.T) {
	testenv.Program(t, "ssh")
	client := newClient(config.SSHOptions{SSHConfig: "/dev/null", SSHOption: []string{"-o BatchMode no", "ServerAliveInterval=99"}})
	cmd := client.command(t.Context(), hostlist.Host{User: "me", Name: "127.0.0.1", Port: "2222"}, "true")
	cmd.Args = slices.Insert(cmd.Args, 1, "-G") // prints the settings, and connects to nothing
	out, err := cmd.Output()
	for _, want := range []string{"batchmode no", "serveraliveinterval 99", "serveralivecountmax 5", "user me", "port 2222"} {
		if err != nil || !strings.Contains(string(out), want+"\n") {
			t.Errorf("ssh -G lacks %q (%v)", want, err)
		}
	}
	if cmd.SysProcAttr.Setpgid {
		t.Error("outside the terminal's process group, ssh could ask for no password")
	}
}
