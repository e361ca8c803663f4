package table

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
)

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// An Index finds many names among many.
type Index struct {
	names  []string
	byFold map[string][]int
}

func fold(name string) string { return strings.ToLower(strings.ToUpper(strings.TrimSpace(name))) }

// NewIndex returns an index of the names.
func NewIndex(names []string) Index {
	x := Index{names: names, byFold: make(map[string][]int, len(names))}
	for i, name := range names {
		x.byFold[fold(name)] = append(x.byFold[fold(name)], i)
	}
	return x
}

// find returns where a name is: as it is written or, failing that, in another case.
// More than one place is an ambiguity.
func (x Index) find(wanted string) []int {
	places := x.byFold[fold(wanted)]
	exact := slices.DeleteFunc(slices.Clone(places), func(i int) bool { return x.names[i] != wanted })
	if len(exact) > 0 {
		return exact
	}
	return places
}

// Has reports whether a name stands for one of the index.
func (x Index) Has(name string) bool { return len(x.byFold[fold(name)]) > 0 }

// Canonical returns a name as the index has it, if it does.
func (x Index) Canonical(name string) string {
	if places := x.find(name); len(places) > 0 {
		return x.names[places[0]]
	}
	return name
}

// locate returns the place of each column among names.
func locate(names []string, columns []Column) ([]int, error) {
	places, index := make([]int, len(columns)), NewIndex(names)
	for i, wanted := range columns {
		switch found := index.find(wanted.Name); len(found) {
		case 0:
			return nil, missingColumn(names, wanted)
		case 1:
			places[i] = found[0]
		default:
			return nil, fmt.Errorf("%s %q fits both column %d and column %d of %s; spell it exactly, or rename one in the list",
				wanted.Flag, wanted.Name, found[0]+1, found[1]+1, listed(names))
		}
	}
	return places, nil
}

func missingColumn(names []string, wanted Column) error {
	var near []int
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
		if strings.Contains(lower[i], strings.ToLower(wanted.Name)) {
			near = append(near, i)
		}
	}
	if closest := option.Closest(wanted.Name, lower); closest != "" && len(near) < 2 {
		near = []int{slices.Index(lower, closest)}
	}
	return offering(names, wanted, near)
}

// missingURLs suggests the columns that hold URLs, if any do.
func missingURLs(names []string, options Options, places []int) error {
	if options.NoURLs || len(places) == 0 || slices.Max(places) >= len(names) {
		return missingColumn(names, options.Columns[0])
	}
	return offering(names, options.Columns[0], places)
}

// offering says that a column is missing, and which others may be meant.
func offering(names []string, wanted Column, places []int) error {
	const most = 5
	var flags []string
	for _, place := range places[:min(len(places), most)] {
		flags = append(flags, wanted.Flag+" "+shell.Word(names[place]))
	}
	wayOut := "name one of them with " + wanted.Flag
	if len(flags) > 0 {
		wayOut = "did you mean " + strings.Join(flags, " or ") + "?"
	}
	return missingError{fmt.Errorf("there is no column %q; the columns are %s; %s", wanted.Name, listed(names), wayOut), names}
}

// Has reports whether a name stands for one of names.
func Has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return sameName(other, name) })
}

// Canonical returns a name as names have it, if they do.
func Canonical(names []string, name string) string { return NewIndex(names).Canonical(name) }

// listed quotes names for a message of one line.
func listed(names []string) string {
	const most = 60
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		quoted = append(quoted, "and "+strconv.Itoa(len(names)-most)+" more")
	} else if len(names) == 0 {
		return "none"
	}
	return strings.Join(quoted, ", ")
}

// A missingError means that a file lacks a column.
type missingError struct {
	error
	names []string // that it has
}

// LacksColumn reports whether an error means that, and returns the columns that the file has.
func LacksColumn(err error) (names []string, lacks bool) {
	missing, lacks := errors.AsType[missingError](err)
	return missing.names, lacks
}
