package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/cursor"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
)

// A matcher tells which rows of one shard the lists and the condition name.
type matcher struct {
	*Lists
	key, url, finalURL cell
	fallback, servedBy cell            // nil without --fallback_url_col
	position           cell            // nil unless rows are grouped
	hashCells          map[string]cell // by kind
	pdqQuality         cell
	// inspection gives what the row's stored picture showed.
	inspection func() inspection
	found      matches
	// hasKey and hasHash say that such a file names the row of the last cause.
	hasKey, hasHash bool
	meets           func() (bool, error) // nil if there is no condition, or it cannot be used

	// neededKinds are the hashes without which a sample is not checked.
	neededKinds []string
	// doubts has, for other kinds, a warning that they may be.
	doubts map[string]string
	// badCondition says why the condition does not fit the shard's columns.
	badCondition error
}

func (l *Lists) newMatcher(c *cursor.Cursor, inspections map[int]inspection) *matcher {
	m := &matcher{Lists: l, hashCells: map[string]cell{}, doubts: map[string]string{}, found: newMatches()}
	m.inspection = func() inspection { return inspections[c.Number] }
	m.key, _ = c.Cell(row.KeyColumn)
	m.url, _ = c.Cell(row.URLColumn)
	m.finalURL, _ = c.Cell(row.FinalURLColumn)
	if c.IsOurs(row.ServedByColumn) {
		m.fallback, _ = c.Cell(row.FallbackURLColumn)
		m.servedBy, _ = c.Cell(row.ServedByColumn)
	}
	if c.Layout.GroupRows {
		m.position, _ = c.Cell(row.PositionColumn)
	}
	m.pdqQuality, _ = c.Cell(row.PDQQualityColumn)
	for _, file := range l.files {
		m.findHashes(c, file)
	}
	if l.Where != "" {
		m.meets, m.badCondition = c.Compile(l.Where)
	}
	return m
}

func (m *matcher) findHashes(c *cursor.Cursor, file *list) {
	for _, kind := range file.hashes.Kinds() {
		if file.hashes.Needs(kind) {
			m.neededKinds = append(m.neededKinds, kind)
		}
		if c.IsOurs(kind) {
			m.hashCells[kind], _ = c.Cell(kind)
		}
		if file.hashes.Doubtful(kind) > 0 {
			m.doubts[kind] = fmt.Sprintf("of the hashes in %s, %d might be of the kind %s, for which there is no column; to be sure, write sha256 or pdq as its first line",
				file.File, file.hashes.Doubtful(kind), kind)
		}
	}
}

func (m *matcher) listsPDQ() bool { return slices.Contains(m.neededKinds, row.PDQColumn) }

// hasHashOf reports whether the row's metadata can be held against a list. A PDQ hash with no
// quality is an export's, of a stored picture that had lost too much.
func (m *matcher) hasHashOf(kind string) bool {
	hasNoQuality := m.pdqQuality == nil || m.pdqQuality() == nil
	if kind == row.PDQColumn && hasNoQuality {
		return false
	}
	return m.hashCells[kind].text() != ""
}

// cause says why the row that the cursor is on goes, or "" if it stays.
func (m *matcher) cause() (string, error) {
	if cause := m.listedCause(); cause != "" {
		return cause, nil
	}
	if m.inspection().hasReference {
		return row.CauseRemovedSimilar, nil
	}
	if m.meets == nil {
		return "", nil
	}
	meets, err := m.meets()
	if err != nil {
		return "", fmt.Errorf("in the row %s, %w", m.key.text(), err)
	}
	if meets {
		return row.CauseRemovedWhere, nil
	}
	return "", nil
}

// listedCause asks every file, since each is to match some row.
func (m *matcher) listedCause() (cause string) {
	m.hasKey, m.hasHash = false, false
	for i, file := range m.files {
		if !m.isNamedBy(file) {
			continue
		}
		m.found.Files[i] = true
		m.hasKey = m.hasKey || file.Flag == keysFlag
		m.hasHash = m.hasHash || file.Flag == hashesFlag
		cause = cmp.Or(cause, causeOfFlag[file.Flag])
	}
	return cause
}

func (m *matcher) isNamedBy(file *list) bool {
	switch file.Flag {
	case keysFlag:
		hasSample := file.keys.has(m.seen(keysFlag, m.key.text()))
		hasPicture := m.position != nil && file.keys.has(m.stem())
		return hasSample || hasPicture
	case hashesFlag:
		return m.hasHashIn(file)
	}
	return m.hasURLIn(file, m.url.text()) || m.hasURLIn(file, m.fallback.text()) || m.hasURLIn(file, m.finalURL.text())
}

// stem is the name of a grouped row's picture, less its extension.
func (m *matcher) stem() string { return fmt.Sprint(m.key.text(), ".", m.position.number()) }

// pictureURL returns the URL that gave the row's picture, or else its first.
func (m *matcher) pictureURL() string {
	if m.servedBy.text() == row.FallbackURLColumn {
		return m.fallback.text()
	}
	return m.url.text()
}

// seen keeps the first value that a flag's files are asked for, as an example.
func (m *matcher) seen(flag, value string) string {
	if value != "" && m.found.Examples[flag] == "" {
		m.found.Examples[flag] = value
	}
	return value
}

func (m *matcher) hasHashIn(file *list) bool {
	for kind, read := range m.hashCells {
		if kind == row.PDQColumn && m.pdqQuality.number() < hashlist.MinQuality {
			continue
		}
		if hash := m.seen(hashesFlag, read.text()); hash != "" && file.hashes.Has(kind, hash) {
			return true
		}
	}
	isListed := func(hash string) bool { return file.hashes.Has(row.PDQColumn, m.seen(hashesFlag, hash)) }
	return slices.ContainsFunc(m.inspection().pdqs, isListed)
}

func (m *matcher) isRoughlyListed() bool {
	pdqs := m.inspection().pdqs
	return slices.ContainsFunc(m.files, func(file *list) bool { return slices.ContainsFunc(pdqs, file.hashes.HasRoughly) })
}

func (m *matcher) hasURLIn(file *list, text string) bool {
	if text == "" {
		return false
	}
	parsed, err := weburl.Parse(text)
	if file.Flag == hostsFlag {
		return err == nil && file.hosts.Contains(m.seen(hostsFlag, parsed.Host))
	}
	if file.urls.ContainsText(m.seen(urlsFlag, text)) {
		return true
	}
	return err == nil && file.urls.Contains(parsed)
}

// A cell reads one column of the row that the cursor is on. It gives nil for a null.
type cell func() any

func (read cell) text() string {
	if read == nil {
		return ""
	}
	text, _ := read().(string)
	return text
}

func (read cell) number() int {
	if read == nil {
		return 0
	}
	number, _ := read().(int)
	return number
}
