package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
)

// A call is one run of the program.
type call struct {
	args   []string
	stop   context.CancelCauseFunc
	screen *screen

	command  command
	bare     bool // img2dataset's own form, with no command word
	given    map[string]*texts
	operands []string

	resumeHint string // for a run that is stopped
}

// texts collects every value given for a flag, as typed.
type texts []string

func (t *texts) Set(text string) error { *t = append(*t, text); return nil }
func (t *texts) String() string        { return "" }

func (c *call) has(name string) bool { return c.given[name] != nil && len(*c.given[name]) > 0 }

// text returns the last value of a flag, or its default.
func (c *call) text(name string) string {
	if c.has(name) {
		return (*c.given[name])[len(*c.given[name])-1]
	}
	f, _ := c.command.find(name)
	return f.initial
}

func (c *call) on(name string) bool {
	on, _ := option.ParseBool(c.text(name)) // canonical has checked it
	return on
}

func (c *call) number(name string) int {
	n, _ := strconv.Atoi(c.text(name)) // checkCount has passed it
	return n
}

// checkValues looks at the last of each flag's, which is the one that counts.
func (c *call) checkValues() (err error) {
	for _, f := range c.command.flags {
		if f.check != nil && c.has(f.name) {
			err = cmp.Or(err, f.check(f.name, c.text(f.name)))
		}
	}
	return err
}

func (c *call) dispatch(ctx context.Context) error {
	args, err := c.chooseCommand()
	if err != nil || c.command.run == nil {
		return err
	}
	if c.showHelp(args) {
		return nil
	}
	return c.runCommand(ctx, args)
}

func (c *call) runCommand(ctx context.Context, args []string) error {
	if err := c.checkLists(args); err != nil {
		return err
	}
	args, err := c.command.canonical(args)
	if err != nil {
		return err
	}
	app := &cli.App{Name: program, HideHelp: true, Writer: io.Discard, Action: func(parsed *cli.Context) error {
		c.operands = parsed.Args().Slice()
		if err := c.prepareScreen(); err != nil {
			return err
		}
		c.warnOfBareBytes()
		if err := c.checkValues(); err != nil {
			return err
		}
		return c.command.run(parsed.Context, c)
	}}
	app.ExitErrHandler = func(*cli.Context, error) {} // exit codes are mapped in one place
	c.given = map[string]*texts{}
	for _, f := range c.command.flags {
		c.given[f.name] = &texts{}
		app.Flags = append(app.Flags, &cli.GenericFlag{Name: f.name, Value: c.given[f.name]})
	}
	return app.RunContext(ctx, append([]string{program}, args...))
}

func isHelp(arg string) bool { return arg == "--help" || arg == "-h" || isWholeHelp(arg) }

func isWholeHelp(arg string) bool { return arg == "--help_all" || arg == "--help-all" }

// showHelp reports whether the arguments asked for the command's help.
func (c *call) showHelp(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	if !slices.ContainsFunc(args, isHelp) {
		return false
	}
	if slices.ContainsFunc(args, isWholeHelp) || !c.command.writeShortHelp(c.screen.out) {
		writeHelp(c.screen.out, commandHelp, c.command.forHelp())
	}
	return true
}

// chooseCommand returns the arguments after the command word. It leaves the
// command unset if all that was wanted was the main help.
func (c *call) chooseCommand() ([]string, error) {
	args := c.args
	if len(args) == 0 {
		writeMainHelp(c.screen.log)
		return nil, usagef("give a command")
	}
	switch wantsHelp := isHelp(args[0]) || args[0] == "help"; {
	case wantsHelp && len(args) == 1:
		writeMainHelp(c.screen.out)
		return nil, nil
	case args[0] == "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		args = []string{"version"}
	}
	word, rest := args[0], args[1:]
	all := commands()
	var names []string
	for _, cmd := range all {
		names = append(names, cmd.name)
	}
	// img2dataset takes the list as its first word, too.
	isList := !slices.Contains(names, word) && exists(word)
	if strings.HasPrefix(word, "-") || strings.ContainsAny(word, "./") || isList {
		word, rest, c.bare = "download", args, true
	}
	if i := slices.Index(names, word); i >= 0 {
		c.command = all[i]
		return rest, nil
	}
	if closest := option.Closest(word, names); closest != "" {
		return nil, usagef("unknown command %q; did you mean %s?", word, closest)
	}
	return nil, usagef("unknown command %q; choose from %s", word, strings.Join(names, ", "))
}

// find takes either dash in a name.
func (cmd command) find(name string) (flag, bool) {
	name = strings.ReplaceAll(name, "-", "_")
	i := slices.IndexFunc(cmd.flags, func(f flag) bool { return f.name == name || slices.Contains(f.aliases, name) })
	if i < 0 {
		return flag{}, false
	}
	return cmd.flags[i], true
}

