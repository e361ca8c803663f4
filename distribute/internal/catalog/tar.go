package catalog

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

var errCutOff = errors.New("the tar is cut off; fetch or copy it again, or leave it out")

func isTar(name string) bool {
	return lastExtension(table.Uncompressed(name)) == "tar" || lastExtension(name) == "tgz"
}

// listTars names the first few tars that cannot be read, since finding each may take hours.
func (l *lister) listTars(ctx context.Context, names []string) (*Listing, error) {
	const mostNamed = 10
	parts, failures := make([][]chunk, len(names)), make([]error, len(names))
	var failed atomic.Int64
	var readers errgroup.Group
	readers.SetLimit(readersAtOnce)
	for i, name := range names {
		if failed.Load() >= mostNamed || ctx.Err() != nil {
			break
		}
		readers.Go(func() error {
			t := &tarLister{lister: l, out: l.newRecords(), keys: map[string]bool{}}
			if err := t.list(ctx, name); err != nil {
				failed.Add(1)
				failures[i] = l.blame(name, err)
			}
			parts[i] = t.out.chunks
			return nil
		})
	}
	_ = readers.Wait() // the errors are in failures
	if err := cmp.Or(ctx.Err(), errors.Join(failures...)); err != nil {
		return nil, err
	}
	return l.listingOf(&records{scratch: &l.scratch, chunks: slices.Concat(parts...)})
}

// A tarLister reads the headers and the small files of one tar.
type tarLister struct {
	*lister
	file   place.File
	out    *records
	sample sample
	keys   map[string]bool // of the first samples: whether each has a picture
}

func (t *tarLister) list(ctx context.Context, name string) error {
	file, err := t.folder.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	t.file = place.File{Root: t.root, Name: name, Kind: place.Tar}
	t.file.State, err = place.StateOf(file)
	if err != nil {
		return err
	}
	content, err := table.Unpack(ctx, table.FileIn{Folder: t.folder, Path: name})
	if err != nil {
		return err
	}
	defer content.Close()
	var in io.ReadSeeker = io.NewSectionReader(file, 0, file.Size())
	if content.WasPacked {
		t.file.Kind = place.PackedTar
		t.isSequential.Store(true)
		in = &place.Forward{Reader: content}
	}
	err = t.readMembers(ctx, in)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutOff
	}
	if err != nil {
		return err
	}
	return t.out.flush()
}

func offsetIn(in io.Seeker) int64 {
	offset, _ := in.Seek(0, io.SeekCurrent) // which neither kind can fail
	return offset
}

