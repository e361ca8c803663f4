package writer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// A candidate is a picture, or what may be one.
type candidate struct {
	key, extension string
	// guessed says that damage lies between the candidate and its key, which may be wrong or empty.
	guessed bool
	// sealed says that a checksum of its own vouches for it.
	sealed bool
	sum    uint32
	// blank says that it is empty or has a sector of zeros, as few pictures do.
	blank bool
	read  func() ([]byte, error)
}

// findings are what a search of the samples gave.
type findings struct {
	candidates []*candidate
	byKey      map[string][]*candidate
	bySum      map[uint32]*candidate
	// described has each sample's metadata, as JSON.
	described map[string][]byte
	// numbers has the places in the shard that grouped samples give their rows.
	numbers map[string]int
	// broken says that an archive has bytes that are no part of its format.
	broken bool
	proof  proof
}

func newFindings() findings {
	return findings{
		byKey: map[string][]*candidate{}, bySum: map[uint32]*candidate{},
		described: map[string][]byte{}, numbers: map[string]int{},
	}
}

func newCandidate(p candidate, content []byte) *candidate {
	p.sum = sumOf(content)
	p.blank = len(content) == 0 || bytes.Contains(content, zeroBlock[:])
	return &p
}

func (f *findings) add(found candidate, content []byte) {
	p := newCandidate(found, content)
	f.candidates = append(f.candidates, p)
	f.byKey[p.key] = append(f.byKey[p.key], p)
	f.bySum[p.sum] = p
}

var zeroBlock [tarBlock]byte

func (s *salvage) samplesName() string { return traits(s.Layout).SamplesName(s.name) }

func (s *salvage) search() error {
	s.found = newFindings()
	search := formats[s.Layout.Format].search
	if search == nil {
		return nil // the dummy format
	}
	err := search(s, s.samplesName())
	if errors.Is(err, fs.ErrNotExist) {
		s.note("%s is missing", s.samplesName())
		return nil
	}
	if err != nil || !s.isInferred() {
		return err
	}
	// The first picture, which inferEncodeFormat goes by, may be the damaged one.
	at := slices.IndexFunc(s.found.candidates, func(p *candidate) bool { return !p.guessed && slices.Contains(encodeFormats, p.extension) })
	if at < 0 || s.found.candidates[at].extension == s.Layout.EncodeFormat {
		return nil
	}
	s.Layout.EncodeFormat, s.found = s.found.candidates[at].extension, newFindings()
	return search(s, s.samplesName())
}

func (s *salvage) isInferred() bool {
	return s.stats.FormatVersion == 0 && s.sums.layout.Format == "" && s.listed == nil
}

// orphans returns the whole samples that no row has the key of.
func (s *salvage) orphans() (orphans []*candidate) {
	for _, p := range s.found.candidates {
		_, known := s.rowOf[p.key]
		if known || p.guessed || s.found.byKey[p.key][0] != p {
			continue
		}
		// A name that was damaged differs from the key in the sample's JSON.
		_, described := parseFields(s.found.described[p.key])
		told := cmp.Or(parseValue(described[row.KeyColumn], arrow.BinaryTypes.String).text(), keyOfStem(p.key))
		if described != nil && told == keyOfStem(p.key) {
			orphans = append(orphans, p)
		}
	}
	return orphans
}

func (s *salvage) refuseOrphans() error {
	return s.refuse(s.samplesName(), "it has samples that no row of the shard can be found for")
}

// bestCandidate returns a row's picture, or nil if it is Lost.
func (s *salvage) bestCandidate(index int, failed bool) (*candidate, Condition) {
	want := s.sums.pictureSum(index)
	keyed := s.found.byKey[s.rows[index].key]
	if at := slices.IndexFunc(keyed, func(p *candidate) bool { return p.sum == want }); at >= 0 && want != 0 {
		return keyed[at], Sound
	}
	if p := s.found.bySum[want]; p != nil && want != 0 {
		return p, Sound
	}
	for _, guessed := range []bool{false, true} {
		if guessed && failed {
			break
		}
		vouchedFor := s.found.proof == proven && !guessed
		for _, p := range keyed {
			switch {
			case p.guessed != guessed:
			case p.sealed || vouchedFor:
				return p, Sound
			case want != 0 && !s.isOtherDownload(index):
			case s.decodes(p):
				return p, Unchecked
			}
		}
	}
	return nil, Lost
}

// isOtherDownload reports whether a sample is of another pass than its row, when the
// URL gave another picture. The row's checksum then says nothing about it.
func (s *salvage) isOtherDownload(index int) bool {
	r := s.rows[index]
	o := s.describe(r.key, r.outcome)
	return s.usable && len(o.Hash) == len(r.outcome.Hash) && differsInMany(o.Hash, r.outcome.Hash)
}

// differsInMany tells two hashes from one that is damaged.
func differsInMany(a, b string) bool {
	half := len(a) / 2
	return a[:half] != b[:half] && a[half:] != b[half:]
}

func (s *salvage) decodes(p *candidate) bool {
	if s.err != nil {
		return false
	}
	picture, err := p.read()
	s.fail(err)
	if err != nil || isZero(picture) {
		return false
	}
	return s.opts.Decodes == nil || s.opts.Decodes(picture)
}

// looksRight reports whether a candidate shows no damage, by its row's checksum if there is one.
func (s *salvage) looksRight(p *candidate, want uint32) bool {
	if want != 0 || p.sealed {
		return p.sum == want || p.sealed
	}
	return !p.blank && s.decodes(p)
}

// maxShardRows keeps a damaged number of a row from taking all memory.
const maxShardRows = 1 << 24

func (s *salvage) mayBeGrouped() bool { return s.Layout.GroupRows || s.isInferred() }

// takeJSON takes that of a sample. A grouped one gives each of its rows the JSON that it would have alone.
func (s *salvage) takeJSON(key string, data []byte) {
	var group struct {
		FirstRow *int              `json:"first_row"`
		Pictures []json.RawMessage `json:"pictures"`
	}
	if !s.mayBeGrouped() || json.Unmarshal(data, &group) != nil || group.FirstRow == nil {
		s.found.described[key] = data
		return
	}
	sharedNames, shared := parseFields(data)
	sharedNames = slices.DeleteFunc(sharedNames, func(name string) bool {
		return name == row.KeyColumn || name == row.FirstRowField || name == row.PicturesField
	})
	for i, picture := range group.Pictures {
		names, values := parseFields(picture)
		status, number := slices.Index(names, row.StatusColumn), *group.FirstRow+i
		if status < 0 || number < 0 || number >= maxShardRows {
			continue
		}
		maps.Copy(values, shared)
		var fields [][]byte
		for _, name := range slices.Concat(sharedNames, names[:status], []string{row.KeyColumn}, names[status:]) {
			fields = append(fields, fmt.Appendf(appendQuoted(nil, name), ": %s", values[name]))
		}
		stem := groupedStem(key, parseValue(values[row.PositionColumn], arrow.PrimitiveTypes.Int64))
		s.found.described[stem] = joinJSON("{}", fields, 0)
		s.found.numbers[stem] = number
	}
}
