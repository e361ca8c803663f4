package prepare

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// With a join, list.x is the list's column x, table.x that of the first table, table2.x
// that of the second, and so on. A bare name serves where only one of them has it.

const listTitle = "list"

var titledName = regexp.MustCompile(`^(list|table(?:[2-9]|[1-9][0-9]+)?)\.(.+)$`)

func tableTitle(place int) string {
	if place == 0 {
		return "table"
	}
	return "table" + strconv.Itoa(place+1)
}

func (s *side) isFirstEdition() bool { return s.edition == manifest.FirstEdition }

// sides returns the list, and then the tables.
func (l *List) sides() []*side {
	sides := []*side{&l.side}
	for _, j := range l.joined {
		sides = append(sides, &j.side)
	}
	return sides
}

// cutTitle divides list.x into list and x. Any other name has no title.
func (l *List) cutTitle(name string) (title, rest string) {
	parts := titledName.FindStringSubmatch(name)
	if parts == nil || len(l.joined) == 0 || l.isFirstEdition() {
		return "", name
	}
	return parts[1], parts[2]
}

// listsOwn is for a name that can only be of the list's column.
func (l *List) listsOwn(name string) string {
	if title, rest := l.cutTitle(name); title == listTitle {
		return rest
	}
	return name
}

// has reports whether a name, with or without a title, is that of any side's column.
func (l *List) has(name string) bool {
	title, rest := l.cutTitle(name)
	return slices.ContainsFunc(l.sides(), func(s *side) bool {
		hasTitled := s.title == title && s.has(rest)
		return hasTitled || s.has(name)
	})
}

// find gives a column its side, among some, and the name that it has there. One that none
// has is left for the list's files to refuse.
func (l *List) find(c *listColumn, sides []*side) error {
	name := c.wanted.Name
	title, rest := l.cutTitle(name)
	for _, s := range sides {
		isMeant := s.has(rest) || !l.has(name) // or else it leads into a column called table
		if s.title == title && isMeant {
			c.side, c.wanted.Name = s, rest
			return nil
		}
	}
	owners := l.ownersOf(name, sides)
	c.side = &l.side
	switch {
	case len(owners) == 0:
	case len(owners) == 1:
		c.side = owners[0]
	case l.isFirstEdition():
		if !table.Has([]string{l.config.URLCol}, name) {
			c.side = owners[1]
		}
	default:
		var qualified []string
		for _, s := range owners {
			qualified = append(qualified, s.title+"."+name)
		}
		return fmt.Errorf("%s: %q is a column of both %s and %s; write %s", c.wanted.Flag, name,
			owners[0].files[0].Name(), owners[1].files[0].Name(), strings.Join(qualified, " or "))
	}
	return nil
}

// ownersOf returns the sides that a bare name could mean.
func (l *List) ownersOf(name string, sides []*side) []*side {
	owners := slices.DeleteFunc(slices.Clone(sides), func(s *side) bool { return !s.has(name) })
	for _, j := range l.joined {
		if j.listKey != nil && j.listKey.side.has(name) && table.Has([]string{j.listKey.wanted.Name}, name) {
			owners = slices.DeleteFunc(owners, func(s *side) bool { return s == &j.side })
		}
	}
	if len(owners) < 2 || l.isFirstEdition() {
		return owners
	}
	exact := slices.DeleteFunc(slices.Clone(owners), func(s *side) bool { return s.index.Canonical(name) != name })
	if len(exact) == 0 {
		return owners
	}
	return exact
}

func (l *List) allFiles() (all []*listFile) {
	for _, s := range l.sides() {
		all = append(all, s.files...)
	}
	return all
}
