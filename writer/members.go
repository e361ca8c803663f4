package writer

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	// parallelMembers hides the round trip that each small file costs on a file
	// server or in an object store.
	parallelMembers = 16
	// On a local disk, threads would only spin on the folder's lock. So files are
	// written one by one until slowRun of them in a row have each taken roundTrip.
	slowRun   = 16
	roundTrip = 300 * time.Microsecond
)

// A memberStager stages the many small files of an attempt, and sums them up.
type memberStager struct {
	ctx    context.Context
	staged storage.StagedFolder
	sum    digester

	slow   int // files in a row
	adders *errgroup.Group
	failed context.Context // ends when an adder fails
}

func newMemberStager(ctx context.Context, a *attempt) (*memberStager, error) {
	staged, err := a.bulk.StageFolder(ctx, a.scratch)
	if err != nil {
		return nil, err
	}
	m := &memberStager{ctx: ctx, staged: staged}
	m.adders, m.failed = errgroup.WithContext(ctx)
	m.adders.SetLimit(parallelMembers)
	a.undo = append(a.undo, func() { _ = m.adders.Wait() }) // so that no file appears behind the removal
	return m, nil
}

func (m *memberStager) add(name string, data []byte) error {
	m.sum.addMember(name, data)
	if m.slow >= slowRun {
		data := bytes.Clone(data)
		m.adders.Go(func() error { return m.staged.Add(m.failed, name, data) })
		return context.Cause(m.failed)
	}
	start := time.Now()
	err := m.staged.Add(m.ctx, name, data)
	m.slow++
	if time.Since(start) < roundTrip {
		m.slow = 0
	}
	return err
}

// finish makes the files durable, and returns the token that publishes them.
func (m *memberStager) finish() (token string, err error) {
	if err := m.adders.Wait(); err != nil {
		return "", err
	}
	return m.staged.Seal(m.ctx)
}

// A memberReader reads such files, and sums them up. It looks only at the names that
// the shard's rows give, so other files in the folder do no harm.
type memberReader struct {
	shard   *Stored
	folder  string
	sum     digester
	samples int
}

// openMembers returns the reader unless a folder that must hold samples is not there.
// One without any need not be, since an object store has no empty folders.
func (s *Stored) openMembers(folder string, r sampleReader) (sampleReader, error) {
	_, err := s.dataset.store.Stat(s.ctx, folder)
	if s.Stats.Successes == 0 {
		err = storage.IgnoreMissing(err)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// read adds a stem's files to a sample, up to its picture.
func (r *memberReader) read(s *storedSample, stem string, extensions []string) (*storedSample, error) {
	for _, extension := range extensions {
		name := stem + "." + extension
		data, err := r.shard.dataset.readFile(r.shard.ctx, r.folder+"/"+name, math.MaxInt)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		r.sum.addMember(name, data)
		if s.note(extension) {
			s.picture, s.place.File = data, r.folder+"/"+name
			r.samples++
			return s, nil
		}
	}
	return nil, errNoSample
}

// auditWith is told whether a row has a picture though it failed.
func (r *memberReader) auditWith(successes int, hasStray func(row int) (bool, error)) error {
	for row := range r.shard.Rows {
		stray, err := hasStray(row)
		if err != nil {
			return err
		}
		if stray {
			r.samples++
		}
	}
	return r.shard.checkTotals(r.sum.digest(), r.samples, successes)
}

func (r *memberReader) Close() error { return nil }

// A folderSearch sums up the files of a shard that has one for each picture.
type folderSearch struct {
	*salvage
	folder   string
	sum      digester
	pictures []pictureFile
}

type pictureFile struct {
	candidate
	name string
	// member is the file's share of the folder's digest.
	member digester
}

func (f *folderSearch) add(name, key, extension string) error {
	read := func() ([]byte, error) { return f.dataset.readFile(f.ctx, f.folder+"/"+name, math.MaxInt) }
	data, err := read()
	if err != nil {
		return err
	}
	before := f.sum.crc
	f.sum.addMember(name, data)
	if extension == jsonExtension {
		f.takeJSON(key, data)
	} else if extension != textExtension {
		p := candidate{key: key, extension: extension, read: read}
		f.found.add(p, data)
		f.pictures = append(f.pictures, pictureFile{p, name, digester{int64(len(data)), f.sum.crc - before}})
	}
	return nil
}

// prove holds the files against the folder's digest. If they differ, it asks of each
// picture whether one flipped bit in it would account for that.
func (f *folderSearch) prove() error {
	if f.isRecorded(f.sum.digest()) {
		f.found.proof = proven
		return nil
	}
	want, err := strconv.ParseUint(f.digests[f.folder].CRC32C, 16, 32)
	if err != nil || f.digests[f.folder].Size != f.sum.size {
		return nil //nolint:nilerr // there is no digest
	}
	for _, file := range f.pictures {
		right := digester{file.member.size, file.member.crc + uint32(want) - f.sum.crc}
		for _, flip := range flipsBetween(file.member.digest(), right.digest()) {
			if err := f.mendFile(file, flip); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folderSearch) mendFile(file pictureFile, flip flip) error {
	mended := file.candidate
	mended.read = func() ([]byte, error) {
		data, err := file.read()
		flip.undo(data, 0)
		return data, err
	}
	data, err := mended.read()
	index, known := f.rowOf[file.key]
	if err != nil || !known {
		return err
	}
	want := f.sums.pictureSum(index)
	isBlank := func(p *candidate) bool { return p.blank }
	believed := want == 0 && f.sum.size <= maxBlindFlip && !slices.ContainsFunc(f.found.candidates, isBlank)
	if believed || want == sumOf(data) {
		delete(f.found.byKey, file.key)
		f.found.add(mended, data)
		f.noteFlip(f.folder+"/"+file.name, flip)
	}
	return nil
}