// canonical rewrites what Python users type (either dash in names, "--flag
// True", "--noflag", operands among flags) as --name=value, then the operands.
func (cmd command) canonical(args []string) ([]string, error) {
	var flags, operands []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			operands = append(operands, args[i+1:]...)
			break
		}
		if !strings.HasPrefix(arg, "-") || arg == "-" {
			operands = append(operands, arg)
			continue
		}
		typed, value, hasValue := strings.Cut(arg, "=")
		name := strings.ReplaceAll(strings.TrimLeft(typed, "-"), "-", "_")
		f, ok := cmd.find(name)
		if negated, found := cmd.find(strings.TrimPrefix(strings.TrimPrefix(name, "no"), "_")); !ok && found && negated.value == "" && !hasValue {
			f, ok, value, hasValue = negated, true, "False", true
		}
		if !ok {
			return nil, cmd.unknownFlag(typed, name)
		}
		if !hasValue {
			if i+1 < len(args) && cmd.takes(f, args[i+1]) {
				i++
				value = args[i]
			} else if f.value == "" {
				value = "True"
			} else {
				return nil, usagef("--%s needs a value", f.name)
			}
		}
		if _, err := option.ParseBool(value); f.value == "" && err != nil && value != "None" {
			return nil, usagef("--%s cannot be %q; %v", f.name, value, err)
		}
		flags = append(flags, "--"+f.name+"="+value)
	}
	if len(operands) > cmd.operands {
		return nil, usagef("%s does not know what to do with %q; quote a value that holds spaces or wildcards", cmd.name, operands[cmd.operands])
	}
	return slices.Concat(flags, []string{"--"}, operands), nil
}

// takes reports whether the word after a flag is its value. A value may begin
// with dashes, as in --slurm_option --exclusive, unless it is a flag of ours.
func (cmd command) takes(f flag, next string) bool {
	if f.value == "" {
		_, err := option.ParseBool(next)
		return err == nil || next == "None"
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(next, "--"), "=")
	_, ours := cmd.find(name)
	return !ours || !strings.HasPrefix(next, "--") || strings.HasSuffix(f.name, "_option")
}

func (cmd command) unknownFlag(typed, name string) error {
	var names []string
	for _, f := range cmd.flags {
		names = append(append(names, f.name), f.aliases...)
	}
	for _, other := range commands() {
		if f, ok := other.find(name); ok && !f.hidden {
			return usagef("%s has no flag %s, though %s has; its own are listed by: %s", cmd.name, typed, other.name, hint.Command(cmd.name, "--help_all"))
		}
	}
	if closest := option.Closest(name, names); closest != "" {
		return usagef("unknown flag %s; did you mean --%s?", typed, closest)
	}
	return usagef("unknown flag %s; all are listed by: %s", typed, hint.Command(cmd.name, "--help_all"))
}

// joinStrayItems finds a list that was typed with spaces, as in --unique a b. It returns
// the arguments with commas there and the mended flag, or no flag if there is no such list.
func (cmd command) joinStrayItems(args []string) (joined, mended []string) {
	hasInput := cmd.operands == 0
	var last flag // whose value came just before
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		f, isFlag := cmd.find(name)
		switch {
		case strings.HasPrefix(arg, "-") && isFlag:
			last = f
			hasInput = hasInput || f.name == "url_list" || f.name == "config"
			joined = append(joined, arg)
			if !hasValue && i+1 < len(args) && cmd.takes(f, args[i+1]) {
				i++
				joined = append(joined, args[i])
			}
		case last.value == "LIST" && !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "/") && !isPatternOrFile(arg):
			end := len(joined) - 1
			joined[end] = strings.TrimSuffix(joined[end], ",") + "," + arg
			mended = []string{"--" + last.name, strings.TrimPrefix(joined[end], "--"+last.name+"=")}
		default:
			last = flag{}
			hasInput = true
			joined = append(joined, arg)
		}
	}
	if !hasInput { // so the word may be a list or a dataset that is missing
		return args, nil
	}
	return joined, mended
}

func isPatternOrFile(word string) bool { return strings.ContainsAny(word, "*?") || exists(word) }

// checkLists refuses a list that was typed with spaces.
func (c *call) checkLists(args []string) error {
	joined, mended := c.command.joinStrayItems(args)
	if mended == nil {
		return nil
	}
	if !canRepeat(args) {
		return usagef("%s takes its items with commas between, as in %s", mended[0], mended[1])
	}
	return usagef("%s takes its items with commas between: %s", mended[0], hint.Command(append(c.commandWord(), joined...)...))
}
