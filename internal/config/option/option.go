// Package option reads option declarations from struct tags, so that an
// option's flag, default, help, checks and saved form have one source. Parsing is ours
// because urfave/cli takes neither img2dataset's "--flag True" nor a value's choices.
//
// A struct of options embeds groups, each tagged group:"Title". A field of a
// group has these tags:
//
//	opt      its name, then any of: data, worker, path, url, size, repeat, several, secret, local
//	alias    another name
//	default  its default, as a user would type it
//	choices  the values allowed, with commas between
//	min max  bounds of a number
//	upto     the option that takes the end of a range, such as 2-64
//	by       the option that takes the height of a shape, such as 576x448
//	help     one line for the user
package option

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// An Option is one declared field of the struct T.
type Option[T any] struct {
	Name, Alias, Group, Help, Default string
	Choices                           []string

	Data   bool // shapes the dataset, so a plan fixes it
	Path   bool // names files, and is saved in absolute form
	URL    bool // may be one, as any path may, and is saved and shown without its secrets
	Repeat bool // each use of the flag gives one item, commas and all
	Secret bool // never saved or shown
	Worker bool // tunes a worker's run, so a worker may override it
	Local  bool // concerns one command only, so is not saved

	several  bool // a string that holds a value for each use of the flag; see Each
	size     bool // a count of bytes, which takes units
	min, max float64
	upTo, by string
	index    []int
	kind     reflect.Type
}

// Declared lists the options of T in the order of its fields.
func Declared[T any]() []Option[T] {
	options, ok := declared.Load(reflect.TypeFor[T]())
	if !ok {
		options, _ = declared.LoadOrStore(reflect.TypeFor[T](), readTags[T]())
	}
	return slices.Clone(options.([]Option[T]))
}

// declared has them by type, since reading tags took a fifth of a small job.
var declared sync.Map

func readTags[T any]() []Option[T] {
	var options []Option[T]
	for group := range reflect.TypeFor[T]().Fields() {
		for field := range group.Type.Fields() {
			marks := strings.Split(field.Tag.Get("opt"), ",")
			has := func(mark string) bool { return slices.Contains(marks[1:], mark) }
			o := Option[T]{
				Name:    marks[0],
				Alias:   field.Tag.Get("alias"),
				Group:   group.Tag.Get("group"),
				Help:    field.Tag.Get("help"),
				Default: field.Tag.Get("default"),
				Data:    has("data"),
				Path:    has("path"),
				URL:     has("url") || has("path"),
				Repeat:  has("repeat"),
				Secret:  has("secret"),
				Worker:  has("worker"),
				Local:   has("local"),
				several: has("several"),
				size:    has("size"),
				upTo:    field.Tag.Get("upto"),
				by:      field.Tag.Get("by"),
				min:     bound(field.Tag.Get("min"), math.Inf(-1)),
				max:     bound(field.Tag.Get("max"), math.Inf(1)),
				index:   slices.Concat(group.Index, field.Index),
				kind:    field.Type,
			}
			if choices := field.Tag.Get("choices"); choices != "" {
				o.Choices = strings.Split(choices, ",")
			}
			options = append(options, o)
		}
	}
	return options
}

func bound(tag string, otherwise float64) float64 {
	if n, err := strconv.ParseFloat(tag, 64); err == nil {
		return n
	}
	return otherwise
}

// Defaults returns a T with every option at its default.
func Defaults[T any]() T {
	var config T
	for _, o := range Declared[T]() {
		if err := o.reset(&config); err != nil {
			panic(err) // a mistake in a tag, which any test run meets
		}
	}
	return config
}

func (o Option[T]) reset(config *T) error {
	o.field(config).SetZero()
	if o.Default == "" {
		return nil
	}
	return o.Set(config, o.Default)
}

func (o Option[T]) field(config *T) reflect.Value {
	return reflect.ValueOf(config).Elem().FieldByIndex(o.index)
}

// IsBool reports whether the flag may stand without a value.
func (o Option[T]) IsBool() bool { return o.kind.Kind() == reflect.Bool }

// Placeholder names the kind of value that the flag takes.
func (o Option[T]) Placeholder() string {
	switch {
	case o.IsBool():
		return ""
	case o.size:
		return "BYTES"
	case o.upTo != "":
		return "N[-N]"
	case o.by != "":
		return "N[xN]"
	case o.Path:
		return "PATH"
	case o.kind == reflect.TypeFor[time.Duration]():
		return "SECONDS"
	case o.kind.Kind() == reflect.Slice && !o.Repeat:
		return "LIST"
	case o.kind.Kind() == reflect.Slice || o.kind.Kind() == reflect.String:
		return "TEXT"
	}
	return "N"
}

// Text returns the option's value for a message.
func (o Option[T]) Text(config *T) string {
	switch v := o.saved(config).(type) {
	case string:
		if v == "" {
			return "None"
		}
		return v
	case []string:
		return "[" + strings.Join(v, ",") + "]"
	default:
		return fmt.Sprint(v)
	}
}

// Equal reports whether two configs agree on the option.
func (o Option[T]) Equal(a, b *T) bool {
	return reflect.DeepEqual(o.saved(a), o.saved(b))
}

// Copy gives the option in to the value that it has in from.
func (o Option[T]) Copy(to, from *T) { o.field(to).Set(o.field(from)) }

// Rewrite replaces each non-empty string in the option's value.
func (o Option[T]) Rewrite(config *T, rewrite func(string) (string, error)) (err error) {
	switch v := o.field(config).Addr().Interface().(type) {
	case *string:
		values := Each(*v)
		err = rewriteEach(values, rewrite)
		*v = Several(values...)
	case *[]string:
		*v = slices.Clone(*v) // copies of the config share the old items
		err = rewriteEach(*v, rewrite)
	}
	return err
}

func rewriteEach(values []string, rewrite func(string) (string, error)) (err error) {
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = rewrite(values[i])
	}
	return err
}

// Check holds the option's value against its choices and bounds.
func (o Option[T]) Check(config *T) error {
	var number float64
	switch v := o.field(config).Interface().(type) {
	case string:
		if o.Choices != nil && !slices.Contains(o.Choices, v) {
			return fmt.Errorf("--%s cannot be %q; choose from %s", o.Name, v, strings.Join(o.Choices, ", "))
		}
		return nil
	case int:
		number = float64(v)
	case int64:
		number = float64(v)
	case float64:
		number = v
	case time.Duration:
		number = v.Seconds()
	default:
		return nil
	}
	switch {
	case number < o.min || math.IsNaN(number):
		return fmt.Errorf("--%s cannot be %s; the least is %s", o.Name, o.Text(config), plain(o.min))
	case number > o.max:
		return fmt.Errorf("--%s cannot be %s; the most is %s", o.Name, o.Text(config), plain(o.max))
	}
	return nil
}

func plain(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
