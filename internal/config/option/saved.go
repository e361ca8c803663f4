package option

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

// saved returns the option's value in the form that JSON holds.
func (o Option[T]) saved(config *T) any {
	if o.URL {
		config = new(*config)
		_ = o.Rewrite(config, func(value string) (string, error) { return secret.Hide(value), nil }) // which cannot fail
	}
	switch v := o.field(config).Interface().(type) {
	case time.Duration:
		return v.Seconds()
	case float64:
		if math.IsInf(v, 1) {
			return "inf"
		}
		return v
	case string:
		if values := Each(v); len(values) > 1 {
			return values
		}
		return v
	case []string:
		return append([]string{}, v...)
	default:
		return v
	}
}

// Marshal writes a JSON object of the options, less secret and local ones.
func Marshal[T any](config *T) ([]byte, error) {
	object := map[string]any{}
	for _, o := range Declared[T]() {
		if !o.Secret && !o.Local {
			object[o.Name] = o.saved(config)
		}
	}
	return json.Marshal(object)
}

// Unmarshal sets the options named in a JSON object and leaves the others. A
// value is of the option's own type, or a string as typed after the flag.
func Unmarshal[T any](data []byte, config *T) error {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(data, &object); err != nil {
		return fmt.Errorf("the options are not a JSON object: %w", err)
	}
	var names []string
	for _, o := range Declared[T]() {
		names = append(names, o.Name)
		raw, ok := object[o.Name]
		if !ok {
			continue
		}
		delete(object, o.Name)
		if err := o.unmarshal(raw, config); err != nil {
			return err
		}
	}
	if len(object) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(object)))
		if closest := Closest(name, names); closest != "" {
			return fmt.Errorf("unknown option %q; did you mean %q?", name, closest)
		}
		return fmt.Errorf("unknown option %q; if a newer version saved it, use that version", name)
	}
	return nil
}

func (o Option[T]) unmarshal(raw json.RawMessage, config *T) error {
	if string(raw) == "null" {
		return o.Set(config, "None")
	}
	text := string(raw)
	isString := json.Unmarshal(raw, &text) == nil
	var items []string
	isList := json.Unmarshal(raw, &items) == nil
	switch v := o.field(config).Addr().Interface().(type) {
	case *string:
		if isList && o.several {
			*v = Several(items...)
			return nil
		}
		if isString && o.Choices == nil { // a column may be called None
			*v = text
			return nil
		}
	case *[]string:
		if isList {
			*v = append([]string(nil), items...)
			return nil
		}
	}
	return o.Set(config, text)
}

// Flags returns the arguments that turn base into config, less secret and local
// options and those that skip names.
func Flags[T any](base, config *T, skip func(Option[T]) bool) []string {
	var flags []string
	for _, o := range Declared[T]() {
		if o.Secret || o.Local || o.Equal(base, config) || skip(o) {
			continue
		}
		text := o.Text(config)
		if items, ok := o.saved(config).([]string); ok {
			list, _ := json.Marshal(items) // strings always encode
			text = string(list)
		}
		flags = append(flags, "--"+o.Name+"="+text)
	}
	return flags
}
