package model_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A damage lasts until its file is replaced. A shard has one at a time.
type damage struct {
	file     string
	content  []byte
	touched  []*row
	isBackup bool
	// mayPass is set for a stats file that is still JSON: the bit may have been one of a time.
	mayPass bool
}

func (sh *shard) isBad() bool { return sh.damage != nil && !sh.damage.mayPass }

func (s *sequence) isStillDamaged(sh *shard) bool {
	d := sh.damage
	// Where the links that a file lacks are dead, a repair may end with that file's very bytes.
	checksum := fmt.Sprintf("%08x", crc32.Checksum(d.content, crc32.MakeTable(crc32.Castagnoli)))
	isCurrent := d.file == s.dataFile(sh) && bytes.Contains(s.read(sh.name+"_stats.json"), []byte(`"crc32c": "`+checksum+`"`))
	return s.has(d.file) && bytes.Equal(s.read(d.file), d.content) && !isCurrent
}

// meddle is what happens between two commands.
func (s *sequence) meddle() {
	if !s.exports && s.chance(30) {
		s.changeLinks(pick(s, []int{0, 0, 25, 50}))
	}
	sound := filter(s.shards, func(sh *shard) bool { return sh.done && sh.damage == nil && !s.isCommitting(sh) })
	if len(sound) == 0 || !s.chance(22) {
		return
	}
	// A retry or a repair that goes on need not look at a shard again.
	s.waiting = filter(s.waiting, func(c *command) bool { return c.kind != retrying && c.kind != repairing })
	rewritten := filter(sound, func(sh *shard) bool { return len(sh.backups) > 1 })
	if len(rewritten) > 0 && s.chance(40) {
		s.restoreBackup(pick(s, rewritten))
	} else {
		s.corrupt(pick(s, sound))
	}
}

func (s *sequence) inflict(sh *shard, d *damage) {
	s.Must(os.WriteFile(filepath.Join(s.out, d.file), d.content, 0o666))
	sh.damage = d
}

// dropTouched gives up the rows that are no longer among the shard's samples.
func (s *sequence) dropTouched(sh *shard) {
	for _, r := range sh.rows {
		if r.held && !r.isStored() {
			r.held, r.hit = false, true
			sh.damage.touched = append(sh.damage.touched, r)
			s.note("#   which touches %v", r)
		}
	}
}

func (s *sequence) restoreBackup(sh *shard) {
	name := s.dataFile(sh)
	current := string(s.read(name))
	backup := pick(s, filter(sh.backups, func(content string) bool { return content != current }))
	s.note("# %s comes back as its version %d of %d", name, slices.Index(sh.backups, backup)+1, len(sh.backups))
	s.inflict(sh, &damage{file: name, content: []byte(backup), isBackup: true})
	sh.samples = s.readSamples(sh)
	s.dropTouched(sh)
}

// corrupt flips a bit of one of the shard's files, or cuts it short.
func (s *sequence) corrupt(sh *shard) {
	name := s.chooseFile(sh)
	content := s.read(name)
	if len(content) == 0 {
		return
	}
	start := s.random.IntN(len(content))
	end := start + 1
	if s.chance(70) {
		bit := s.random.IntN(8)
		s.note("# bit %d of byte %d of %s flips, in %q", bit, start, name, content[max(start-12, 0):min(start+12, len(content))])
		content[start] ^= 1 << bit
	} else {
		start, end = pick(s, []int{0, start, start}), len(content)
		s.note("# %s is cut from %d bytes to %d", name, end, start)
		content = content[:start]
	}
	s.inflict(sh, &damage{file: name, content: content, mayPass: strings.HasSuffix(name, "_stats.json") && json.Valid(content)})
	if name == s.dataFile(sh) && s.format == "parquet" && sh.samples.mayHaveLostFraming(start, end) {
		clear(sh.samples)
	}
	maps.DeleteFunc(sh.samples, func(_ string, stored *sample) bool {
		overlaps := name == s.dataFile(sh) && start < stored.end && stored.start < end
		return overlaps || slices.Contains(stored.files, name)
	})
	s.dropTouched(sh)
}

func (s *sequence) chooseFile(sh *shard) string {
	data := []string{s.dataFile(sh)}
	if s.dataFile(sh) == "" {
		data = nil
		for _, key := range slices.Sorted(maps.Keys(sh.samples)) {
			data = append(data, sh.samples[key].files...)
		}
	}
	if len(data) > 0 && s.chance(55) {
		return pick(s, data)
	}
	return sh.name + pick(s, []string{".parquet", "_stats.json"})
}

// mayHaveLostFraming reports whether damage to a Parquet file lies in no one picture, and yet
// not before their column. It may then be in the page's header or the footer, which all need.
func (all samples) mayHaveLostFraming(start, end int) bool {
	const longestPageHeader = 100
	reachesColumn := false
	for _, stored := range all {
		if stored.start <= start && end <= stored.end {
			return false
		}
		reachesColumn = reachesColumn || end > stored.start-longestPageHeader
	}
	return reachesColumn
}
