package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

const helpWidth = 80

func writeMainHelp(out io.Writer) {
	fmt.Fprintf(out, "%s turns lists of image URLs into training datasets.\n\n", program)
	fmt.Fprintf(out, "Usage:\n  %[1]s COMMAND [flags]\n  %[1]s --url_list LIST [flags]    img2dataset's own command line\n\nCommands:\n", program)
	for _, cmd := range commands() {
		fmt.Fprintf(out, "  %-11s %s\n", cmd.name, wrap(cmd.summary, 14))
	}
	fmt.Fprintf(out, "\nExample:\n  %[1]s download --url_list urls.txt --output_folder images\n\nSee %[1]s COMMAND --help. Flags take _ or - between words.\n", program)
}

func (cmd command) writeHelp(out io.Writer) {
	fmt.Fprintf(out, "%s.\n\nUsage:\n  %s %s\n\nExample:\n  %s %s\n", cmd.summary, program, cmd.usage, program, cmd.example)
	group := ""
	for _, f := range cmd.shown() {
		if f.group != group {
			group = f.group
			fmt.Fprintf(out, "\n%s:\n", group)
		}
		text := f.help
		if f.choices != nil {
			text += "; one of " + strings.Join(f.choices, ", ")
		}
		if f.initial != "" {
			text += " (default: " + f.initial + ")"
		}
		fmt.Fprintf(out, "  %s\n      %s\n", strings.TrimSpace(strings.Join(f.spellings(), ", ")+" "+f.value), wrap(text, 6))
	}
}

func (cmd command) shown() []flag {
	return slices.DeleteFunc(slices.Clone(cmd.flags), func(f flag) bool { return f.hidden })
}

func (f flag) spellings() []string {
	spellings := []string{"--" + f.name}
	for _, alias := range f.aliases {
		spellings = append(spellings, "--"[:min(len(alias), 2)]+alias)
	}
	return spellings
}

// wrap breaks text that starts at the given column.
func wrap(text string, indent int) string {
	var wrapped strings.Builder
	column := indent
	for word := range strings.FieldsSeq(text) {
		if column > indent && column+1+len(word) > helpWidth {
			wrapped.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if column > indent {
			wrapped.WriteByte(' ')
			column++
		}
		wrapped.WriteString(word)
		column += len(word)
	}
	return wrapped.String()
}
