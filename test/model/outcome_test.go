package model_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const overwriteRecord = "_job/overwrite.json"

// A situation is what decides how a command must end.
type situation struct {
	first      *list // nil without a dataset
	shards     int
	complete   bool // every shard is done
	damaged    bool
	bad        bool // it has damage that verify must find
	locked     bool // an overwrite is on record
	replacing  bool
	unfinished []string
}

func (s *sequence) situation() situation {
	now := situation{
		shards:     len(s.shards),
		complete:   !slices.ContainsFunc(s.shards, func(sh *shard) bool { return !sh.done }),
		damaged:    slices.ContainsFunc(s.shards, func(sh *shard) bool { return sh.damage != nil }),
		bad:        slices.ContainsFunc(s.shards, (*shard).isBad),
		locked:     s.has(overwriteRecord),
		replacing:  s.replacing,
		unfinished: s.unfinished,
	}
	if len(s.parts) > 0 {
		now.first = s.parts[0]
	}
	return now
}

func (n situation) isWhole() bool { return n.first != nil && n.complete && !n.damaged }

// listed counts the entries of status for a kind of command.
func (n situation) listed(kind string) int {
	return len(filter(n.unfinished, func(name string) bool { return strings.HasPrefix(name, kind) }))
}

func (s *sequence) checkExit(c *command, commands []*command, before situation) {
	output := c.Stdout + c.Stderr
	if c.Code > 1 || strings.Contains(output, "goroutine ") {
		s.fail("a command crashed, or did not take its flags: %s", c.args[0])
	}
	if c.Code < 0 || onFullDisk(commands) {
		return
	}
	after := s.situation()
	alone := len(commands) == 1
	hashesLieInOneFile := s.format == "imagefolder" || s.format == "parquet"
	switch {
	case before.locked && c.kind != resuming:
		if c.Code != 1 || !strings.Contains(output, "resume") {
			s.fail("a command did not refuse and name resume while an overwrite is on record: %s", c.args[0])
		}
	case c.kind == verifying && alone && (after.bad || !after.complete):
		if c.Code != 1 {
			s.fail("verify passes a dataset that is damaged or unfinished")
		}
	case c.Code == 0:
	case s.exports && strings.Contains(output, "would be there twice"): // two sources have a URL under one key
	case hashesLieInOneFile && strings.Contains(output, "(samples without"): // which was lost, and the links are dead
	case alone && s.mustSucceedAlone(c, before), !alone && mustSucceedTogether(commands, before, after):
		s.fail("a command failed for no reason: %s", c.args[0])
	case !alone && oneMustWin(commands, before):
		if commands[0].Code == 1 && commands[1].Code == 1 {
			s.fail("of two commands at once, neither won")
		}
	}
}

func (s *sequence) mustSucceedAlone(c *command, before situation) bool {
	switch {
	case c.overwrites, c.kind == repairing:
		return true
	case c.kind == resuming:
		// These two name the shards that are not done.
		needsEveryShard := before.listed(removing)+before.listed(verifying) > 0
		hasRecord := before.first != nil || before.replacing
		return hasRecord && !before.damaged && (before.complete || !needsEveryShard)
	case c.kind == reading:
		hasPicture := slices.ContainsFunc(s.rows, (*row).isStored)
		return before.isWhole() && len(before.unfinished) == 0 && hasPicture
	case c.list == s.first && !slices.Contains(c.args, "extend"):
		return !before.damaged
	}
	return before.isWhole()
}

// mustSucceedTogether holds unless one command can have met the other's unfinished shards.
func mustSucceedTogether(commands []*command, before, after situation) bool {
	overwrites := slices.ContainsFunc(commands, func(c *command) bool { return c.overwrites })
	return before.isWhole() && after.shards == before.shards && !overwrites
}

// oneMustWin holds where a command's only reason to refuse is the other.
func oneMustWin(commands []*command, before situation) bool {
	if before.first == nil || before.isWhole() {
		return true
	}
	return commands[0].overwrites && commands[1].overwrites
}

