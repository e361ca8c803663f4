package prepare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

const (
	// strayShare is one in how many cells of a wrong column may be a URL, as some captions are.
	strayShare = 20
	// enoughCells show that a column is the wrong one, where another has the URLs.
	enoughCells = 1_000_000
	// leastRows are seen before a column is judged, unless the file is shorter.
	leastRows = 1000
	// quietRows are searched before the user is told of it.
	quietRows = 100_000
)

var (
	urlName      = regexp.MustCompile(`(?i)ur[li]|link|href|src`)
	extension    = regexp.MustCompile(`\w\.[A-Za-z][A-Za-z0-9]{1,3}$`)
	afterOneCell = regexp.MustCompile(`^[^,\s]*,https?://[^,]*$`)
	hostAndPath  = regexp.MustCompile(`^([\pL\d-]+(\.[\pL\d-]+)+|localhost)(:\d+)?/\S`)
)

// CheckURLs refuses a list that would give no picture: one with no URL in any row, or
// one with next to none in the column that was named, where another column has them,
// or one whose boxes are all wrong, or whose cells hold several URLs and are not split.
// It reads only until it knows better, which as a rule is a thousand rows. Faults of
// the files are left for Write to report. notify may be nil.
func (l *List) CheckURLs(ctx context.Context, notify func(message string)) error {
	if l.datasets != nil {
		return nil
	}
	if err := l.checkBoxes(ctx); err != nil {
		return err
	}
	s := &urlSearch{List: l, notify: onceEach(notify)}
	for _, file := range l.files {
		err := s.read(ctx, file)
		if s.several*severalShare >= max(s.rows, 1) {
			return fmt.Errorf("%s has several URLs in %d of its first %d cells; give --split_urls always to make a row of each, or never to take a cell as one",
				file.Name(), s.several, s.rows)
		}
		if errors.Is(err, errPipeFull) && s.alternative != "" {
			break
		}
		if errors.Is(err, errPipeFull) {
			s.notify(fmt.Sprintf("none of the first %s rows is a URL%s; going on, as a pipe cannot be searched further", humanize.Comma(s.rows), s.example()))
		}
		if err != nil || s.suffices() { // errSampled too means that they do
			return ctx.Err()
		}
		if s.alternative != "" && s.filled >= enoughCells {
			break
		}
	}
	if s.rows == 0 {
		return nil
	}
	return s.verdict()
}

// A urlSearch counts the URLs of a list.
type urlSearch struct {
	*List
	notify func(string)

	rows, filled, urls int64
	several            int64  // cells of Parquet or Arrow that hold more than one URL
	cell               string // the first that is neither empty nor a URL
	// alternative is another column that holds URLs, once it has been sought.
	alternative string
	sought      bool
}

func (s *urlSearch) suffices() bool {
	if s.urls*strayShare >= max(s.filled, 1) {
		return true
	}
	// A column that is named for URLs is the right one, however few it has.
	isBest := s.alternative == "" || urlName.MatchString(s.config.URLCol)
	return s.urls > 0 && s.sought && isBest
}

// read returns errSampled as soon as the URLs suffice.
func (s *urlSearch) read(ctx context.Context, file *listFile) error {
	t, err := s.describe(ctx, file)
	if err != nil {
		return err
	}
	places := s.urlCells()
	see := func(cells []column.Cell) error {
		cell := cells[places[0]]
		if isBlank(cell) {
			cell = cells[places[len(places)-1]]
		}
		text, _ := cell.Text()
		s.count(weburl.Trim(string(text)))
		if s.mayHideURLs && t.Form == column.Typed && holdsSeveralURLs(text) {
			s.several++
		}
		return nil
	}
	for {
		rows, filled, urls := s.rows, s.filled, s.urls
		err := s.previewRows(ctx, t, s.batchOf(file), see, func(table.Batch) error { return s.judge(file) })
		paused, interrupted := errors.Is(err, table.ErrPaused), errors.Is(err, errSeekAlternative)
		if paused && s.suffices() {
			return errSampled
		}
		endedInDoubt := err == nil && !s.sought && s.rows > 0 && !s.suffices()
		if interrupted || endedInDoubt {
			s.alternative, s.sought = s.findAlternative(ctx, file, t), true
		}
		if !paused && !interrupted {
			return err
		}
		s.rows, s.filled, s.urls = rows, filled, urls // the next pass starts over
	}
}

// batchOf is small enough that a pipe's writer who pauses holds up neither the plan nor a shard.
func (s *urlSearch) batchOf(file *listFile) int {
	switch {
	case file.pipe == nil:
		return 0
	case s.sought:
		return s.config.NumberSamplePerShard
	}
	return 1
}

// errSeekAlternative ends a pass, since a pipe has one reader at a time.
var errSeekAlternative = errors.New("the other columns are to be looked at")

func (s *urlSearch) judge(file *listFile) error {
	switch {
	case s.rows < leastRows:
		return nil
	case s.suffices():
		return errSampled
	case !s.sought:
		return errSeekAlternative
	case file.isFull():
		return errPipeFull
	case s.rows >= quietRows:
		s.notify(fmt.Sprintf("%s begins with no URLs%s; searching the rest of the list before any work starts", s.subject(), s.example()))
	}
	return nil
}