func (t *tarLister) readMembers(ctx context.Context, in io.ReadSeeker) error {
	const block = 512
	members := tar.NewReader(in)
	var end int64 // of the last member
	for ctx.Err() == nil {
		header, err := members.Next()
		switch {
		case errors.Is(err, io.EOF) && offsetIn(in) < end+block: // it lacks the mark of its end
			return errCutOff
		case errors.Is(err, io.EOF):
			return cmp.Or(t.endSample(), checkEnd(in))
		case errors.Is(err, tar.ErrHeader) && end == 0, errors.Is(err, io.ErrUnexpectedEOF) && offsetIn(in) < block:
			return errors.New("it does not start like a tar; if it came with git, run git lfs pull, and otherwise fetch it again or leave it out")
		case errors.Is(err, tar.ErrHeader):
			return fmt.Errorf("the tar is damaged after byte %d; fetch or copy it again, or leave it out", end)
		case err != nil:
			return err
		}
		offset := offsetIn(in)
		end = offset + arith.RoundUp(header.Size, block)
		if err := t.addMember(header, members, offset); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// checkEnd refuses what tar programs pass over in silence.
func checkEnd(rest io.Reader) error {
	for buffer := make([]byte, 16<<10); ; {
		n, err := rest.Read(buffer)
		if slices.ContainsFunc(buffer[:n], func(b byte) bool { return b != 0 }) {
			return errors.New("the tar goes on after its end, as when cat has joined several; give those, or join them with tar --concatenate")
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// addMember takes neighbours whose names are alike up to a dot for one sample, as webdataset does.
func (t *tarLister) addMember(header *tar.Header, content io.Reader, offset int64) error {
	name := strings.TrimPrefix(path.Clean(header.Name), "/")
	isOwn := func(name string) bool { return name != ".." && isHidden(name) }
	if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader || slices.ContainsFunc(strings.Split(name, "/"), isOwn) {
		return nil
	}
	if header.Typeflag != tar.TypeReg {
		t.count("links and special files", 1)
		return nil
	}
	dir, base := path.Split(name)
	stem, extension, _ := strings.Cut(base, ".")
	extension = strings.ToLower(extension)
	if dir+stem != t.sample.key || slices.Contains(t.sample.extensions, extension) {
		if err := t.endSample(); err != nil {
			return err
		}
		t.sample = sample{key: dir + stem}
	}
	s := &t.sample
	s.extensions = append(s.extensions, extension)
	switch {
	case len(s.extensions) > mostMembers:
		return fmt.Errorf("more than %d files start with %s., and so are one sample; name each sample's files alike up to their first dot", mostMembers, s.key)
	case t.isWanted(extension):
		t.noteFormat(lastExtension(name))
		s.pictures = append(s.pictures, member{extension, place.Place{File: t.file, At: offset, Size: header.Size}})
	case isSidecar(name):
		if err := s.read(extension, content, header.Size); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	default:
		t.leaveOut(name)
	}
	return nil
}

func (t *tarLister) isWanted(extension string) bool {
	if t.config.ImageCol != "" {
		return strings.EqualFold(extension, t.config.ImageCol)
	}
	return isPicture("." + extension)
}

func (t *tarLister) endSample() error {
	const mostKeys = 1 << 16
	s := &t.sample
	hasPicture := len(s.pictures) > 0
	isOnlyNote := isNote(s.key) && !hasPicture
	if s.key == "" || isOnlyNote {
		return nil
	}
	hadPicture, recurs := t.keys[s.key]
	if recurs && hadPicture != hasPicture {
		return fmt.Errorf("the files of the sample %s do not follow each other; pack them with tar --sort=name, or export their folder", s.key)
	}
	if len(t.keys) < mostKeys {
		t.keys[s.key] = hasPicture
	}
	if !hasPicture {
		t.count("samples with no picture", 1)
	}
	if len(s.pictures) > 1 {
		t.hasGroups.Store(true)
	}
	return s.eachRow(t.out.add)
}

const (
	// MemberColumn tells the pictures of a sample apart by their old extensions, such as mask.png.
	MemberColumn = "member"
	mostMembers  = 10_000
)

// A sample is some neighbours in a tar.
type sample struct {
	sidecars
	key        string
	extensions []string
	pictures   []member
}

type member struct {
	extension string
	place     place.Place
}

// number is the N of KEY.N.jpg, or -1.
func (m member) number() int {
	first, _, _ := strings.Cut(m.extension, ".")
	number, err := strconv.Atoi(first)
	if err != nil || number >= mostMembers {
		return -1
	}
	return number
}

// positions puts the pictures in order. They keep their numbers, and so their gaps, if each
// has one of its own.
func (s *sample) positions() []int {
	slices.SortFunc(s.pictures, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.number(), b.number()), cmp.Compare(a.extension, b.extension))
	})
	var numbers, places []int
	for i, picture := range s.pictures {
		places = append(places, i)
		if number := picture.number(); number >= 0 {
			numbers = append(numbers, number)
		}
	}
	if len(slices.Compact(numbers)) == len(places) {
		return numbers
	}
	return places
}

// eachRow visits a record for each picture.
func (s *sample) eachRow(visit func([]byte) error) error {
	positions := s.positions()
	for i, picture := range s.pictures {
		r := record(nil).withPlace(picture.place).withText(row.KeyColumn, s.key)
		r = r.with(export.PositionColumn, column.Text, strconv.AppendInt(nil, int64(positions[i]), 10))
		r = r.with(export.PositionsColumn, column.Text, strconv.AppendInt(nil, int64(slices.Max(positions)+1), 10))
		if len(s.pictures) > 1 || strings.Contains(picture.extension, ".") {
			r = r.withText(MemberColumn, picture.extension)
		}
		if err := visit(slices.Concat(r, s.plain, s.fields)); err != nil {
			return err
		}
	}
	return nil
}
