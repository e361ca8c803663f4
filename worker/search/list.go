package search

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
)

// A list is one file of a request, read. Only the set of its flag has entries.
type list struct {
	Given
	file    sidefile.File
	example string

	keys   keys
	hashes *hashlist.List
	urls   optout.URLs
	hosts  optout.Hosts
}

func readList(ctx context.Context, given Given, file sidefile.File, keyCol string) (*list, error) {
	l := &list{
		Given: given, file: file,
		keys: keys{entries: map[string]*listedKey{}, numbered: keyCol == ""}, hashes: hashlist.New(), hosts: optout.Hosts{},
	}
	kind, add := keyFile(keyCol), l.keys.add
	switch l.Flag {
	case hashesFlag:
		kind, add = hashlist.File, l.hashes.Add
	case urlsFlag:
		kind, add = optout.URLFile, l.urls.Add
	case hostsFlag:
		kind, add = optout.HostFile, l.hosts.Add
	}
	err := sidefile.Read(ctx, file, kind, func(e sidefile.Entry) error {
		if l.example == "" && kind.Fit(e.Text) > sidefile.Misfit {
			l.example = e.Text
		}
		return add(e)
	})
	l.hashes.Seal()
	l.urls.Seal()
	return l, err
}

// writeTo copies the file as it is.
func (l *list) writeTo(ctx context.Context, w io.Writer) error {
	file, err := l.file.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	_, err = io.Copy(w, file)
	return err
}

// checksum tells the file again, and nothing of what it says.
func (l *list) checksum(ctx context.Context) (string, error) {
	sum := crc32.NewIEEE()
	_, _ = fmt.Fprintln(sum, l.Flag, l.file.Column) // a hash takes all
	err := l.writeTo(ctx, sum)
	return fmt.Sprintf("%08x", sum.Sum32()), err
}

// namesBanned reports whether an entry is among the URLs or hashes that removals keep out.
func (l *list) namesBanned(ctx context.Context, record *removed.Record) (bool, error) {
	bans, err := record.Bans(0, true)
	if err != nil {
		return false, err
	}
	for hash := range l.hashes.Exact {
		if bans.OfHash(hash) != "" {
			return true, nil
		}
	}
	if l.Flag != urlsFlag || !bans.HasURLs() {
		return false, nil
	}
	isBanned := false
	err = sidefile.Read(ctx, l.file, optout.URLFile, func(e sidefile.Entry) error {
		whole, bare := optout.Readings(e)
		isBanned = isBanned || bans.OfURL(whole) != "" || bans.OfURL(bare) != ""
		return nil
	})
	return isBanned, err
}
