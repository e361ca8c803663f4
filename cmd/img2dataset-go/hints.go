package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

func datasetOf(config prepare.Config) hint.Dataset {
	return hint.Dataset{Location: config.OutputFolder, S3Endpoint: config.S3Endpoint}
}

// givenFlags spells again those of the given flags that keep wants.
func (c *call) givenFlags(keep func(flag) bool) []string {
	var args []string
	for _, f := range c.command.flags {
		if !keep(f) {
			continue
		}
		for _, value := range *c.given[f.name] {
			switch {
			case f.value == "" && value == "True":
				args = append(args, "--"+f.name)
			case f.value == "" || value == "":
				args = append(args, "--"+f.name+"="+value)
			default:
				args = append(args, hint.Flag(f.name, value)...)
			}
		}
	}
	return args
}

// canRepeat reports whether arguments may be shown, and would do the same a second time.
func canRepeat(args []string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool {
		name, value, _ := strings.Cut(arg, "=")
		holdsSecret := strings.TrimLeft(name, "-") == "header" || secret.Has(arg) || secret.Has(value) || (strings.HasPrefix(value, "[") && strings.Contains(value, "://"))
		return holdsSecret || storage.IsStream(arg) || storage.IsStream(value)
	})
}

// again returns this command with some flags in place of any of their names, or "" if it
// cannot be shown.
func (c *call) again(flags ...string) string {
	if !canRepeat(c.args) {
		return ""
	}
	isKept := func(f flag) bool {
		return !slices.ContainsFunc(flags, func(arg string) bool { return arg == "--"+f.name || strings.HasPrefix(arg, "--"+f.name+"=") })
	}
	var args []string
	if !c.bare {
		args = []string{c.command.name}
	}
	for _, operand := range c.operands {
		if strings.HasPrefix(operand, "-") {
			operand = "./" + operand
		}
		args = append(args, operand)
	}
	return hint.Command(slices.Concat(args, c.givenFlags(isKept), flags)...)
}

// advise turns the way out in an error into a whole command, where it can.
func (c *call) advise(err error) error {
	if mistake, ok := errors.AsType[*hint.FlagError](err); ok {
		if mistake.StartsOver && c.command.name == "resume" {
			return fmt.Errorf("%w to the command that began it", err)
		}
		if command := c.again(mistake.Flag()...); command != "" {
			return errors.New(strings.Replace(err.Error(), mistake.Error(), mistake.Problem+": "+command, 1))
		}
	}
	if left, ok := errors.AsType[*distribute.UnfinishedError](err); ok {
		shards, _ := shardset.Parse(left.Shards) // it came from a set
		advised := errors.Join(left.Cause, fmt.Errorf("unfinished: %s; %s", shards.Named(), c.howToGoOn()))
		err = errors.New(strings.Replace(err.Error(), left.Error(), advised.Error(), 1))
	}
	if !c.canResume() || !strings.Contains(err.Error(), runAgain) {
		return err
	}
	text := strings.ReplaceAll(err.Error(), runAgain, "resume")
	if !strings.Contains(text, c.resumeHint) {
		text += "\n" + c.resumeHint
	}
	return errors.New(text)
}

// runAgain is how the library, which knows no command line, gives the way out.
const runAgain = "run the same command again"

func (c *call) canResume() bool { return c.resumeHint != "" && c.screen.hasProgressed() }

// willResume says that once this run shows progress, resume can take it up.
func (c *call) willResume(config prepare.Config) {
	if _, streamed := c.streamed(config); streamed && config.IncrementalMode != "overwrite" {
		return // the pipe is needed again
	}
	c.resumeHint = "to go on" + c.headerNote() + ": " + datasetOf(config).Command("resume", c.rangeArgs()...)
}

func (c *call) rangeArgs() []string {
	return c.givenFlags(func(f flag) bool { return f.name == "range" })
}

// headerNote stands in for the one flag that no hint shows.
func (c *call) headerNote() string {
	if c.has("header") {
		return " (add your --header)"
	}
	return ""
}

// howToGoOn prefers resume, as the same command may be one that overwrites.
func (c *call) howToGoOn() string {
	if !c.canResume() {
		return runAgain + " to go on"
	}
	return c.resumeHint
}

// joinStrayItems finds a list that was typed with spaces, as in --unique a b. It returns
// the arguments with commas there and the mended flag, or no flag if there is no such list.
func (cmd command) joinStrayItems(args []string) (joined, mended []string) {
	hasInput := cmd.operands == 0
	var last flag // whose value came just before
	for i := 0; i < len(args); i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		f, isFlag := cmd.find(strings.ReplaceAll(name, "-", "_"))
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
	if !c.bare {
		joined = slices.Insert(joined, 0, c.command.name)
	}
	return usagef("%s takes its items with commas between: %s", mended[0], hint.Command(joined...))
}
