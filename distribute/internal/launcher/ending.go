package launcher

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// TailBytes is how much of a log's end is worth keeping for LastLines.
const TailBytes = 4 << 10

// ReadEnd returns the last bytes of a log, which may be another machine's.
func ReadEnd(path string, most int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()                  //nolint:errcheck // only read
	_, _ = file.Seek(-most, io.SeekEnd) // a short log is read from its start
	end, err := io.ReadAll(io.LimitReader(file, most))
	return string(end), err
}

// LastLines returns the few lines of a log that explain an ending.
func LastLines(text string) string {
	const most = 8
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-most, 0):], "\n")
}

// Ending completes a sentence about a process that has ended, with its log and last lines.
func Ending(w Worker) string {
	text := fmt.Sprintf("ended with exit code %d", w.ExitCode)
	if w.ExitCode < 0 {
		text = "was killed or lost"
	}
	if w.Log != "" {
		text += "; its log is " + w.Log
	}
	if w.Tail != "" {
		text += strings.ReplaceAll("\n"+w.Tail, "\n", "\n  | ")
	}
	return text
}
