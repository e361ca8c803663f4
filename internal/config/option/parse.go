package option

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Set gives the option the values typed for it, in any of the forms that
// Python users type. Of a list, or with the tag several, all count; otherwise the last.
// None restores the default, unless it is one of the choices.
func (o Option[T]) Set(config *T, texts ...string) error {
	last := texts[len(texts)-1]
	if i := slices.IndexFunc(o.Choices, func(c string) bool { return strings.EqualFold(c, last) }); i >= 0 {
		o.field(config).SetString(o.Choices[i])
		return nil
	}
	switch {
	case last == "None":
		return o.reset(config)
	case o.upTo != "":
		return o.setPair(config, last, o.upTo, rangeForm, "a range such as 2-64")
	case o.by != "":
		return o.setPair(config, last, o.by, shapeForm, "a shape such as 576x448")
	}
	var err error
	switch v := o.field(config).Addr().Interface().(type) {
	case *string:
		*v = last
		if o.several {
			*v, err = ParseSeveral(texts)
		}
	case *bool:
		*v, err = ParseBool(last)
	case *int:
		var n int64
		n, err = parseInt(last)
		*v = int(n)
	case *int64:
		if o.size {
			*v, err = parseSize(last)
		} else {
			*v, err = parseInt(last)
		}
	case *float64:
		*v, err = parseFloat(last)
	case *time.Duration:
		*v, err = parseSeconds(last)
	case *[]string:
		*v, err = ParseLists(texts, o.Repeat)
	}
	switch {
	case err != nil && o.Secret:
		return fmt.Errorf("--%s: %w", o.Name, err)
	case err != nil:
		return fmt.Errorf("--%s cannot be %q; %w", o.Name, last, err)
	}
	return o.Check(config)
}

// The forms of two numbers. Python writes a tuple as ["576", "448"].
var (
	rangeForm = regexp.MustCompile(`^\s*(\d+)\s*-\s*(\d+)\s*$`)
	shapeForm = regexp.MustCompile(`^[\s(["]*(\d+)[\s"]*[xX×,][\s"]*(\d+)[\s)\]"]*$`)
)

// setPair sets the option and another. One number clears what an earlier pair left in that.
func (o Option[T]) setPair(config *T, text, otherName string, form *regexp.Regexp, example string) error {
	first, second := text, "0"
	if both := form.FindStringSubmatch(text); both != nil {
		first, second = both[1], both[2]
	}
	all := Declared[T]()
	other := all[slices.IndexFunc(all, func(other Option[T]) bool { return other.Name == otherName })]
	endsInZero := first != text && strings.Trim(second, "0") == ""
	if _, err := parseInt(first); err != nil || endsInZero {
		return fmt.Errorf("--%s cannot be %q; give a whole number, or %s", o.Name, text, example)
	}
	o.upTo, o.by = "", ""
	return errors.Join(o.Set(config, first), other.Set(config, second))
}

// ParseBool reads True or False in their common forms.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("choose from True, False")
}

func parseFloat(text string) (float64, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	if text == `float("inf")` || text == "float('inf')" {
		text = "inf"
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) {
		return 0, errors.New("give a number")
	}
	return n, nil
}

func parseInt(text string) (int64, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	n, err := parseFloat(text) // 1e6 and 10_000
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return 0, errors.New("give a whole number")
	}
	return int64(n), nil
}

func parseSize(text string) (int64, error) {
	if n, err := parseInt(text); err == nil {
		return n, nil
	}
	n, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil || n > math.MaxInt64 {
		return 0, errors.New("give bytes, as in 500000, 50MB or 64MiB")
	}
	return int64(n), nil
}

func parseSeconds(text string) (time.Duration, error) {
	const most = 365 * 24 * time.Hour // multiples of it must not overflow
	d, err := time.ParseDuration(text)
	if n, notNumber := parseFloat(text); notNumber == nil && math.Abs(n) <= most.Seconds() {
		d, err = time.Duration(math.Round(n*float64(time.Second))), nil
	}
	if err != nil || d > most {
		return 0, errors.New("give seconds, as in 10, 0.5 or 2m, up to a year")
	}
	return d, nil
}

// ParseLists joins the items of several texts. With whole, a text is one item
// unless it is plainly a list of quoted strings.
func ParseLists(texts []string, whole bool) ([]string, error) {
	var all []string
	for _, text := range texts {
		if whole && text != "[]" && !strings.HasPrefix(text, `["`) && !strings.HasPrefix(text, `['`) {
			all = append(all, text)
			continue
		}
		items, err := parseList(text)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

// parseList reads ["a","b"], ['a','b'], ('a','b'), [a,b] and a,b.
func parseList(text string) ([]string, error) {
	var items []string
	if err := json.Unmarshal([]byte(text), &items); err == nil && items != nil {
		return items, nil
	}
	items = nil
	malformed := errors.New(`write a list as '["a","b"]' or a,b`)
	rest := strings.TrimSpace(text)
	if strings.IndexAny(rest, "[(") == 0 {
		if ends := rest[:1] + rest[len(rest)-1:]; ends == "[]" || ends == "()" {
			rest = rest[1 : len(rest)-1]
		} else if !strings.Contains(rest, "]:") { // [::1]:53 is an item
			return nil, malformed
		}
	}
	for rest = strings.TrimSpace(rest); rest != ""; rest = strings.TrimSpace(rest) {
		var item string
		if quote := rest[:1]; quote == `"` || quote == `'` {
			var closed bool
			var between string
			item, rest, closed = strings.Cut(rest[1:], quote)
			between, rest, _ = strings.Cut(rest, ",")
			if !closed || strings.TrimSpace(between) != "" {
				return nil, malformed
			}
		} else {
			item, rest, _ = strings.Cut(rest, ",")
			item = strings.TrimSpace(item)
		}
		items = append(items, item)
	}
	return items, nil
}
