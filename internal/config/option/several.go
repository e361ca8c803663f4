package option

import (
	"slices"
	"strings"
)

// separator parts the values of a string option that is tagged several. No path or argument can hold it.
const separator = "\x00"

// Several returns the value that an option tagged several has after it was given each of these.
func Several(values ...string) string {
	given := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
	return strings.Join(given, separator)
}

// Each returns the values that such an option was given, in their order; none for "".
func Each(value string) []string {
	if value == "" {
		return nil
	}
	return strings.Split(value, separator)
}

// ParseSeveral reads the texts that were typed for such an option. Each is one value,
// or a list of quoted ones.
func ParseSeveral(texts []string) (string, error) {
	values, err := ParseLists(texts, true)
	return Several(values...), err
}