// settlePromises holds the commands that have been carried out to their word.
func (s *sequence) settlePromises(commands []*command, before situation) {
	after := s.situation()
	replaced := s.replacing || before.first != after.first
	for _, c := range commands {
		// Beside an overwrite, a command may have done its work on the dataset that went.
		isOfNewDataset := c.list != nil && c.list == after.first
		isMoot := len(commands) > 1 && replaced && !isOfNewDataset
		switch {
		case c.promise == nil, isMoot:
		case c.Code == 0:
			c.promise()
		case s.isOnRecord(c, commands, before):
			s.waiting = append(s.waiting, c)
		}
		if c.overwrites && c.Code == 0 && !replaced {
			s.fail("an overwrite exited 0, and the old list is still there")
		}
	}
	s.waiting = filter(s.waiting, func(c *command) bool { return s.isStillOwed(c, commands, before) })
	// A resume may have looked before the command beside it was on record.
	sawEverything := len(commands) == 1 || len(s.unfinished) == 0
	if !resumed(commands) || !sawEverything {
		return
	}
	for _, c := range s.waiting {
		s.note("# resume has finished: %s", strings.Join(c.args, " "))
		c.promise()
	}
	s.waiting = nil
}

// isStillOwed reports whether resume must yet carry out a command that was stopped.
func (s *sequence) isStillOwed(c *command, commands []*command, before situation) bool {
	others := filter(commands, func(other *command) bool { return other != c })
	if c.list != nil {
		return !slices.ContainsFunc(others, (*command).hasRange) // resume takes the latest range
	}
	after := s.situation()
	if before.isWhole() && after.isWhole() {
		return true
	}
	// A pass may end with exit 1 over shards that it cannot use.
	isGone := after.listed(c.kind) < before.listed(c.kind) && !resumed(commands)
	mayBeTakenOver := slices.ContainsFunc(others, func(other *command) bool { return other.kind == c.kind })
	return !isGone && !mayBeTakenOver
}

func resumed(commands []*command) bool {
	return slices.ContainsFunc(commands, func(c *command) bool { return c.kind == resuming && c.Code == 0 })
}

// isOnRecord reports whether a command was stopped, and status certainly lists it.
func (s *sequence) isOnRecord(c *command, commands []*command, before situation) bool {
	if c.list != nil && !slices.Contains(s.parts, c.list) {
		return false
	}
	after := s.situation()
	wasStopped := c.Code < 0 || (onFullDisk(commands) && before.isWhole())
	alike := filter(commands, func(other *command) bool { return other.kind == c.kind && other.Code != 0 })
	return wasStopped && after.listed(c.kind) >= before.listed(c.kind)+len(alike)
}

// forgetEnded narrows the model again once work that was under way has ended.
func (s *sequence) forgetEnded() {
	if s.replacing {
		return
	}
	now := s.situation()
	if now.first != nil {
		s.overwrites = nil
	}
	if now.listed(removing) == 0 {
		s.removals = nil
	}
	if !now.isWhole() || len(s.unfinished) > 0 {
		return
	}
	s.expectNoTrace(filter(s.rows, func(r *row) bool { return r.gone }))
	for _, l := range s.web.links {
		l.missed = l.dead.Load()
	}
	if s.deduplicated {
		for _, r := range s.rows {
			r.spare, r.keeper = false, false
		}
	}
}

func (s *sequence) checkCardAndSizes() {
	done := filter(s.shards, func(sh *shard) bool { return sh.done })
	if len(done) == 0 || s.situation().damaged {
		return
	}
	want := map[string]int{}
	stored, rows := 0, 0
	for _, sh := range done {
		want[sh.name] = len(sh.samples)
		stored += len(sh.samples)
		rows += len(sh.rows)
	}
	counts := fmt.Sprintf("| %s | %d | %d | %d |", s.format, len(done), stored, rows-stored)
	if !strings.Contains(string(s.read("README.md")), counts) {
		s.fail("the card is stale or missing: it lacks %q", counts)
	}
	if !s.indexed && !s.exports {
		return
	}
	var sizes map[string]int
	err := json.Unmarshal(s.read("sizes.json"), &sizes)
	got := map[string]int{}
	for name, size := range sizes {
		name, _, _ = strings.Cut(name, ".")
		got[name] = size
	}
	if err != nil || !maps.Equal(got, want) {
		s.fail("sizes.json is stale or missing: it has %v, not %v", got, want)
	}
}
