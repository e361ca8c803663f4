package main

import (
	"context"
	"fmt"
	"io"
	"strings"
)

func writeCompletion(_ context.Context, c *call) error {
	switch strings.Join(c.operands, "") {
	case "bash":
		writeBashCompletion(c.screen.out)
	case "zsh":
		fmt.Fprintln(c.screen.out, "autoload -U +X compinit bashcompinit && compinit && bashcompinit")
		writeBashCompletion(c.screen.out)
	case "fish":
		writeFishCompletion(c.screen.out)
	default:
		return usagef("name the shell; choose from bash, zsh, fish")
	}
	return nil
}

func writeBashCompletion(out io.Writer) {
	var names []string
	var flagCases, valueCases strings.Builder
	seen := map[string]bool{}
	for _, cmd := range commands() {
		var words []string
		for _, f := range cmd.shown() {
			words = append(words, f.forms()...)
			if f.choices != nil && !seen[f.name] {
				seen[f.name] = true
				fmt.Fprintf(&valueCases, "    %s) words='%s' ;;\n", strings.Join(f.forms(), "|"), strings.Join(f.choices, " "))
			}
		}
		pattern := cmd.name
		if cmd.name == "download" {
			pattern += "|-*"
		}
		names = append(names, cmd.name)
		fmt.Fprintf(&flagCases, "      %s) words='%s' ;;\n", pattern, strings.Join(append(words, "--help", "--help_all"), " "))
	}
	fmt.Fprintf(out, `_img2dataset_go() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  case ${COMP_WORDS[COMP_CWORD-1]} in
%s  esac
  if [[ $word == -* ]]; then
    case ${COMP_WORDS[1]} in
%s    esac
  elif [[ $COMP_CWORD == 1 ]]; then
    words='%s'
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _img2dataset_go %s
`, &valueCases, &flagCases, strings.Join(names, " "), program)
}

func writeFishCompletion(out io.Writer) {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for _, cmd := range commands() {
		fmt.Fprintf(out, "complete -c %s -n __fish_use_subcommand -f -a %s -d '%s'\n", program, cmd.name, escape.Replace(cmd.summary))
		for _, f := range cmd.shown() {
			fmt.Fprintf(out, "complete -c %s -n '__fish_seen_subcommand_from %s' -l %s -d '%s'", program, cmd.name, f.name, escape.Replace(f.help))
			if f.choices != nil {
				fmt.Fprintf(out, " -x -a '%s'", strings.Join(f.choices, " "))
			} else if f.value != "" {
				fmt.Fprint(out, " -r")
			}
			fmt.Fprintln(out)
		}
	}
}
