package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestLineKeepsTextOnOneLine(t *testing.T) {
	words := []string{"", "a b", `it's "x"`, "$HOME `id` %j *", "two\nlines\n", "~", `back\slash`}
	line := Line(append([]string{"printf", "<%s>"}, words...)...)
	for _, shell := range []string{"sh", "bash"} {
		out, err := exec.Command(shell, "-c", line).Output()
		if want := "<" + strings.Join(words, "><") + ">"; err != nil || string(out) != want || strings.Contains(line, "\n") {
			t.Errorf("%s ran %s as %q, %v", shell, line, out, err)
		}
	}
}
