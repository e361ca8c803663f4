package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

func datasetOf(config prepare.Config) hint.Dataset {
	return hint.Dataset{Location: config.OutputFolder, S3Endpoint: config.S3Endpoint}
}

// commandWord starts this command's arguments, as they were typed.
func (c *call) commandWord() []string {
	if c.bare {
		return nil
	}
	return []string{c.command.name}
}

// givenFlags writes again those of the given flags that keep wants.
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
		listsURLs := strings.HasPrefix(value, "[") && strings.Contains(value, "://")
		holdsSecret := strings.TrimLeft(name, "-") == "header" || secret.Has(arg) || secret.Has(value) || listsURLs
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
	args := c.commandWord()
	for _, operand := range c.operands {
		if strings.HasPrefix(operand, "-") {
			operand = "./" + operand
		}
		args = append(args, operand)
	}
	return hint.Command(slices.Concat(args, c.givenFlags(isKept), flags)...)
}

// advise turns the way out in an error into a whole command, where it can. It works on the
// text, as a wrapping error has fixed its own, and a worker's error arrives as nothing else.
func (c *call) advise(err error) error {
	text := err.Error()
	if mistake, ok := errors.AsType[*hint.FlagError](err); ok {
		if mistake.StartsOver && c.command.name == "resume" {
			return fmt.Errorf("%w to the command that began it", err)
		}
		if command := c.again(mistake.Flag()...); command != "" {
			return errors.New(strings.Replace(text, mistake.Error(), mistake.Problem+": "+command, 1))
		}
	}
	if !c.canResume() || !strings.Contains(text, runAgain) {
		return err
	}
	text = strings.NewReplacer(runAgainToGoOn, c.resumeHint, runAgain, "resume").Replace(text)
	if !strings.Contains(text, c.resumeHint) {
		text += "\n" + c.resumeHint
	}
	return errors.New(text)
}

// These are how the library, which knows no command line, gives the way out.
const (
	runAgain       = "run the same command again"
	runAgainToGoOn = runAgain + " to go on"
)

func (c *call) canResume() bool { return c.resumeHint != "" && c.screen.hasProgressed() }

// willResume says that once this run shows progress, resume can take it up.
func (c *call) willResume(config prepare.Config) {
	if c.streamed(config) != "" && config.IncrementalMode != "overwrite" {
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
		return runAgainToGoOn
	}
	return c.resumeHint
}
