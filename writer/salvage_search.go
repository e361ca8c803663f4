package writer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
)

// A piece is a picture, or what may be one.
type piece struct {
	key, extension string
	// guessed says that damage lies between the piece and its key, which may be wrong or empty.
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
	pieces []*piece
	byKey  map[string][]*piece
	bySum  map[uint32]*piece
	// described has each sample's metadata, as JSON.
	described map[string][]byte
	// broken says that an archive has bytes that are no part of its format.
	broken bool
	proof  proof
}

func newFindings() findings {
	return findings{byKey: map[string][]*piece{}, bySum: map[uint32]*piece{}, described: map[string][]byte{}}
}

func (f *findings) add(p piece, content []byte) {
	p.sum = checksum(content)
	p.blank = len(content) == 0 || bytes.Contains(content, zeroBlock[:])
	f.pieces = append(f.pieces, &p)
	f.byKey[p.key] = append(f.byKey[p.key], &p)
	f.bySum[p.sum] = &p
}

var zeroBlock [tarBlock]byte

func (s *salvage) samplesName() string { return formats[s.Layout.Format].samplesName(s.name) }

func (s *salvage) search() error {
	s.found = newFindings()
	search := formats[s.Layout.Format].search
	if search == nil {
		return fmt.Errorf("shard %s of %s has the dummy format: %w", s.name, s.dataset.Location(), ErrDataMissing)
	}
	err := search(s, s.samplesName())
	if errors.Is(err, fs.ErrNotExist) {
		s.note("%s is missing", s.samplesName())
		return nil
	}
	return err
}

// orphans returns the whole samples that no row has the key of.
func (s *salvage) orphans() (orphans []*piece) {
	for _, p := range s.found.pieces {
		_, known := s.rowOf[p.key]
		if known || p.guessed || s.found.byKey[p.key][0] != p {
			continue
		}
		if _, described := parseFields(s.found.described[p.key]); parseValue(described[row.KeyColumn], arrow.BinaryTypes.String).text() == p.key {
			orphans = append(orphans, p)
		}
	}
	return orphans
}

func (s *salvage) refuseOrphans() error {
	return s.refuse(s.samplesName(), "it has samples that no row of the shard can be found for")
}

// bestPiece returns a row's picture, or nil if it is Lost.
func (s *salvage) bestPiece(index int, failed bool) (best *piece, condition Condition, err error) {
	want := s.sums.pictureSum(index)
	keyed := s.found.byKey[s.rows[index].key]
	if at := slices.IndexFunc(keyed, func(p *piece) bool { return p.sum == want }); at >= 0 && want != 0 {
		return keyed[at], Sound, nil
	}
	if p := s.found.bySum[want]; p != nil && want != 0 {
		return p, Sound, nil
	}
	for _, guessed := range []bool{false, true} {
		for _, p := range keyed {
			if p.guessed != guessed || guessed && failed {
				continue
			}
			if p.sealed || s.found.proof == proven && !guessed {
				return p, Sound, nil
			}
			if want != 0 && !s.isOtherDownload(index) {
				continue
			}
			if decodes, err := s.decodes(p); decodes || err != nil {
				return p, Unchecked, err
			}
		}
	}
	return nil, Lost, nil
}

// isOtherDownload reports whether a sample is of another pass than its row, when the
// URL gave another picture. The row's checksum then says nothing about it.
func (s *salvage) isOtherDownload(index int) bool {
	r := s.rows[index]
	o, _ := s.describe(r.key, r.outcome) // the layout has been read before
	return s.usable && len(o.Hash) == len(r.outcome.Hash) && differsInMany(o.Hash, r.outcome.Hash)
}

// differsInMany tells two hashes from one that is damaged.
func differsInMany(a, b string) bool {
	half := len(a) / 2
	return a[:half] != b[:half] && a[half:] != b[half:]
}

func (s *salvage) decodes(p *piece) (bool, error) {
	picture, err := p.read()
	if err != nil || isZero(picture) {
		return false, err
	}
	return s.opts.Decodes == nil || s.opts.Decodes(picture), nil
}

// looksRight reports whether a piece shows no damage, by its row's checksum if there is one.
func (s *salvage) looksRight(p *piece, want uint32) (bool, error) {
	if want != 0 || p.sealed {
		return p.sum == want || p.sealed, nil
	}
	if p.blank {
		return false, nil
	}
	return s.decodes(p)
}

// addFile adds a picture that is a file of its own, and counts it in a folder's digest.
func (s *salvage) addFile(sum *digester, folder, name, key, extension string) error {
	read := func() ([]byte, error) { return s.dataset.readFile(s.ctx, folder+"/"+name, math.MaxInt) }
	data, err := read()
	if err != nil {
		return err
	}
	sum.addMember(name, data)
	if extension == jsonExtension {
		s.found.described[key] = data
	} else if extension != textExtension {
		s.found.add(piece{key: key, extension: extension, read: read}, data)
	}
	return nil
}

func (s *salvage) proveFolder(name string, sum digester) {
	if sum.digest() == s.digests[name] {
		s.found.proof = proven
	}
}

