package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

type configOption = option.Option[prepare.Config]

// A flag is one flag of one command, for the parser, the help and completion.
type flag struct {
	name    string
	aliases []string
	group   string
	value   string // names the value in the help; empty for a switch
	help    string
	initial string
	choices []string
	hidden  bool
	// check, if set, refuses a value before the command runs.
	check func(name, value string) error
}

// commandGroup heads the flags that belong to a command and not to the config.
const commandGroup = "Command"

func own(name, value, help string, aliases ...string) flag {
	return flag{name: name, value: value, help: help, aliases: aliases, group: commandGroup}
}

func hidden(name, value string) flag { return flag{name: name, value: value, hidden: true} }

func (f flag) withDefault(initial string) flag {
	f.initial = initial
	return f
}

func (f flag) withCheck(check func(name, value string) error) flag {
	f.check = check
	return f
}

// count is a flag for call.number.
func count(name, help string) flag { return own(name, "N", help).withCheck(checkCount) }

func checkCount(name, value string) error {
	if n, err := strconv.Atoi(cmp.Or(value, "0")); err != nil || n < 0 {
		return usagef("--%s cannot be %q; give a whole number", name, value)
	}
	return nil
}

// checkRange refuses an empty one rather than take it for every shard: a script
// may pass it the missing shards when there are none.
func checkRange(name, value string) error {
	if _, err := shardset.Parse(value); err != nil {
		return usagef("--%s: %v", name, err)
	}
	return nil
}

// configFlags returns a flag for every option that is not left out, and shows
// those that matter to the command. The others are there so that one set of
// flags can be given to several commands.
func configFlags(show func(configOption) bool, leaveOut ...string) []flag {
	var flags []flag
	for _, o := range option.Declared[prepare.Config]() {
		if slices.Contains(leaveOut, o.Name) {
			continue
		}
		flags = append(flags, flag{
			name: o.Name, aliases: strings.Fields(o.Alias), group: o.Group, value: o.Placeholder(),
			help: o.Help, initial: o.Default, choices: o.Choices, hidden: !show(o),
		})
	}
	return flags
}

// pick returns the named flags of the config.
func pick(names ...string) []flag {
	return slices.DeleteFunc(configFlags(everyOption), func(f flag) bool { return !slices.Contains(names, f.name) })
}

func everyOption(configOption) bool { return true }

func tunesRun(o configOption) bool { return !o.Data && !o.Local && o.Group != "List" }

// alias gives one of the flags another name.
func alias(flags []flag, name, other string) []flag {
	i := slices.IndexFunc(flags, func(f flag) bool { return f.name == name })
	flags[i].aliases = append(flags[i].aliases, other)
	return flags
}

func rangeFlag() flag {
	return own("range", "IDS", "only these shards, both ends included: 7, 0-100, 50-, 0-9,20 or all").withCheck(checkRange)
}

func jsonFlag() flag { return own("json", "", "print a JSON object, for scripts") }

func configFlag() flag {
	return own("config", "FILE", "start from the options in a saved config.json, or in a JSON object; flags override them")
}

func launchFlags() []flag {
	return []flag{
		own("dry_run", "", "print the scripts or commands that would run, and start nothing; download and export also count the rows that each step keeps"),
		own("detach", "", "with --distributor slurm: return at once, and leave the work to a coordinator job"),
		hidden("coordinator", ""),
	}
}

func screenFlags() []flag {
	const group = "Progress"
	return []flag{
		{name: "quiet", aliases: []string{"q"}, group: group, help: "print only results and errors"},
		{name: "log_format", group: group, value: "TEXT", initial: "text", choices: []string{"text", "json"}, help: "the form of progress, notices and the summary"},
		{name: "metrics_addr", group: group, value: "ADDRESS", help: "serve Prometheus metrics at /metrics on this address, such as 127.0.0.1:9100"},
	}
}
