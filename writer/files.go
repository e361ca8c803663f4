package writer

import (
	"context"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
)

var asFiles = format{create: createFolder, open: openFolder, search: searchFolder, identify: listMembers}

// memberExtensions are all that a sample's files can have.
var memberExtensions = append([]string{jsonExtension, textExtension}, pictureExtensions...)

// A folderWriter writes the files format.
type folderWriter struct {
	*memberStager
	name string

	// present is what the folder holds from an earlier pass or from img2dataset,
	// and drop those of them that belong to our rows but not to this attempt.
	present map[string]bool
	drop    []string
}

func createFolder(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	w := &folderWriter{name: name, present: map[string]bool{}}
	for entry, err := range a.store.List(ctx, name) {
		if err != nil {
			return nil, err
		}
		w.present[entry.Name] = !entry.IsDir
	}
	var err error
	w.memberStager, err = newMemberStager(ctx, a)
	return w, err
}

func (w *folderWriter) write(s *sample) error {
	if s.outcome.Status == Success {
		err := s.eachMember(func(extension string, data []byte) error {
			name := s.key + "." + extension
			delete(w.present, name)
			return w.add(name, data)
		})
		if err != nil {
			return err
		}
	}
	if len(w.present) > 0 {
		for _, extension := range memberExtensions {
			if name := s.key + "." + extension; w.present[name] {
				w.drop = append(w.drop, name)
			}
		}
	}
	return nil
}

func (w *folderWriter) seal() (part, error) {
	token, err := w.finish()
	return part{Name: w.name, Token: token, Digest: w.sum.digest(), Folder: true, Drop: w.drop}, err
}

// listMembers returns the files in a folder that are named like a sample's.
func listMembers(ctx context.Context, d *Dataset, folder string) (members []member, err error) {
	for entry, err := range d.store.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if key, extension, _ := strings.Cut(entry.Name, "."); !entry.IsDir && slices.Contains(memberExtensions, extension) {
			members = append(members, member{key, extension})
		}
	}
	return members, nil
}

// A folderReader is a sampleReader for the files format.
type folderReader struct{ memberReader }

func openFolder(s *Stored, name string) (sampleReader, error) {
	return s.openMembers(name, &folderReader{memberReader{shard: s, folder: name}})
}

func (r *folderReader) find(_ int, key string) (*storedSample, error) {
	if !row.SafeKey(key) {
		return nil, errNoSample
	}
	extensions := []string{jsonExtension}
	if r.shard.hasCaptions() {
		extensions = append(extensions, textExtension)
	}
	return r.read(&storedSample{key: key}, key, slices.Concat(extensions, []string{r.shard.Layout.EncodeFormat}, pictureExtensions))
}

func (r *folderReader) audit(successes int) error {
	return r.auditWith(successes, func(index int) (bool, error) {
		o, key, err := r.shard.metadata(index)
		if err != nil || o.Status == Success || !row.SafeKey(key) {
			return false, err
		}
		_, err = r.shard.dataset.store.Stat(r.shard.ctx, r.folder+"/"+key+"."+r.shard.Layout.EncodeFormat)
		return err == nil, ignoreMissing(err)
	})
}
