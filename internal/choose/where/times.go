package where

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// timePattern is ISO 8601 as SQL and pandas take it: the date, the clock and the zone.
var timePattern = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(\.\d+)?)?)? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?)?$`)

// parseTime reads a date or a time. One without a zone is in UTC.
func parseTime(text string) (time.Time, bool) {
	for _, usual := range []string{time.DateTime, time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(usual, text); err == nil {
			return at, true
		}
	}
	parts := timePattern.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	whole := fmt.Sprintf("%s-%02s-%02sT%02s:%02s:%02s%s%s:%02s",
		parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7], cmp.Or(parts[8], "+00"), parts[9])
	at, err := time.Parse(time.RFC3339, whole)
	return at, err == nil
}

// sortableTime gives each instant one spelling, which sorts as text. What is no time stays as it is.
func sortableTime(text string) string {
	at, ok := parseTime(text)
	if !ok {
		return text
	}
	return strings.TrimSuffix(at.UTC().Format(time.DateTime+".999999999"), " 00:00:00")
}

func (t term) spellsTime() bool {
	text, _ := t.constant.(string)
	_, ok := parseTime(text)
	return ok
}

var (
	yearOnly  = regexp.MustCompile(`^\d{4}$`)
	monthOnly = regexp.MustCompile(`^\d{4}[-/]\d\d?$`)
)

// timeConstant checks a text that is compared with times. A year or a month stands for its first day.
func timeConstant(text string) (term, error) {
	if yearOnly.MatchString(text) {
		text += "-01"
	}
	if monthOnly.MatchString(text) {
		text += "-01"
	}
	if _, ok := parseTime(text); !ok {
		return term{}, fmt.Errorf("%.40q is no time; write it as '2021-03-01' or '2021-03-01 08:00:00+01:00'", text)
	}
	return constant(times, sortableTime(text)), nil
}

// timestamp makes SQL's timestamp '2021-03-01'.
func timestamp(c call) (term, error) {
	text, _ := c.args[0].constant.(string)
	return timeConstant(text)
}
