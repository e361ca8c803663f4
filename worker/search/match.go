package search

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/weburl"
	"github.com/img2dataset-go/img2dataset-go/internal/where"
)

// A matcher tells which rows of one shard the lists and the condition name.
type matcher struct {
	*Lists
	key, url, finalURL cell
	hashCells          map[string]cell // by kind
	pdqQuality         cell
	filter             *where.Filter // nil if there is none, or it cannot be used
	testedCells        []cell

	// neededKinds are the hashes without which a sample is not checked.
	neededKinds []string
	// doubt is a warning that another may be.
	doubt string
	// badCondition says why the condition does not fit the shard's columns.
	badCondition error
}

func (l *Lists) newMatcher(c *cursor) *matcher {
	m := &matcher{Lists: l, hashCells: map[string]cell{}}
	m.key, _ = c.cell(row.KeyColumn)
	m.url, _ = c.cell(row.URLColumn)
	m.finalURL, _ = c.cell(row.FinalURLColumn)
	if l.hashes != nil {
		m.findHashes(c)
	}
	if l.Where != "" {
		m.badCondition = m.compile(c)
	}
	return m
}

func (m *matcher) findHashes(c *cursor) {
	for _, kind := range m.hashes.Kinds() {
		if m.hashes.Needs(kind) {
			m.neededKinds = append(m.neededKinds, kind)
		}
		if c.isOurs(kind) {
			m.hashCells[kind], _ = c.cell(kind)
		} else if m.hashes.Doubtful(kind) > 0 {
			m.doubt = fmt.Sprintf("of the hashes in %s, %d might be of the kind %s, for which there is no column; to be sure, write sha256 or pdq as its first line",
				m.Hashes, m.hashes.Doubtful(kind), kind)
		}
	}
	m.pdqQuality, _ = c.cell(row.PDQQualityColumn)
}

func (m *matcher) compile(c *cursor) error {
	condition, err := where.Parse(func(name string) bool { return table.Has(c.names(), name) }, m.Where)
	if err != nil {
		return err
	}
	var types []arrow.DataType
	for _, name := range condition.Columns {
		read, typ := c.cell(table.Spelled(c.names(), name))
		if read == nil {
			return fmt.Errorf("there is no column %q, but only %s", name, strings.Join(c.names(), ", "))
		}
		m.testedCells = append(m.testedCells, read)
		types = append(types, typ)
	}
	m.filter, err = condition.Compile(types)
	return err
}

// cause says why the row that the cursor is on goes, or "" if it stays.
func (m *matcher) cause() (string, error) {
	switch {
	case m.Keys != "" && m.keys.has(m.key.text()):
		return row.CauseRemovedKey, nil
	case m.hasHash():
		return row.CauseRemovedHash, nil
	}
	for _, url := range []cell{m.url, m.finalURL} {
		if cause := m.causeOfURL(url); cause != "" {
			return cause, nil
		}
	}
	if m.filter == nil {
		return "", nil
	}
	meets, err := m.filter.Keeps(func(column int) any { return m.testedCells[column]() })
	if err != nil {
		return "", fmt.Errorf("in the row %s, %w", m.key.text(), err)
	}
	if meets {
		return row.CauseRemovedWhere, nil
	}
	return "", nil
}

func (m *matcher) hasHash() bool {
	for kind, read := range m.hashCells {
		if kind == row.PDQColumn && m.pdqQuality.number() < hashlist.MinQuality {
			continue
		}
		if hash := read.text(); hash != "" && m.hashes.Has(kind, hash) {
			return true
		}
	}
	return false
}

func (m *matcher) causeOfURL(url cell) string {
	if m.URLs == "" && m.Hosts == "" {
		return ""
	}
	text := url.text()
	parsed, err := weburl.Parse(text)
	switch {
	case text == "":
		return ""
	case m.urls.ContainsText(text) || err == nil && m.urls.Contains(parsed):
		return row.CauseRemovedURL
	case err == nil && m.hosts.Contains(parsed.Host):
		return row.CauseRemovedHost
	}
	return ""
}
