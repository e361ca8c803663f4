package sidefile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

var (
	// plainName is text that can be a column's name.
	plainName = regexp.MustCompile(`^[\pL_][\pL _:()-]{0,60}\d{0,3}[\pL _:()-]{0,60}$`)
	// manyDigits are in no header, but in a hash that was cut short.
	manyDigits = regexp.MustCompile(`(\d\D*){8}`)

	errZero = errors.New("it starts with 0, which may be an entry or the name that pandas gives a column; put a line that names the column above it, or in its place")
)

// isHeading reports whether a cell names the column that is sought.
func (r *reader) isHeading(cell string) bool {
	isGiven := strings.EqualFold(cell, r.file.Column) || strings.EqualFold(cell, r.OtherName)
	if isGiven && strings.Trim(cell, "0123456789") != "" {
		return true
	}
	return plainName.MatchString(cell) && r.Heading.MatchString(strings.ToLower(cell))
}

func anyCell(lines []table.Row, test func(string) bool) bool {
	return slices.ContainsFunc(lines, func(line table.Row) bool {
		return slices.ContainsFunc(line.Cells, func(cell string) bool { return test(trimmed(cell)) })
	})
}

// findHeader returns its place among the first lines, or -1. Those above it are a title.
func (r *reader) findHeader(lines []table.Row) (int, error) {
	fits := func(cell string) bool { return r.Fit(cell) > Misfit }
	width := len(lines[len(lines)-1].Cells)
	start := 0
	for at := range lines {
		line := lines[at : at+1]
		if anyCell(line, r.isLikely) {
			if at > 0 && len(lines[at-1].Cells) > 1 {
				start = at - 1
			}
			break
		}
		if anyCell(line, r.isHeading) && !anyCell(line, manyDigits.MatchString) {
			return at, nil
		}
		if anyCell(line, fits) && len(line[0].Cells) >= width {
			break
		}
	}
	isHeader, err := r.startsWithHeader(lines[start:])
	if isHeader {
		return start, nil
	}
	return -1, err
}

// startsWithHeader judges a first line that has none of the names that are sought.
func (r *reader) startsWithHeader(lines []table.Row) (bool, error) {
	first, name := lines[0].Cells, trimmed(lines[0].Cells[0])
	switch {
	case anyCell(lines[:1], r.isLikely):
		return false, nil
	case name == "": // pandas' index
		return true, nil
	case countsFromZero(first):
		// pandas numbers the columns that have no name. Only a key can look like that.
		if r.Fit(name) > Misfit && r.isCSV != anyCell(lines[1:], r.isLikely) {
			return false, errZero
		}
		return r.isCSV || r.Fit(name) == Misfit, nil
	}
	isData := func(cell string) bool { return cell != "" && !plainName.MatchString(cell) }
	isEntry := func(cell string) bool { return isData(cell) && r.Fit(cell) > Misfit }
	mayHaveHeader := len(first) > 1 || r.isCSV || r.Fit(name) == Misfit || indexName.MatchString(name)
	r.headerIsGuess = mayHaveHeader && !anyCell(lines[:1], isData) && anyCell(lines[1:], isEntry)
	return r.headerIsGuess, nil
}

func countsFromZero(cells []string) bool {
	for i, cell := range cells {
		if trimmed(cell) != strconv.Itoa(i) {
			return false
		}
	}
	return true
}
