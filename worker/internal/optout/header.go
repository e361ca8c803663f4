// Package optout reads the ways in which a site, or the user, says that a
// picture must not be taken: X-Robots-Tag, robots.txt, and lists of hosts and URLs.
package optout

import (
	"slices"
	"strings"
)

// Tags judges X-Robots-Tag headers.
type Tags struct {
	Agents     []string // the names that we answer to, in lower case
	Directives []string // the directives that opt out, in lower case
}

// Disallow reports whether one header's value opts its picture out. An agent's
// name, as in "a: noai, b: noindex, nofollow", holds until the next name.
func (t Tags) Disallow(value string) bool {
	forUs := true
	for item := range strings.SplitSeq(strings.ToLower(value), ",") {
		if name, rest, ok := strings.Cut(item, ":"); ok && isAgent(strings.TrimSpace(name)) {
			name = strings.TrimSpace(name)
			forUs = name == "*" || name == "robots" || slices.Contains(t.Agents, name)
			item = rest
		}
		item, _, _ = strings.Cut(item, ":") // a value, such as "none" for a preview, is no directive
		if forUs && slices.ContainsFunc(strings.FieldsFunc(item, isSeparator), t.optsOut) {
			return true
		}
	}
	return false
}

func (t Tags) optsOut(directive string) bool {
	return slices.ContainsFunc(t.Directives, func(d string) bool {
		isImplied := directive == "none" && slices.Contains([]string{"noindex", "nofollow"}, d)
		return d == directive || isImplied
	})
}

// isAgent tells a name before a colon from a directive that takes a value, and
// from the hour of a date.
func isAgent(name string) bool {
	isDate := strings.Contains(name, " ") && '0' <= name[0] && name[0] <= '9'
	return !isDate && !strings.HasPrefix(name, "max-") && name != "unavailable_after"
}

func isSeparator(r rune) bool {
	return r == ' ' || r == '\t' || r == ';' || r == '"'
}