func searchFolder(s *salvage, name string) error {
	members := map[string][]string{}
	for entry, err := range s.dataset.store.List(s.ctx, name) {
		if err != nil {
			return err
		}
		if key, extension, _ := strings.Cut(entry.Name, "."); !entry.IsDir && slices.Contains(memberExtensions, extension) {
			members[key] = append(members[key], extension)
		}
	}
	var sum digester
	for _, key := range slices.Sorted(maps.Keys(members)) {
		_, known := s.rowOf[key]
		mayBeOurs := !s.usable && len(members[key]) > 1
		if !known && !mayBeOurs {
			continue
		}
		for _, extension := range slices.Sorted(slices.Values(members[key])) {
			if err := s.addFile(&sum, name, key+"."+extension, key, extension); err != nil {
				return err
			}
		}
	}
	s.proveFolder(name, sum)
	return nil
}

func searchImageFolder(s *salvage, name string) error {
	if _, err := s.dataset.store.Stat(s.ctx, name); err != nil {
		return err
	}
	var sum digester
	stems := newStemMaker(s.name, s.Layout)
	unfound := s.listed == nil && s.stored == nil
	for index, r := range s.rows {
		label, err := s.cell(index, s.Layout.LabelColumn)
		if err != nil {
			return err
		}
		if s.listed != nil {
			label = s.listedCell(index, s.Layout.LabelColumn)
		}
		stem := stems.stem(cell{value: label}, r.key, index)
		extension, err := s.dataset.findPicture(s.ctx, stem, possibleExtensions(s.Layout))
		if extension != "" {
			err = s.addFile(&sum, name, stem+"."+extension, r.key, extension)
		}
		if err != nil {
			return err
		}
		unfound = unfound || extension == "" && r.outcome.Error == ""
	}
	s.proveFolder(name, sum)
	if unfound && !s.usable && s.listed == nil && s.found.proof != proven {
		return s.dataset.damaged(fileName(s.name, metadataSuffix), errors.New("only it and the list tell the folders of its pictures; restore one of them"))
	}
	return nil
}

// columnIntact reports whether the pictures of the parquet format show no damage.
func (s *salvage) columnIntact() (bool, error) {
	intact := true
	err := s.stored.eachSample(func(index int, sample *storedSample) (err error) {
		found := newFindings()
		found.add(piece{read: func() ([]byte, error) { return sample.picture, nil }}, sample.picture)
		if intact {
			intact, err = s.looksRight(found.pieces[0], s.sums.pictureSum(index))
		}
		return err
	})
	return intact && err == nil, storeError(err)
}

func searchColumn(s *salvage, name string) error {
	if s.stored == nil {
		info, err := s.dataset.store.Stat(s.ctx, name)
		if err == nil && info.Size > 0 {
			err = s.refuse(name, "its footer is lost, without which its pictures cannot be told apart")
		}
		return err
	}
	if s.metadata == proven {
		s.found.proof = proven
	}
	var chunk pictureChunk
	for index, r := range s.rows[:min(s.Rows, s.stored.Rows)] {
		read := func() ([]byte, error) {
			v, err := s.cell(index, s.Layout.EncodeFormat)
			picture, _ := v.binary()
			return picture, err
		}
		picture, err := read()
		if err != nil {
			return err
		}
		want := s.sums.pictureSum(index)
		misplaced := row.Valid(r.outcome.Status) && (r.outcome.Status == Success) != (len(picture) > 0)
		switch {
		case want != 0 && want != checksum(picture) && index >= chunk.endRow:
			err = s.carve(&chunk, index)
		case s.sums.pictures == "" && (misplaced || len(picture) == 0 && r.outcome.Error == ""):
			err = s.refuse(name, fmt.Sprintf("the pictures from %q on cannot be told apart", r.key))
		case len(picture) > 0 && (s.sums.pictures == "" || want != 0):
			s.found.add(piece{key: r.key, extension: s.Layout.EncodeFormat, read: read}, picture)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// carve finds a row group's pictures by their checksums, since a wrong length hides
// from a reader all that follow. Each comes after its length.
func (s *salvage) carve(chunk *pictureChunk, index int) error {
	if err := s.stored.file.guard(func() error { return chunk.load(s.stored, index) }); err != nil {
		return storeError(err)
	}
	wanted := map[uint32]bool{}
	for row := s.stored.file.start(s.stored.file.groupOf(index)); row < chunk.endRow; row++ {
		wanted[s.sums.pictureSum(row)] = true
	}
	const lengthBytes = 4
	w := &window{file: s.stored.file.watchedFile}
	for at := lengthBytes; at < len(chunk.rest); at++ {
		size := int(binary.LittleEndian.Uint32(chunk.rest[at-lengthBytes:]))
		if size > 0 && size <= len(chunk.rest)-at && wanted[checksum(chunk.rest[at:at+size])] {
			s.found.add(piece{extension: s.Layout.EncodeFormat, guessed: true, read: w.reader(chunk.offset+int64(at), int64(size))}, chunk.rest[at:at+size])
			at += size
		}
	}
	return nil
}
