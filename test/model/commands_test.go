package model_test

import (
	"os"
	"slices"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
)

// The kinds of command. Those that status can list begin its word for them.
const (
	downloading = "download"
	exporting   = "export"
	retrying    = "retry"
	repairing   = "repair"
	removing    = "remov"
	verifying   = "verify"
	resuming    = "resume"
	reading     = "read" // it is no pass over the dataset
)

type command struct {
	kind string
	args []string

	list       *list // the list that it adds,
	shards     int   // and how many of its shards
	overwrites bool
	finishes   bool // it asks for every shard that is missing
	removal    *removal

	// promise checks what must hold once the command is carried out, by itself or by resume.
	promise func()
	// afterSuccess checks what must hold if it ran alone and exited 0.
	afterSuccess func()

	mishap mishap
	e2e.Result
}

func (c *command) hasRange() bool { return c.list != nil && c.shards < c.list.shards() }

func (s *sequence) chooseCommands() []*command {
	first := s.chooseCommand()
	commands := []*command{first}
	mayShare := first.kind != reading && !s.replacing
	if mayShare && s.chance(25) {
		commands = append(commands, s.chooseRival(first))
	}
	for _, c := range commands {
		if c.kind != reading {
			c.mishap = s.chooseMishap(c)
		}
	}
	return commands
}

func (s *sequence) chooseCommand() *command {
	switch {
	case s.has(overwriteRecord) && s.chance(40):
		return pick(s, []func() *command{s.retry, s.verify, s.repair, s.extend})()
	case s.replacing:
		return s.resume(false)
	case len(s.parts) == 0 && s.has("") && s.chance(50):
		return s.resume(false)
	case len(s.parts) == 0:
		return s.download(s.chance(20))
	case len(s.unfinished) > 0 && s.chance(45):
		return s.resume(s.chance(40))
	case s.situation().damaged && s.chance(35):
		return s.repair()
	case s.chance(12):
		return pick(s, []func() *command{s.dryRun, s.index, s.exportCopy})()
	}
	return s.choosePass()
}

func (s *sequence) choosePass() *command {
	switch n := s.random.IntN(100); {
	case n < 38:
		return s.remove()
	case n < 53:
		return s.retry()
	case n < 70:
		return s.extend()
	case n < 78:
		return s.verify()
	case n < 85:
		return s.repair()
	case n < 90:
		return s.overwrite()
	case n < 95:
		return s.download(s.chance(30))
	}
	return s.resume(s.chance(40))
}

func (s *sequence) chooseRival(first *command) *command {
	switch {
	case len(s.parts) == 0 && s.chance(50):
		return s.download(false)
	case len(s.parts) == 0, first.overwrites && s.chance(30):
		return s.overwrite()
	}
	return s.choosePass()
}

func (s *sequence) downloadArgs(l *list) []string {
	return slices.Concat([]string{
		"download", "--url_list", l.name + ".csv", "--caption_col", "caption", "--disable_all_reencoding",
		"--number_sample_per_shard", strconv.Itoa(shardSize), "--timeout", "10",
	}, s.Network())
}

// add is a download or an export of a list's first shards.
func (s *sequence) add(l *list, shards int, flags ...string) *command {
	c := &command{kind: downloading, args: s.downloadArgs(l), list: l, shards: shards}
	if s.exports {
		c.kind = exporting
		c.args = []string{"export", l.name, "--number_sample_per_shard", strconv.Itoa(shardSize)}
	}
	if s.format == "imagefolder" {
		c.args = append(c.args, "--label_col", "label")
	}
	c.args = slices.Concat(c.args, []string{"--output_format", s.format, "--output_folder", s.out}, flags)
	c.promise = func() {
		done := filter(s.shards, func(sh *shard) bool { return sh.list == l && sh.place < shards && sh.done })
		if len(done) < shards {
			s.fail("a list was not added: %s has %d of %d shards", l.name, len(done), shards)
		}
	}
	return c
}

