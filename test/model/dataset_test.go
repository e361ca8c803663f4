package model_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A dataset is what the model knows, from one overwrite to the next.
type dataset struct {
	parts  []*list
	shards []*shard
	rows   []*row

	removals     []*removal // those that may still act
	waiting      []*command // those that were stopped, and that status then listed
	deduplicated bool       // the latest search for duplicates was carried out
	indexed      bool       // sizes.json has been there

	bannedLinks    map[*link]bool  // a later row with one of these must stay out
	bannedPictures map[string]bool // likewise
	namedHashes    map[string]bool // a later row with one of these may stay out
}

func newDataset() dataset {
	return dataset{bannedLinks: map[*link]bool{}, bannedPictures: map[string]bool{}, namedHashes: map[string]bool{}}
}

type shard struct {
	name    string
	list    *list
	place   int // among the shards of its list
	rows    []*row
	done    bool
	samples samples
	damage  *damage
	backups []string // every content that its data file has had
}

// A row's picture must be there if it is held, and must not if it is gone. Any other
// row may get its picture at any time.
type row struct {
	key, caption string
	link         *link
	shard        *shard

	held     bool
	gone     bool
	scrubbed bool
	hit      bool // damage has touched it, and it has not been stored since
	named    bool // a remove has named it, so it may go
	spare    bool // it may go as a duplicate
	keeper   bool // it may have been chosen as the copy that stays
}

func (r *row) String() string { return fmt.Sprintf("%s (%s, link %d)", r.key, r.caption, r.link.id) }

func (r *row) isStored() bool { return r.shard.samples[r.key] != nil }

func (d *dataset) addPart(l *list) {
	prefix := ""
	if len(d.parts) > 0 {
		prefix = fmt.Sprint(len(d.parts), "-")
	}
	d.parts = append(d.parts, l)
	for i, link := range l.links {
		if i%shardSize == 0 {
			d.shards = append(d.shards, &shard{name: fmt.Sprintf("%05d", len(d.shards)), list: l, place: i / shardSize})
		}
		sh := d.shards[len(d.shards)-1]
		r := &row{key: fmt.Sprint(sh.name, i%shardSize), caption: l.caption(i), link: link, shard: sh}
		if l.isDataset {
			r.key = fmt.Sprintf("%s%05d%d", prefix, sh.place, i%shardSize)
		}
		r.gone = d.bannedLinks[link] || d.bannedLinks[link.target] || d.bannedPictures[link.picture]
		sh.rows = append(sh.rows, r)
		d.rows = append(d.rows, r)
	}
}

func (d *dataset) copiesOf(r *row) []*row {
	return filter(d.rows, func(other *row) bool { return other != r && other.link.picture == r.link.picture })
}

// mayStayOut reports whether a remove can be the reason that a row is not fetched.
func (d *dataset) mayStayOut(r *row) bool {
	return d.namedHashes[r.link.hash()] || slices.ContainsFunc(d.rows, func(other *row) bool {
		sameURL := other.link == r.link || other.link == r.link.target
		mayBeRemoved := other.gone || other.named || other.spare
		return sameURL && mayBeRemoved
	})
}

// mayGo reports whether a remove can be the reason that a stored picture has vanished.
func (d *dataset) mayGo(r *row) bool {
	stays := func(other *row) bool {
		wentLater := other.named || other.hit
		return other.isStored() || (other.keeper && wentLater)
	}
	return r.named || (r.spare && slices.ContainsFunc(d.copiesOf(r), stays))
}

// observe reads the folder, checks what must hold at any moment, and learns the rest.
func (s *sequence) observe(commands []*command) {
	s.observeLists(commands)
	for _, request := range s.removals {
		s.mark(request)
	}
	for _, sh := range s.shards {
		s.observeSamples(sh)
	}
	for _, r := range s.rows {
		s.observeRow(r)
	}
	for _, sh := range s.shards {
		s.observeMetadata(sh)
	}
	if s.replacing {
		return
	}
	for _, name := range s.glob("*_stats.json") {
		id := strings.TrimSuffix(name, "_stats.json")
		if !slices.ContainsFunc(s.shards, func(sh *shard) bool { return sh.name == id }) {
			s.fail("a shard belongs to no list: %s", id)
		}
	}
	s.indexed = s.indexed || s.has("sizes.json")
}

func (s *sequence) observeLists(commands []*command) {
	recorded := s.recordedLists()
	if s.has(overwriteRecord) {
		clear(recorded)
	}
	replaced := len(s.parts) > 0 && recorded[0] != s.parts[0].name
	if replaced || s.has(overwriteRecord) {
		s.startAnew(commands)
	}
	for recorded[len(s.shards)] != "" {
		name := recorded[len(s.shards)]
		allowed := s.asked
		if s.replacing {
			allowed = s.overwrites
		} else if len(s.parts) == 0 {
			allowed = slices.Concat(s.overwrites, []*list{s.first})
		}
		i := slices.IndexFunc(allowed, func(l *list) bool { return l.name == name })
		if i < 0 || slices.Contains(s.parts, allowed[i]) {
			s.fail("a list is in the dataset twice, or unasked: %s from shard %d", name, len(s.shards))
		}
		s.addPart(allowed[i])
		s.first = s.parts[0]
		s.replacing = false
	}
	if len(recorded) != len(s.parts) {
		s.fail("the recorded lists do not follow each other: %v", recorded)
	}
}

