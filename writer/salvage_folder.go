package writer

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
)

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
	believed := want == 0 && f.sum.size <= maxBlindFlip && !slices.ContainsFunc(f.found.candidates, func(p *candidate) bool { return p.blank })
	if believed || want == sumOf(data) {
		delete(f.found.byKey, file.key)
		f.found.add(mended, data)
		f.noteFlip(f.folder+"/"+file.name, flip)
	}
	return nil
}

func searchFolder(s *salvage, name string) error {
	members, err := listMembers(s.ctx, s.dataset, name)
	if err != nil {
		return err
	}
	count := map[string]int{}
	for _, m := range members {
		count[m.key]++
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.extension, b.extension)) })
	files := folderSearch{salvage: s, folder: name}
	known := map[string]bool{}
	for stem := range s.rowOf {
		known[stem], known[keyOfStem(stem)] = true, true
	}
	for _, m := range members {
		file := m.key + "." + m.extension
		stem, extension := cutMember(file)
		fitsLayout := !m.hasPosition() || s.mayBeGrouped()
		mayBeOurs := s.metadata != proven && count[m.key] > 1 && fitsLayout
		if !known[stem] && !mayBeOurs {
			continue
		}
		if err := files.add(file, stem, extension); err != nil {
			return err
		}
	}
	return files.prove()
}

func searchImageFolder(s *salvage, name string) error {
	if _, err := s.dataset.store.Stat(s.ctx, name); err != nil {
		return err
	}
	files := folderSearch{salvage: s, folder: name}
	stems := newStemMaker(s.name, s.Layout)
	unfound := s.listed == nil && s.stored == nil
	for index, r := range s.rows {
		label := s.knownCell(index, s.Layout.LabelColumn)
		if s.err != nil {
			return s.err
		}
		stem := stems.stem(cell{value: label}, r.key, index)
		extension, err := s.dataset.findPicture(s.ctx, stem, possibleExtensions(s.Layout))
		if extension != "" {
			err = files.add(stem+"."+extension, r.key, extension)
		}
		if err != nil {
			return err
		}
		if extension == "" && r.outcome.Error == "" {
			unfound = true
		}
	}
	if err := files.prove(); err != nil {
		return err
	}
	if unfound && !s.usable && s.listed == nil && s.found.proof != proven {
		return s.refuseFolders()
	}
	return nil
}

func (s *salvage) refuseFolders() error {
	cause := errors.New("only it and the list tell the folders of its pictures; restore one of them")
	return s.dataset.damaged(metadataName(s.name), cause)
}
