package writer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

func init() {
	formats["files"] = format{create: createFolder, open: openFolder, search: searchFolder, identify: listMembers}
}

// memberExtensions are all that a sample's files can have.
var memberExtensions = append([]string{jsonExtension, textExtension}, pictureExtensions...)

// A folderWriter writes the files format.
type folderWriter struct {
	*memberStager
	name string
	// captionsFile says that the folder's metadata.jsonl is ours.
	captionsFile bool

	// present is what the folder holds from an earlier pass or from img2dataset,
	// less what this attempt has put. Those of them with an owned stem go.
	present, owned map[string]bool
}

func createFolder(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	w := &folderWriter{name: name, captionsFile: a.stats.CaptionsFile, present: map[string]bool{}, owned: map[string]bool{}}
	for entry, err := range a.store.List(ctx, name) {
		if err != nil {
			return nil, err
		}
		w.present[entry.Name] = !entry.IsDir
	}
	var err error
	w.memberStager, err = newMemberStager(ctx, a)
	return a.byMembers(w), err
}

func (w *folderWriter) put(name string, data []byte) error {
	delete(w.present, name)
	return w.add(name, data)
}

func (w *folderWriter) own(stem string) {
	if len(w.present) > 0 {
		w.owned[strings.Clone(stem)] = true
	}
}

func (w *folderWriter) seal() (part, error) {
	var drop []string
	for name, isFile := range w.present {
		stem, extension := cutMember(name)
		if isFile && w.owned[stem] && slices.Contains(memberExtensions, extension) {
			drop = append(drop, name)
		}
	}
	lostLastPicture := w.sum.size == 0 && w.present[shardfile.CaptionsName]
	if w.captionsFile && lostLastPicture {
		drop = append(drop, shardfile.CaptionsName)
	}
	slices.Sort(drop)
	token, err := w.finish()
	return part{Name: w.name, Token: token, Digest: w.sum.digest(), Folder: true, Drop: drop}, err
}

// listMembers returns the files in a folder that are named like a sample's.
func listMembers(ctx context.Context, d *Dataset, folder string) (members []member, err error) {
	for entry, err := range d.store.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if _, last := cutMember(entry.Name); !entry.IsDir && slices.Contains(memberExtensions, last) {
			key, extension, _ := strings.Cut(entry.Name, ".")
			members = append(members, member{key, extension})
		}
	}
	return members, nil
}

// A folderReader is a sampleReader for the files format.
type folderReader struct {
	memberReader
	lastKey string
}

func openFolder(s *Stored, name string) (sampleReader, error) {
	return s.openMembers(name, &folderReader{memberReader: memberReader{shard: s, folder: name}})
}

func (r *folderReader) find(_ int, stem string) (*storedSample, error) {
	key := r.shard.keyOf(stem)
	if !row.SafeKey(key) {
		return nil, errNoSample
	}
	extensions := []string{jsonExtension}
	if r.shard.hasCaptions() {
		extensions = append(extensions, textExtension)
	}
	s := &storedSample{key: stem}
	if r.shard.Layout.GroupRows && key != r.lastKey { // its JSON and caption count once
		if _, err := r.read(s, key, extensions); !errors.Is(err, errNoSample) {
			return nil, err
		}
		r.lastKey = key
	}
	if r.shard.Layout.GroupRows {
		extensions = nil
	}
	return r.read(s, stem, slices.Concat(extensions, []string{r.shard.Layout.EncodeFormat}, pictureExtensions))
}

func (r *folderReader) audit(successes int) error {
	if err := r.shard.checkCaptionsFile(); err != nil {
		return err
	}
	return r.auditWith(successes, func(index int) (bool, error) {
		o, stem, err := r.shard.metadata(index)
		if err != nil || o.Status == Success || !row.SafeKey(r.shard.keyOf(stem)) {
			return false, err
		}
		_, err = r.shard.dataset.store.Stat(r.shard.ctx, r.folder+"/"+stem+"."+r.shard.Layout.EncodeFormat)
		return err == nil, storage.IgnoreMissing(err)
	})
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
