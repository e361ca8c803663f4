// Package shell quotes text for a POSIX shell.
package shell

import (
	"slices"
	"strings"
)

// Line writes a command as one line that a POSIX shell reads back as is.
func Line(args ...string) string {
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = Word(arg)
	}
	return strings.Join(args, " ")
}

// Word quotes one word, if it needs that.
func Word(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	// IFS starts out as space, tab, newline: the only way in POSIX to write a
	// newline without breaking the line.
	return "'" + strings.NewReplacer("'", `'\''`, "\n", `'"${IFS#??}"'`).Replace(word) + "'"
}