// startAnew forgets the dataset, but for the commands that may have come after the overwrite.
func (s *sequence) startAnew(commands []*command) {
	if len(s.overwrites) == 0 {
		s.fail("the dataset was replaced, and no overwrite asked for that")
	}
	s.dataset = newDataset()
	s.replacing = true
	s.asked = nil
	for _, c := range commands {
		s.announce(c)
	}
}

func (s *sequence) observeSamples(sh *shard) {
	if sh.damage != nil && !s.isStillDamaged(sh) {
		sh.damage = nil
	}
	if sh.damage != nil && sh.damage.file == s.dataFile(sh) {
		return // the file is as the model left it
	}
	sh.samples = s.readSamples(sh)
	for key, stored := range sh.samples {
		i := slices.IndexFunc(sh.rows, func(r *row) bool { return r.key == key })
		switch {
		case i < 0:
			s.fail("a sample belongs to no row: %s in shard %s", key, sh.name)
		case sh.damage != nil && slices.Contains(stored.files, sh.damage.file):
			delete(sh.samples, key)
		case s.isCommitting(sh) && stored.picture == "":
			delete(sh.samples, key) // members come and go one by one
		default:
			s.checkSample(sh.rows[i], stored)
		}
	}
	content := ""
	if s.dataFile(sh) != "" {
		content = string(s.read(s.dataFile(sh)))
	}
	if content != "" && !slices.Contains(sh.backups, content) {
		sh.backups = append(sh.backups, content)
	}
}

func (s *sequence) checkSample(r *row, stored *sample) {
	if stored.picture != r.link.picture {
		s.fail("a stored picture is not its row's: %v", r)
	}
	hasMembers := s.format == "webdataset" || s.format == "files"
	if !hasMembers || s.isCommitting(r.shard) {
		return
	}
	var metadata struct{ Key, URL, Caption string }
	err := json.Unmarshal([]byte(stored.members["json"]), &metadata)
	fits := metadata.Key == r.key && metadata.URL == r.link.url && metadata.Caption == r.caption
	if err != nil || !fits || stored.members["txt"] != r.caption {
		s.fail("a sample's members are not its row's: %v has %q and %q", r, stored.members["txt"], stored.members["json"])
	}
}

func (s *sequence) observeRow(r *row) {
	if r.held && !r.isStored() && !s.mayGo(r) {
		s.fail("a picture was lost: %v", r)
	}
	inBackup := r.shard.damage != nil && r.shard.damage.isBackup
	if r.gone && r.isStored() && !inBackup {
		s.fail("a removed picture came back: %v", r)
	}
	// What only a backup brought is in no metadata, so nothing is bound to keep it.
	isNew := r.shard.damage == nil && s.has(r.shard.name+"_stats.json")
	r.held = r.isStored() && (r.held || isNew)
	r.hit = r.hit && !r.held
}

func (s *sequence) observeMetadata(sh *shard) {
	wasDone := sh.done
	sh.done = s.has(sh.name + "_stats.json")
	if sh.done && sh.place >= sh.list.wanted {
		s.fail("a shard outside the range was made: %s", sh.name)
	}
	if sh.done && !wasDone {
		s.expectStored(sh.rows, "its shard is done")
	}
	if !sh.done || sh.damage != nil || s.isCommitting(sh) {
		return
	}
	table := s.readTable(sh.name + ".parquet")
	if len(table) != len(sh.rows) {
		s.fail("rows are missing or twice in the metadata: shard %s has %d, not %d", sh.name, len(table), len(sh.rows))
	}
	for i, r := range sh.rows {
		s.observeCells(r, table[i])
	}
	if s.format == "files" && s.has(sh.name) {
		s.checkCaptionsFile(sh)
	}
}

const captionsFile = "metadata.jsonl"

func (s *sequence) checkCaptionsFile(sh *shard) {
	want := ""
	for _, r := range filter(sh.rows, (*row).isStored) {
		want += fmt.Sprintf(`{"file_name":"%s.jpg","text":%q}`+"\n", r.key, r.caption)
	}
	if got := string(s.read(sh.name + "/" + captionsFile)); got != want {
		s.fail("the captions are not those of the stored rows: shard %s has %q", sh.name, got)
	}
}

func (s *sequence) observeCells(r *row, cells map[string]string) {
	removed := strings.HasPrefix(cells["error_message"], "removed ")
	filled := cells["url"] == r.link.url && cells["caption"] == r.caption
	blank := removed && cells["url"] == "" && cells["caption"] == ""
	switch {
	case cells["key"] != r.key, !filled && !blank:
		s.fail("metadata is not its row's: %v has %q, %q, %q", r, cells["key"], cells["url"], cells["caption"])
	case r.isStored() != (cells["status"] == "success"):
		s.fail("metadata and samples disagree: %v has the status %s", r, cells["status"])
	case removed && !s.mayStayOut(r):
		s.fail("a row was removed that nothing named: %v, %s", r, cells["error_message"])
	case r.scrubbed && !blank:
		s.fail("a scrubbed row has its metadata: %v", r)
	}
	r.gone = r.gone || removed
}

// expectStored is for rows that were to be fetched.
func (s *sequence) expectStored(rows []*row, because string) {
	for _, r := range rows {
		if !r.isStored() && !r.link.target.missed && !s.mayStayOut(r) {
			s.fail("a live link's picture is missing: %v, though %s", r, because)
		}
	}
}
