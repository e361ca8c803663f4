package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A shard that is committed without a slow host's rows gets a note first, and the download is
// unfinished until the note is gone. All last passes share one folder for their claims and
// spools, so workers with and without a supervisor divide the work and go on with each other's.
const (
	lastFolder   = Folder + "/last"
	putOffFolder = lastFolder + "/put-off"
	grownName    = lastFolder + "/grown"
)

// A SlowHost is one whose rows were put off for the last pass.
type SlowHost = census.SlowHost

// SlowHosts have the one that takes longest first.
type SlowHosts []SlowHost

// Seconds is about how long they take, side by side.
func (hosts SlowHosts) Seconds() float64 {
	if len(hosts) == 0 {
		return 0
	}
	return hosts[0].Seconds()
}

// Rows counts theirs.
func (hosts SlowHosts) Rows() (rows int64) {
	for _, h := range hosts {
		rows += h.Rows
	}
	return rows
}

// String names the first, with the rows and the time that are left.
func (hosts SlowHosts) String() string {
	if len(hosts) == 0 {
		return "slow hosts"
	}
	text := fmt.Sprintf("%s for %s", Saved{Rows: hosts.Rows()}, hosts[0].Name)
	if len(hosts) > 1 {
		text += " and " + english.Plural(len(hosts)-1, "other host", "")
	}
	if seconds := hosts.Seconds(); seconds > 0 {
		text += ", about " + hint.Span(seconds)
	}
	return text
}

// LastPassNotice is what the user is told when that begins.
func (s *State) LastPassNotice(hosts SlowHosts) string {
	return fmt.Sprintf("the shards are usable; the last pass adds %s. To stop now loses nothing; to go on later: %s", hosts, s.Command("resume"))
}

// AreCapped reports whether the job's own limits decide how long they take.
func (hosts SlowHosts) AreCapped() bool { return len(hosts) > 0 && hosts[0].Capped }

func putOffName(shard int) string { return putOffFolder + "/" + strconv.Itoa(shard) }

// NotePutOff comes before the commit of a shard that lacks rows.
func (s *State) NotePutOff(ctx context.Context, shard int, hosts []SlowHost) error {
	return s.putJSON(ctx, putOffName(shard), hosts, storage.Durable)
}

// ClearPutOff says that the last pass has nothing more to do for a shard.
func (s *State) ClearPutOff(ctx context.Context, shard int) error {
	return s.store.Remove(ctx, putOffName(shard))
}

// NoteGrowth says that shards have got more samples, with no supervisor to bring the card up to date.
func (s *State) NoteGrowth(ctx context.Context) error { return s.store.Put(ctx, grownName, nil, 0) }

// TakeGrowth reports whether that was said, and forgets it.
func (s *State) TakeGrowth(ctx context.Context) (bool, error) {
	grown, err := s.has(ctx, grownName)
	if !grown {
		return false, err
	}
	return true, s.store.Remove(ctx, grownName)
}

// IsPutOff reports whether a shard has a note.
func (s *State) IsPutOff(ctx context.Context, shard int) (bool, error) {
	return s.has(ctx, putOffName(shard))
}

// PutOff lists the shards that have a note. Some may not be done yet.
func (s *State) PutOff(ctx context.Context) (shardset.Set, error) {
	return s.shardsIn(ctx, putOffFolder)
}

// SlowHosts adds up the notes of some shards, scaled up from a spread of them if they are
// many. It is for showing, so what cannot be read counts as nothing.
func (s *State) SlowHosts(ctx context.Context, shards shardset.Set) SlowHosts {
	const mostRead = 256
	count := min(shards.Len(), mostRead)
	read := make([][]SlowHost, count)
	var readers errgroup.Group
	readers.SetLimit(64)
	for i := range count {
		id, _ := shards.Nth(i * shards.Len() / count)
		readers.Go(func() error { return s.readJSON(ctx, putOffName(id), &read[i]) })
	}
	_ = readers.Wait()
	noted := map[string][]SlowHost{}
	for _, h := range slices.Concat(read...) {
		noted[h.Name] = append(noted[h.Name], h)
	}
	var hosts SlowHosts
	for _, notes := range noted {
		slices.SortFunc(notes, func(a, b SlowHost) int { return cmp.Compare(a.PerSecond, b.PerSecond) })
		host := notes[len(notes)/2]
		host.Rows = SlowHosts(notes).Rows() * int64(shards.Len()) / int64(count)
		hosts = append(hosts, host)
	}
	slices.SortFunc(hosts, func(a, b SlowHost) int {
		return cmp.Or(cmp.Compare(b.Seconds(), a.Seconds()), cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Name, b.Name))
	})
	return hosts
}
