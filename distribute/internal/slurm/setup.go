package slurm

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
)

// setupLines returns the shell for one --slurm_setup: the content of a file of
// shell, a call of any other program, or else the text itself.
func setupLines(text string) (string, error) {
	info, err := os.Stat(text)
	if err != nil || !info.Mode().IsRegular() {
		if regexp.MustCompile(`^[\w./-]+\.(ba)?sh$`).MatchString(text) {
			return "", fmt.Errorf("there is no file %s; for one that only the nodes have, give 'source %[1]s'", text)
		}
		return text, nil
	}
	const most = 1 << 20 // sbatch takes scripts of a few MB
	data, err := textfile.ParseFile(text, func(file io.Reader, _ string) ([]byte, error) {
		return io.ReadAll(io.LimitReader(textfile.NewReader(file), most))
	})
	switch {
	case err != nil:
		return "", err
	case len(data) < most && isShell(data):
		return strings.ReplaceAll(string(data), "\r\n", "\n"), nil
	case info.Mode()&0o111 == 0:
		return "", fmt.Errorf("%s is neither a short file of shell nor executable; give the line that runs it", text)
	}
	path, err := filepath.Abs(text)
	return shell.Word(path), err
}

// isShell reports whether a file is text, and names no interpreter but one that bash can stand in for.
func isShell(data []byte) bool {
	if bytes.IndexByte(data, 0) >= 0 {
		return false
	}
	firstLine, _, _ := bytes.Cut(data, []byte("\n"))
	return !bytes.HasPrefix(firstLine, []byte("#!")) || regexp.MustCompile(`[/ ](ba|da|k|z)?sh(\s|$)`).Match(firstLine)
}
