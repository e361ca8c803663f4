package writer

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTarHeadersAreUSTAROrElseGNU(t *testing.T) {
	for _, name := range []string{"0.jpg", "000010007.json", strings.Repeat("~", 100), strings.Repeat("a", 101), "é.txt"} {
		for _, size := range []int64{0, 1, 511, 27_000, 1<<33 - 1, 1 << 33} {
			written, err := appendTarHeader([]byte("before"), name, size)
			check(t, err)
			got, err := tar.NewReader(bytes.NewReader(written[len("before"):])).Next()
			check(t, err)
			want := tar.FormatUSTAR
			if len(name) > 100 || name == "é.txt" || size == 1<<33 {
				want = tar.FormatGNU
			}
			if got.Name != name || got.Size != size || got.Format != want || got.Uname != tarOwner {
				t.Errorf("%s of %d bytes has the header %+v", name, size, got)
			}
		}
	}
}

// listTar describes each member, and then how the archive ended.
func listTar(next func() (string, io.Reader, error)) (members []string) {
	for {
		name, content, err := next()
		if err != nil {
			return append(members, fmt.Sprint("sound: ", errors.Is(err, io.EOF)))
		}
		data, _ := io.ReadAll(content) // a cut shows in the next call
		members = append(members, fmt.Sprintf("%s %x", name, data))
	}
}

func TestTarsAreReadAsTheLibraryReadsThem(t *testing.T) {
	var whole bytes.Buffer
	w := tar.NewWriter(&whole)
	for i, format := range []tar.Format{tar.FormatUSTAR, tar.FormatPAX, tar.FormatGNU, tar.FormatUSTAR, tar.FormatUSTAR} {
		name := []string{"a.jpg", "é.jpg", strings.Repeat("n", 120), strings.Repeat("d", 90) + "/" + strings.Repeat("f", 30), "z.txt"}[i]
		check(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(256 * i), Format: format}))
		_, err := w.Write(bytes.Repeat([]byte{byte(i)}, 256*i))
		check(t, err)
	}
	check(t, w.Close())
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 600 {
		data := bytes.Clone(whole.Bytes())
		switch at := random.IntN(len(data)); trial % 3 {
		case 1:
			data = data[:at]
		case 2:
			data[at] ^= 1 << random.IntN(8)
		}
		theirs := tar.NewReader(bytes.NewReader(data))
		want := listTar(func() (string, io.Reader, error) {
			header, err := theirs.Next()
			if err != nil {
				return "", nil, err
			}
			return header.Name, theirs, nil
		})
		ours := &tarReader{input: &countingReader{reader: bytes.NewReader(data)}}
		got := listTar(func() (string, io.Reader, error) {
			member, err := ours.next()
			return member.name, ours.content, err
		})
		if !slices.Equal(got, want) {
			t.Fatalf("trial %d:\n got %.40q\nwant %.40q", trial, got, want)
		}
	}
}
