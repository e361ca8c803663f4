package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/option"
	"github.com/img2dataset-go/img2dataset-go/internal/shell"
)

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

// find returns where a name is among names: as it is spelled or, failing that,
// in another case. More than one place is an ambiguity.
func find(names []string, wanted string) (places []int) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, sameName} {
		for i, name := range names {
			if same(name, wanted) {
				places = append(places, i)
			}
		}
		if len(places) > 0 {
			break
		}
	}
	return places
}

// locate returns the place of each column among names.
func locate(names []string, columns []Column) ([]int, error) {
	places := make([]int, len(columns))
	for i, wanted := range columns {
		switch found := find(names, wanted.Name); len(found) {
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
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
	}
	near := slices.IndexFunc(lower, func(name string) bool { return strings.Contains(name, strings.ToLower(wanted.Name)) })
	if closest := option.Closest(wanted.Name, lower); closest != "" {
		near = slices.Index(lower, closest)
	}
	wayOut := "name one of them with " + wanted.Flag
	if near >= 0 {
		wayOut = fmt.Sprintf("did you mean %s %s?", wanted.Flag, shell.Word(names[near]))
	}
	return fmt.Errorf("there is no column %q; the columns are %s; %s", wanted.Name, listed(names), wayOut)
}

// missingURLs suggests the column that holds URLs, if only one does.
func missingURLs(names []string, options Options, places []int) error {
	wanted := options.Columns[0]
	if options.NoURLs || len(places) != 1 || places[0] >= len(names) {
		return missingColumn(names, wanted)
	}
	return fmt.Errorf("there is no column %q; the columns are %s; did you mean %s %s?", wanted.Name, listed(names), wanted.Flag, shell.Word(names[places[0]]))
}

// Has reports whether a name stands for one of names.
func Has(names []string, name string) bool { return len(find(names, name)) > 0 }

// Spelled returns a name as names have it, if they do.
func Spelled(names []string, name string) string {
	if places := find(names, name); len(places) > 0 {
		return names[places[0]]
	}
	return name
}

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
