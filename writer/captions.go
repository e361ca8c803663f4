package writer

import (
	"context"
	"errors"
	"regexp"
)

// captionsStart begins each line of a captions file. A quote follows at once,
// where Python's json module would put a space.
const captionsStart = `{"file_name":`

// wantsCaptionsFile follows any done shard. The datasets library passes over the folders
// that lack the file if another has it, so a dataset has it in all of them or in none.
func (a *attempt) wantsCaptionsFile(ctx context.Context) (bool, error) {
	if !traits(a.shard.Layout).CaptionsFile {
		return false, nil
	}
	if known := a.captionsFiles.Load(); known != nil {
		return *known, nil
	}
	for name, err := range a.Done(ctx) {
		if err != nil {
			return false, err
		}
		stats, err := a.Stats(ctx, name.ID, name.Digits)
		if err == nil {
			a.captionsFiles.Store(&stats.CaptionsFile)
		}
		if !IsDamagedOrMissing(err) {
			return stats.CaptionsFile, err
		}
	}
	return a.table.caption >= 0, nil
}

// A captionsWriter lists a shard's pictures with their captions, as the imagefolder
// loader of the datasets library reads them.
type captionsWriter struct {
	file *stagedFile
	// line is the last one, less its end. It is written when the next comes.
	line      []byte
	onlyDates bool
}

func createCaptions(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	file, err := a.stage(ctx, name)
	return &captionsWriter{file: file, onlyDates: true}, err
}

var looksLikeDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?$`)

func (w *captionsWriter) write(s *sample) error {
	if s.outcome.Status != Success {
		return nil
	}
	stem := s.key
	if s.table.position >= 0 {
		stem = s.stem()
	}
	caption, _ := s.caption()
	w.onlyDates = w.onlyDates && looksLikeDate.MatchString(caption)
	w.endLine()
	w.line = appendQuoted(append(w.line, captionsStart...), stem+"."+s.extension)
	w.line = appendQuoted(append(w.line, `,"text":`...), caption)
	w.line = w.line[:len(w.line)-len(`"`)]
	return w.file.err
}

func (w *captionsWriter) endLine() {
	if len(w.line) > 0 {
		w.file.add(append(w.line, "\"}\n"...))
	}
	w.line = w.line[:0]
}

// seal gives no part for a shard without a picture, as pyarrow refuses an empty file.
func (w *captionsWriter) seal() (part, error) {
	if len(w.line) == 0 {
		w.file.staged.Abort()
		return part{}, nil
	}
	if w.onlyDates { // pyarrow would make timestamps of them all
		w.line = append(w.line, ' ')
	}
	w.endLine()
	return w.file.seal()
}

// checkCaptionsFile holds it against the stats file, if that records one.
func (s *Stored) checkCaptionsFile() error {
	name := fileName(s.name, captionsSuffix)
	err := s.dataset.checkFile(s.ctx, name, s.Stats)
	if errors.Is(err, ErrDataMissing) {
		return s.dataset.damaged(name, errors.New("it is missing"))
	}
	return err
}
