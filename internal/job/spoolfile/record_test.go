package spoolfile

import (
	"fmt"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

func FuzzDecode(f *testing.F) {
	r := Record{RowID{4, URLSum("a")}, row.Outcome{Status: row.Success, Width: 3, Hash: "hash", Image: []byte("picture")}}
	r.Set("score", 0.5)
	seed, _ := r.Encode(nil)
	f.Add(seed[FrameSize:])
	f.Fuzz(func(t *testing.T, payload []byte) {
		sum := checksum(payload)
		record, err := Decode(append([]byte{0, 0, 0, 0, byte(sum), byte(sum >> 8), byte(sum >> 16), byte(sum >> 24)}, payload...), Version)
		if err != nil {
			return
		}
		data, _ := record.Encode(nil)
		again, err := Decode(data, Version)
		if err != nil || fmt.Sprint(again) != fmt.Sprint(record) { // as text, since NaN equals nothing
			t.Fatalf("%+v came back as %+v, %v", record, again, err)
		}
	})
}
