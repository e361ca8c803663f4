package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// decode does with Items and Unquote what json.Unmarshal does.
func decode(value []byte) any {
	switch value[0] {
	case '"':
		return string(Unquote(value))
	case '[':
		elements := []any{}
		for _, element := range Items(value) {
			elements = append(elements, decode(element))
		}
		return elements
	case '{':
		members := map[string]any{}
		for name, member := range Items(value) {
			members[string(name)] = decode(member)
		}
		return members
	}
	var scalar any
	_ = json.Unmarshal(value, &scalar) // NaN stays nil
	return scalar
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{"a\n":[1,-0.5e+3,{}, [ ]],"b":"\ud83d\ude00\ud83d\\\"é"}`, `[NaN,]`, `"\x"`, `12`, `[tru`, `10000000000000000000000000000000.5`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Trim(data, " \t\r\n")
		var got, want any
		err := Check(data)
		if err == nil {
			got = decode(data)
			value, err := NewStream(iotest.OneByteReader(bytes.NewReader(data)), len(data)).Value()
			if err != nil || !bytes.Equal(value, data) {
				t.Fatalf("a stream gave %q, %v", value, err)
			}
		}
		if json.Unmarshal(data, &want) == nil && utf8.Valid(data) && !errors.Is(err, ErrDeep) && (err != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("got %#v, %v; want %#v", got, err, want)
		}
	})
}
