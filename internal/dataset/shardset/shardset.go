// Package shardset holds sets of shard ids, in the notation of --range.
package shardset

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// endless stands for the missing end of a range such as "50-".
const endless = math.MaxInt - 1

// A Set is a set of shard ids, kept as runs. The zero Set is empty. Add and
// Remove change the runs in place, so share a Set only through Clone.
type Set struct{ runs []run }

// A run includes both ends. Runs are sorted and never touch.
type run struct{ first, last int }

// From returns the set of first and every id after it.
func From(first int) Set { return Set{[]run{{first, endless}}} }

// Span returns the count ids that start at first.
func Span(first, count int) Set {
	if count <= 0 {
		return Set{}
	}
	return Set{[]run{{first, first + count - 1}}}
}

// Of returns the set of some ids, which it sorts in place.
func Of(ids ...int) Set {
	slices.Sort(ids)
	var s Set
	for _, id := range ids {
		s.Add(id)
	}
	return s
}

// Every is the word for all shards.
const Every = "all"

// Parse reads "7", "0-100", "50-", "0-9,20" and "all". Ranges include both ends.
func Parse(text string) (Set, error) {
	if text == Every {
		return From(0), nil
	}
	s := Set{make([]run, 0, strings.Count(text, ",")+1)}
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		first, err := parseID(from)
		last := first
		if err == nil && isRange {
			last = endless
			if strings.TrimSpace(to) != "" {
				last, err = parseID(to)
			}
		}
		if err != nil || last < first {
			return Set{}, fmt.Errorf("%q is not a range of shards; write 7, 0-100, 50-, 0-9,20 or all", part)
		}
		s.add(run{first, last})
	}
	return s, nil
}

func parseID(text string) (int, error) {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 10, 62)
	return int(id), err
}

// String writes the set as Parse reads it. The empty set is "".
func (s Set) String() string {
	parts := make([]string, len(s.runs))
	for i, r := range s.runs {
		switch r.last {
		case r.first:
			parts[i] = strconv.Itoa(r.first)
		case endless:
			parts[i] = fmt.Sprintf("%d-", r.first)
		default:
			parts[i] = fmt.Sprintf("%d-%d", r.first, r.last)
		}
	}
	return strings.Join(parts, ",")
}

// Named is for messages, where a bare id would read as a count: "shard 0",
// "shards 0-9,20". A long list is cut.
func (s Set) Named() string {
	const most = 40
	switch {
	case s.Len() == 1:
		return "shard " + s.String()
	case len(s.runs) <= most:
		return "shards " + s.String()
	}
	return fmt.Sprintf("shards %s and %d more", Set{s.runs[:most]}, Set{s.runs[most:]}.Len())
}

// Clone returns a copy that shares nothing with s.
func (s Set) Clone() Set { return Set{slices.Clone(s.runs)} }

// Empty reports whether the set has no id.
func (s Set) Empty() bool { return len(s.runs) == 0 }

// Len counts the ids. It is huge for a set with no end.
func (s Set) Len() int {
	n := 0
	for _, r := range s.runs {
		n += r.last - r.first + 1
	}
	return n
}

// Runs counts the unbroken stretches of ids.
func (s Set) Runs() int { return len(s.runs) }

// search returns the index of the first run that ends at or after id.
func (s Set) search(id int) int {
	return sort.Search(len(s.runs), func(i int) bool { return s.runs[i].last >= id })
}

// Next returns the lowest id in the set that is at least id.
func (s Set) Next(id int) (int, bool) {
	i := s.search(id)
	if i == len(s.runs) {
		return 0, false
	}
	return max(id, s.runs[i].first), true
}

// Nth returns the id that has n lower ones in the set, and whether there is one.
func (s Set) Nth(n int) (int, bool) {
	for _, r := range s.runs {
		if n <= r.last-r.first {
			return r.first + n, true
		}
		n -= r.last - r.first + 1
	}
	return 0, false
}

// Contains reports whether id is in the set.
func (s Set) Contains(id int) bool {
	next, ok := s.Next(id)
	return ok && next == id
}

// All yields the ids in order. The set may change between two of them.
func (s *Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for id, ok := s.Next(0); ok && yield(id); {
			id, ok = s.Next(id + 1)
		}
	}
}

// Add puts id in the set.
func (s *Set) Add(id int) { s.add(run{id, id}) }

func (s *Set) add(r run) {
	from := s.search(r.first - 1)
	to := from
	for ; to < len(s.runs) && s.runs[to].first <= r.last+1; to++ {
		r = run{min(r.first, s.runs[to].first), max(r.last, s.runs[to].last)}
	}
	s.runs = slices.Replace(s.runs, from, to, r)
}

// Remove takes id out of the set.
func (s *Set) Remove(id int) {
	if !s.Contains(id) {
		return
	}
	i := s.search(id)
	halves := []run{{s.runs[i].first, id - 1}, {id + 1, s.runs[i].last}}
	s.runs = slices.Replace(s.runs, i, i+1, slices.DeleteFunc(halves, func(r run) bool { return r.last < r.first })...)
}

// Without returns the ids of s that are not in other.
func (s Set) Without(other Set) Set {
	rest := Set{slices.Grow([]run(nil), len(s.runs))}
	for _, r := range s.runs {
		for i := other.search(r.first); i < len(other.runs) && other.runs[i].first <= r.last; i++ {
			if cut := other.runs[i]; cut.first > r.first {
				rest.runs = append(rest.runs, run{r.first, cut.first - 1})
			}
			r.first = other.runs[i].last + 1
		}
		if r.first <= r.last {
			rest.runs = append(rest.runs, r)
		}
	}
	return rest
}

// Within returns the ids that are in both sets.
func (s Set) Within(other Set) Set { return s.Without(s.Without(other)) }

// End is the id after the highest, or 0 for the empty set.
func (s Set) End() int {
	if s.Empty() {
		return 0
	}
	return s.runs[len(s.runs)-1].last + 1
}

// With returns the ids that are in either set.
func (s Set) With(other Set) Set {
	both := s.Clone()
	for _, r := range other.runs {
		both.add(r)
	}
	return both
}

// MarshalText is String.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText undoes String.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s = Set{}
	if len(text) > 0 {
		*s, err = Parse(string(text))
	}
	return err
}
