package fetch

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

func TestAScreenSeesTheSameStartsHoweverABodyArrives(t *testing.T) {
	unwanted := errors.New("unwanted")
	for name, test := range map[string]struct {
		size, length int64
		refuseAt     int
		want         []int
	}{
		"too little to save":   {worthSaving, worthSaving, 1 << 10, nil},
		"refused at once":      {200 << 10, 200 << 10, 1 << 10, []int{1 << 10}},
		"a late header":        {200 << 10, 200 << 10, 64 << 10, []int{1 << 10, 4 << 10, 16 << 10, 64 << 10}},
		"too late to save":     {100 << 10, 100 << 10, 64 << 10, []int{1 << 10, 4 << 10, 16 << 10}},
		"short, and no length": {worthSaving - 1, -1, 1 << 10, nil},
		"long, and no length":  {worthSaving, -1, 64 << 10, []int{64 << 10}},
	} {
		for _, arrive := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
			var shown []int
			screen := func(start []byte, _ int64) (bool, error) {
				shown = append(shown, len(start))
				if len(start) >= test.refuseAt {
					return false, unwanted
				}
				return false, nil
			}
			body := arrive(bytes.NewReader(make([]byte, test.size)))
			response, err := newMemory(2, 0).read(reader{body: body, length: test.length, limit: 1 << 20, screen: screen})
			check(t, err)
			refused, wantLength := slices.Contains(test.want, test.refuseAt), test.size
			if refused {
				wantLength = test.length
			}
			if !slices.Equal(shown, test.want) || (response.Refusal != nil) != refused || response.Length != wantLength {
				t.Errorf("%s: shown %v, refusal %v, length %d", name, shown, response.Refusal, response.Length)
			}
		}
	}
}
