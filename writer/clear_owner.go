package writer

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// statsField tells a stats file by either of two names, as one may be damaged.
var statsField = regexp.MustCompile(`"failed_to_download"|"failed_to_resize"`)

// findProof looks for a stats file, img2dataset's note of an unfinished shard,
// or metadata and samples that belong together.
func (s *foundShard) findProof(ctx context.Context) error {
	var data []byte
	if s.has(statsSuffix) {
		var err error
		data, err = s.readFile(ctx, statsName(s.name), maxJSONBytes)
		if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		// The stats of a killed img2dataset may be empty, and any may be cut short.
		const start = "{\n    \"count\": "
		isCutShort := err == nil && !json.Valid(data) && strings.HasPrefix(start, string(data[:min(len(data), len(start))]))
		isProof := statsField.Match(data)
		s.statsOurs = isCutShort || isProof
		s.proven = s.proven || isProof
	}
	var stats Stats
	isWhole := json.Unmarshal(data, &stats) == nil // a damaged file tells nothing
	s.lacksCaptionsFile = isWhole && !stats.CaptionsFile
	s.written = stats.Files
	s.grouped = stats.Layout.GroupRows
	if err := s.findImages(ctx, stats); err != nil || s.proven {
		return err
	}
	_, err := s.store.Stat(ctx, featherName(s.name.ID))
	s.proven, s.underWay = err == nil, err == nil
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	contents, err := s.inspectMetadata(ctx, true)
	if err != nil {
		return err
	}
	s.proven = contents.hasPictures && slices.ContainsFunc(slices.Collect(maps.Keys(contents.keys)), s.isComputed)
	for _, suffix := range s.suffixes {
		members, err := s.identify(ctx, suffix)
		if err != nil {
			return err
		}
		s.proven = s.proven || slices.ContainsFunc(members, func(m member) bool { return contents.keys[m.key] })
	}
	return nil
}

// shardFiles are those under a shard's name, less its stats file.
type shardFiles struct {
	// ours look the part, and others do not.
	ours, others []string
	cutOff       bool // the metadata is
}

func (f *shardFiles) add(name string, ours bool) {
	if ours {
		f.ours = append(f.ours, name)
	} else {
		f.others = append(f.others, name)
	}
}

func (s *foundShard) sortFiles(ctx context.Context) (files shardFiles, err error) {
	// The keys are read only where they were given, to keep a large dataset quick.
	given := false
	membersOf := map[string][]member{}
	for _, suffix := range s.suffixes {
		membersOf[suffix], err = s.identify(ctx, suffix)
		if err != nil {
			return files, err
		}
		given = given || slices.ContainsFunc(membersOf[suffix], func(m member) bool { return !s.isComputed(m.key) })
	}
	contents, err := s.inspectMetadata(ctx, given)
	if err != nil {
		return files, err
	}
	files.cutOff = contents.cutOff
	ours := func(key string) bool { return contents.keys[key] || s.isComputed(key) }
	for suffix, members := range membersOf {
		switch name := fileName(s.name, suffix); {
		case suffix == statsSuffix:
		case suffix == metadataSuffix:
			files.add(name, contents.ours || s.hasWrittenSize(ctx, name, false))
		case suffix != "":
			startsRight := slices.ContainsFunc(members, func(first member) bool { return first.key == "" || ours(first.key) })
			files.add(name, startsRight || s.hasWrittenSize(ctx, name, len(members) == 0))
		case s.isLink(name):
			files.add(name, s.proven)
		default:
			if err := s.sortCaptionsFile(ctx, &files); err != nil {
				return files, err
			}
			for _, m := range members {
				if !m.hasPosition() || s.grouped || contents.grouped {
					files.add(name+"/"+m.key+"."+m.extension, ours(m.key))
				}
			}
		}
	}
	return files, nil
}

// hasWrittenSize knows a file of ours that damage has made unlike itself. An archive
// with no whole sample to tell it by may also have been cut short.
func (s *foundShard) hasWrittenSize(ctx context.Context, name string, orLess bool) bool {
	digest, written := s.written[name]
	if !written {
		return false
	}
	info, err := s.store.Stat(ctx, name)
	isCutShort := orLess && info.Size < digest.Size
	fits := info.Size == digest.Size || isCutShort
	return err == nil && fits
}

// isComputed reports whether a key is one that a row of the shard has by its place.
func (s *foundShard) isComputed(key string) bool {
	return isNumber(key) && strings.HasPrefix(key, s.name.String())
}

type metadataContents struct {
	// ours is also true of a file that is cutOff, as a killed img2dataset leaves it.
	ours, cutOff, hasPictures, grouped bool
	keys                               map[string]bool
}

func (s *foundShard) inspectMetadata(ctx context.Context, withKeys bool) (c metadataContents, err error) {
	if !s.has(metadataSuffix) {
		return c, nil
	}
	file, err := s.openParquet(ctx, metadataName(s.name))
	if errors.Is(err, ErrDamaged) {
		c.ours, err = s.beginsLike(ctx, metadataName(s.name), "PAR1")
		c.cutOff = c.ours
		return c, err
	}
	if err != nil {
		return c, err
	}
	defer file.Close() //nolint:errcheck // only read
	c.grouped = file.footer.layout.GroupRows
	key := file.column(row.KeyColumn)
	c.ours = key > 0 && file.column(row.StatusColumn) == key+1 && file.column(row.OriginalHeightColumn) > key
	if !c.ours || !withKeys {
		return c, nil
	}
	c.hasPictures = slices.ContainsFunc(encodeFormats, func(name string) bool { return file.column(name) > key })
	c.keys = map[string]bool{}
	cache := groupCache{file: file}
	for row := range file.rows() {
		v, err := cache.value(row, key)
		if errors.Is(err, ErrDamaged) {
			break
		}
		if err != nil {
			return c, err
		}
		c.keys[v.text()] = true
	}
	return c, nil
}

// beginsLike reports whether a file starts with magic, or is a start of it.
func (s *foundShard) beginsLike(ctx context.Context, name, magic string) (bool, error) {
	file, err := s.openWatched(ctx, name)
	if err != nil {
		return false, err
	}
	defer file.Close() //nolint:errcheck // only read
	start, err := io.ReadAll(io.NewSectionReader(file, 0, int64(len(magic))))
	return strings.HasPrefix(magic, string(start)), file.explain(err)
}

// identify returns no members for the metadata and the stats.
func (s *foundShard) identify(ctx context.Context, suffix string) ([]member, error) {
	if identify := formats[shardfile.FormatBySuffix(suffix).Name].identify; identify != nil {
		return identify(ctx, s.Dataset, fileName(s.name, suffix))
	}
	return nil, nil
}

// sortCaptionsFile tells ours from one that a user has made for a dataset without it.
func (s *foundShard) sortCaptionsFile(ctx context.Context, files *shardFiles) error {
	name := fileName(s.name, captionsSuffix)
	if _, err := s.store.Stat(ctx, name); err != nil {
		return storage.IgnoreMissing(err)
	}
	_, recorded := s.written[name]
	looksOurs, err := s.beginsLike(ctx, name, captionsStart+`"`)
	mayBeOurs := looksOurs && !s.lacksCaptionsFile
	files.add(name, recorded || mayBeOurs)
	return err
}
