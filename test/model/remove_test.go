package model_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A removal is what one remove asks for.
type removal struct {
	flag   string
	values []string
	scrub  bool
}

const duplicates = "--duplicates"

// valueOf gives what names a row in the flag's file.
func (m *removal) valueOf(r *row) string {
	switch m.flag {
	case "--keys":
		return r.key
	case "--urls":
		return r.link.url
	}
	return r.link.hash()
}

func (m *removal) names(r *row) bool { return slices.Contains(m.values, m.valueOf(r)) }

// mark notes the rows that a removal may take, whenever it comes to read them.
func (d *dataset) mark(m *removal) {
	for _, r := range d.rows {
		switch {
		case m.flag == duplicates:
			r.spare = len(d.copiesOf(r)) > 0
			r.keeper = r.keeper || (!r.hit && !r.gone)
		case m.names(r):
			r.named = true
		}
	}
	d.deduplicated = d.deduplicated && m.flag != duplicates
	if m.flag == "--hashes" {
		for _, hash := range m.values {
			d.namedHashes[hash] = true
		}
	}
}

func (s *sequence) remove() *command {
	m := &removal{flag: pick(s, []string{"--keys", "--urls", "--hashes", duplicates}), scrub: s.chance(25)}
	argument := "exact"
	if m.flag != duplicates {
		var keys []string
		for range 1 + s.random.IntN(3) {
			r := s.chooseVictim()
			keys = append(keys, r.key)
			m.values = append(m.values, m.valueOf(r))
		}
		s.files++
		argument = fmt.Sprintf("%d-of-%s.txt", s.files, strings.Join(keys, "-"))
		header := map[string]string{"--hashes": "sha256\n"}[m.flag] // or some would pass for PDQ hashes
		s.Write(argument, header+strings.Join(m.values, "\n")+"\n")
	}
	c := &command{kind: removing, args: []string{"remove", s.out, m.flag, argument, "--allow_unmatched"}, removal: m}
	if m.scrub {
		c.args = append(c.args, "--scrub")
	}
	rows := filter(s.rows, m.names)
	known := filter(rows, func(r *row) bool { return !r.gone })
	held := filter(s.rows, func(r *row) bool { return r.held })
	c.promise = func() {
		s.expectGone(m, rows, known)
		if m.flag == duplicates {
			s.expectNoDuplicates(held)
			s.deduplicated = true
		}
	}
	c.afterSuccess = func() { s.expectNoTrace(rows) }
	return c
}

// chooseVictim favours the rows that are hard to remove.
func (s *sequence) chooseVictim() *row {
	hard := filter(s.rows, func(r *row) bool { return r.gone || r.shard.damage != nil })
	if len(hard) > 0 && s.chance(35) {
		return pick(s, hard)
	}
	return pick(s, s.rows)
}

func (s *sequence) expectGone(m *removal, rows, known []*row) {
	for _, r := range rows {
		if r.isStored() {
			s.fail("a removed picture stays: %v", r)
		}
		r.gone = true
		if m.flag == "--hashes" {
			s.bannedPictures[r.link.picture] = true
			continue // it finds no row that lacks its picture, so such a row is not scrubbed
		}
		r.scrubbed = r.scrubbed || m.scrub
		// A scrubbed row no longer tells its URL.
		if slices.Contains(known, r) {
			s.bannedLinks[r.link] = true
		}
	}
}

func (s *sequence) expectNoDuplicates(rows []*row) {
	seen := map[string]*row{}
	for _, r := range filter(rows, (*row).isStored) {
		if seen[r.link.picture] != nil {
			s.fail("a duplicate stays: %v and %v", seen[r.link.picture], r)
		}
		seen[r.link.picture] = r
	}
}

// expectNoTrace looks through every file, under _job too, for the pictures of rows that
// are gone. A picture that some other row may have is left alone.
func (s *sequence) expectNoTrace(rows []*row) {
	files := s.readAll()
	for _, r := range rows {
		if slices.ContainsFunc(s.copiesOf(r), func(other *row) bool { return !other.gone }) {
			continue
		}
		for name, content := range files {
			if strings.Contains(content, r.link.picture) {
				s.fail("a removed picture is still in a file: %v in %s", r, name)
			}
		}
	}
}

func (s *sequence) dryRun() *command {
	c := s.remove()
	m := c.removal
	before := s.readAll()
	s.Must(os.RemoveAll(s.Path("would-remove.txt")))
	return &command{kind: reading, args: append(c.args, "--dry_run"), afterSuccess: func() {
		if !maps.Equal(before, s.readAll()) {
			s.fail("a dry run changed the dataset")
		}
		text, _ := os.ReadFile(s.Path("would-remove.txt")) // without it, no row is listed
		for _, r := range filter(s.rows, func(r *row) bool { return r.held && !r.named && !r.spare }) {
			listed := slices.Contains(strings.Fields(string(text)), r.key)
			mayBeDuplicate := m.flag == duplicates && len(s.copiesOf(r)) > 0
			if listed != m.names(r) && !mayBeDuplicate {
				s.fail("a dry run lists the wrong rows: would-remove.txt has %q, and of %v that is wrong", text, r)
			}
		}
	}}
}