func (s *sequence) download(inPart bool) *command {
	if inPart {
		return s.add(s.first, 2, "--range", "0-1")
	}
	return s.add(s.first, s.first.shards())
}

// extend takes a list that the dataset has or has had, or a new one.
func (s *sequence) extend() *command {
	var l *list
	if s.chance(30) {
		l = pick(s, s.web.lists)
	} else {
		l = s.newList(3 + s.random.IntN(shardSize+1))
	}
	return s.add(l, l.shards(), "--incremental_mode", "extend")
}

func (s *sequence) overwrite() *command {
	l := s.newList(shardSize + 1 + s.random.IntN(2*shardSize))
	c := s.add(l, l.shards(), "--incremental_mode", "overwrite")
	c.overwrites = true
	return c
}

func (s *sequence) retry() *command {
	rows := filter(s.rows, func(r *row) bool { return r.shard.done && r.shard.damage == nil })
	return &command{
		kind: retrying, args: []string{"retry", s.out, "--causes", "all"},
		promise: func() { s.expectStored(rows, "a retry was carried out") },
	}
}

func (s *sequence) verify() *command {
	return &command{kind: verifying, args: []string{"verify", s.out}}
}

func (s *sequence) repair() *command {
	lost := filter(s.rows, func(r *row) bool { return r.shard.damage != nil && slices.Contains(r.shard.damage.touched, r) })
	shards := s.shards
	c := &command{kind: repairing, args: []string{"verify", s.out, "--repair"}, finishes: true}
	c.promise = func() {
		s.expectStored(lost, "a repair was carried out")
		for _, sh := range shards {
			// One that was stopped may not have come to the shards that a range left out.
			isMissing := !sh.done && c.Code == 0
			if isMissing || sh.isBad() {
				s.fail("a repair left a shard damaged or unfinished: %s", sh.name)
			}
		}
	}
	return c
}

func (s *sequence) resume(everyShard bool) *command {
	c := &command{kind: resuming, args: []string{"resume", s.out}, finishes: everyShard}
	if everyShard {
		c.args = append(c.args, "--range", "all")
	}
	c.afterSuccess = func() {
		if s.replacing {
			s.fail("resume did not carry out an overwrite")
		}
		if everyShard && !s.situation().complete {
			s.fail("resume left a shard unfinished, with --range all")
		}
		if s.situation().complete && len(s.unfinished) > 0 {
			s.fail("resume left work: status lists %q", s.unfinished)
		}
		s.checkCardAndSizes()
	}
	return c
}

func (s *sequence) index() *command {
	return &command{kind: reading, args: []string{"index", s.out}, afterSuccess: s.checkCardAndSizes}
}

// exportCopy takes the dataset as a source.
func (s *sequence) exportCopy() *command {
	s.Must(os.RemoveAll(s.Path("copy")))
	c := &command{kind: reading, args: []string{"export", s.out, "--output_folder", "copy", "--number_sample_per_shard", "1000"}}
	c.afterSuccess = func() {
		data, err := os.ReadFile(s.Path("copy/00000.tar"))
		s.Must(err)
		copied := s.readTar("copy/00000.tar", data)
		held := filter(s.rows, func(r *row) bool { return r.held })
		if len(copied) != len(held) {
			s.fail("an export differs from its source: it has %d samples, not %d", len(copied), len(held))
		}
		for i, r := range held {
			stored := copied[r.key]
			if stored == nil || stored.picture != r.link.picture || stored.members["txt"] != r.caption {
				s.fail("an export differs from its source: sample %d is not %v", i, r)
			}
		}
	}
	return c
}

// announce tells the model what a command is about to be allowed to do.
func (s *sequence) announce(c *command) {
	switch {
	case c.overwrites:
		s.overwrites = append(s.overwrites, c.list)
	case c.list != nil:
		s.asked = append(s.asked, c.list)
	case c.removal != nil:
		s.removals = append(s.removals, c.removal)
	}
	if c.list != nil {
		c.list.wanted = max(c.list.wanted, c.shards)
	}
	if c.finishes {
		s.first.wanted = s.first.shards()
	}
}