func (s *urlSearch) count(text string) {
	s.rows++
	if text == "" {
		return
	}
	s.filled++
	if isWebURL(text) || s.config.AllowLocalFiles && mayBePath(text) {
		s.urls++
	} else if s.cell == "" {
		s.cell = text
	}
}

// isWebURL takes a broken one too, which shows as well what the column is for.
func isWebURL(text string) bool {
	_, err := weburl.Parse(text)
	return err == nil || errors.Is(err, weburl.ErrInvalid)
}

// mayBePath does not insist that the file is there, as only the workers' nodes may have it.
func mayBePath(text string) bool {
	isRelative := strings.Contains(text, "/") && !strings.Contains(text, " ")
	return strings.HasPrefix(text, "/") || isRelative || extension.MatchString(text) || isFile(text)
}

func isFile(text string) bool {
	info, err := os.Stat(text)
	exists := err == nil && info.Mode().IsRegular()
	return exists || strings.HasPrefix(text, "file:")
}

// findAlternative returns the first column that is mostly URLs in the file's first rows, or "".
func (s *urlSearch) findAlternative(ctx context.Context, file *listFile, t *table.Table) string {
	const mostColumns = 100
	if s.config.URLTemplate != "" {
		return ""
	}
	index := table.NewIndex(t.Names)
	for _, name := range t.Names[:min(len(t.Names), mostColumns)] {
		isOwn := func(u *urlSource) bool { return name == index.Canonical(u.wanted.Name) }
		if !slices.ContainsFunc(s.List.urls, isOwn) && s.holdsURLs(ctx, file, name) {
			return name
		}
	}
	return ""
}

func (s *urlSearch) holdsURLs(ctx context.Context, file *listFile, name string) bool {
	reading := s.reading
	reading.Columns = []table.Column{reading.Columns[0], {Name: name}}
	t, err := describeFile(ctx, file, reading)
	if err != nil {
		return false
	}
	urls := 0
	rows, _ := previewColumn(ctx, t, 1, leastRows, func(_ int, cell column.Cell) { // one that cannot be read is no alternative
		if text, _ := cell.Text(); isWebURL(string(text)) {
			urls++
		}
	})
	return 2*urls > rows
}

func (s *urlSearch) subject() string {
	if s.config.URLTemplate != "" {
		return "--url_template"
	}
	return fmt.Sprintf("the column %q", s.config.URLCol)
}

func (s *urlSearch) example() string {
	if s.cell == "" {
		return ", as its cells are empty"
	}
	return fmt.Sprintf(", but cells such as %.80q", storage.Redact(s.cell))
}

// verdict names the flag that mends the mistake, where the cells show it.
func (s *urlSearch) verdict() error {
	few := "no URLs"
	if s.urls > 0 {
		few = "next to no URLs"
	}
	problem := fmt.Sprintf("%s: %s gives %s%s", s.files[0].Name(), s.subject(), few, s.example())
	template := s.savedTemplate()
	if template == "" {
		template = "{" + s.config.URLCol + "}"
	}
	switch {
	case isFile(s.cell):
		return &hint.FlagError{Problem: problem + "; to read such files", Name: "allow_local_files"}
	case hostAndPath.MatchString(s.cell) && !s.flattens():
		return &hint.FlagError{Problem: problem + "; to put a scheme before each", Name: "url_template", Value: "https://" + template}
	case afterOneCell.MatchString(s.cell):
		return &hint.FlagError{Problem: problem + "; to take each line as an id and a URL", Name: "column_names", Value: "id," + s.config.URLCol}
	case s.alternative != "":
		return &hint.FlagError{Problem: fmt.Sprintf("%s; to take those of %q", problem, s.alternative), Name: "url_col", Value: s.alternative}
	case strings.Contains(s.cell, "://") && s.config.URLTemplate == "":
		return fmt.Errorf("%s; if a line has several cells, name them all with --column_names, and what parts them with --delimiter", problem)
	}
	return fmt.Errorf("%s; a URL starts with http:// or https://. Name their column with --url_col, or make them with --url_template; paths need --allow_local_files", problem)
}

// checkBoxes refuses a list in whose first rows no box could be blurred. Other rows fail one by one.
func (l *List) checkBoxes(ctx context.Context) error {
	const telling = 10 // rows with wrong boxes, where others have none
	boxes := l.savedAs(roleBoxes)
	if boxes == nil || boxes.side != &l.side {
		return nil
	}
	var rows, wrong, right int
	var problem string
	_ = l.preview(ctx, l.files[0], func(cells []column.Cell) error { // Write reports the file's faults
		rows++
		found := column.Boxes(cells[boxes.from])
		if text := wrongBoxes(found, cells[boxes.from]); text != "" {
			problem = text
			wrong++
		} else if len(found) > 0 {
			right++
		}
		if right > 0 || rows == leastRows {
			return errSampled
		}
		return nil
	})
	if right > 0 || wrong == 0 || wrong < min(rows, telling) {
		return nil
	}
	return fmt.Errorf("%s: %s; none in the first rows is, so convert them, as by dividing pixels by the width and the height", l.files[0].Name(), problem)
}
