package imaging

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

type entry struct {
	tag, kind uint16
	count     uint32
	data      string
}

// tiffOf returns little-endian EXIF data with one directory.
func tiffOf(entries ...entry) []byte {
	le := binary.LittleEndian
	out, values := le.AppendUint16([]byte("II*\x00\x08\x00\x00\x00"), uint16(len(entries))), "\x00\x00\x00\x00"
	for _, e := range entries {
		out = le.AppendUint32(le.AppendUint16(le.AppendUint16(out, e.tag), e.kind), e.count)
		if len(e.data) <= 4 {
			out = append(out, (e.data + "\x00\x00\x00\x00")[:4]...)
		} else {
			out, values = le.AppendUint32(out, uint32(10+12*len(entries)+len(values))), values+e.data
		}
	}
	return append(out, values...)
}

func withEXIF(jpeg, tiff []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint16([]byte("\xff\xd8\xff\xe1"), uint16(8+len(tiff))), []byte("Exif\x00\x00"), tiff, jpeg[2:])
}

func exifOf(t testing.TB, src []byte) (fields map[string]string) {
	t.Helper()
	if err := json.Unmarshal([]byte(EXIF(src)), &fields); err != nil {
		t.Fatalf("%s: %v", EXIF(src), err)
	}
	return fields
}

func TestEXIFInEveryFormat(t *testing.T) {
	dir, _ := python(t, `
from PIL.TiffImagePlugin import IFDRational as R
exif = Image.Exif(); exif[0x10f] = "Canon "; exif[0x128] = 2
exif[0x8769] = {0x829a: R(10, 1600), 0x9000: b"0230", 0x9101: bytes([1, 2, 3, 0]), 0x9209: 16, 0x9286: b"ASCII\0\0\0comment"}
exif[0x8825] = {1: "N", 2: (R(48), R(51), R(2475, 100))}
for extension in "jpg", "png", "webp", "tiff": photo.save("exif." + extension, exif=exif.tobytes())
save_avif("exif.avif", photo, exif)
`)
	want := map[string]string{
		"Image Make": "Canon", "Image ResolutionUnit": "Pixels/Inch", "EXIF ExposureTime": "1/160", "EXIF ExifVersion": "0230",
		"EXIF ComponentsConfiguration": "YCbCr", "EXIF Flash": "Flash did not fire, compulsory flash mode",
		"GPS GPSLatitudeRef": "N", "GPS GPSLatitude": "[48, 51, 99/4]", "EXIF UserComment": "",
	}
	for _, extension := range []string{"jpg", "png", "webp", "avif", "tiff"} {
		got := exifOf(t, readFile(t, filepath.Join(dir, "exif."+extension)))
		for key, value := range want {
			if got[key] != value {
				t.Errorf("%s: %s is %q, want %q", extension, key, got[key], value)
			}
		}
	}
	for _, src := range [][]byte{nil, testpic.JPEG(1, 8, 8), testpic.PNG(1, 8, 8)} {
		if got := EXIF(src); got != "{}" {
			t.Errorf("with no EXIF data: %s", got)
		}
	}
}

func TestEXIFValues(t *testing.T) {
	got := exifOf(t, withEXIF(testpic.JPEG(1, 8, 8), tiffOf(
		entry{0x010e, 2, 9, "a\"\\\n\xc3\xa9\x00xx"},
		entry{0x013b, 2, 5, "Ren\xe9\x00"},
		entry{0x0112, 3, 1, "\x09\x00"},
		entry{0x9204, 10, 1, "\xfe\xff\xff\xff\x06\x00\x00\x00"},
		entry{0xa404, 5, 1, "\x00\x00\x00\x00\x00\x00\x00\x00"},
		entry{0xabcd, 11, 1, "\x00\x00\x00\x40"},
		entry{0xc4a5, 7, 60, strings.Repeat("\x07", 60)},
		entry{0x0110, 2, 1 << 30, "outside the data"},
		entry{0x0131, 99, 1, "kind"},
	)))
	want := map[string]string{
		"Image ImageDescription": "a\"\\\né", "Image Artist": "René", "Image Orientation": "9",
		"Image ExposureBiasValue": "-1/3", "Image DigitalZoomRatio": "0/0", "Image Tag 0xABCD": "(2.0,)",
		"Image PrintIM": "[" + strings.Repeat("7, ", 20) + "... ]",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzEXIF(f *testing.F) {
	loop := tiffOf(entry{0x8825, 4, 1, "\x08"}, entry{0xa005, 4, 1, "\x08"}, entry{0x8769, 4, 1, "\x08"}, entry{0x829a, 5, 1, "12345678"})
	f.Add(loop)
	f.Add(withEXIF(testpic.JPEG(1, 8, 8), loop))
	f.Add(testpic.PNG(1, 2, 2))
	f.Add([]byte("RIFF\xff\x00\x00\x00WEBPEXIF\x08\x00\x00\x00MM\x00*\x00\x00\x00\x00"))
	f.Add([]byte("\x00\x00\x00\x0cftypavif\x00\x00\x00\x00meta\x00\x00\x00\x00" +
		"\x00\x00\x00\x18iloc\x00\x00\x00\x00\x11\x00\x00\x01\x00\x01\x00\x00\x00\x01\x4e\x08" +
		"\x00\x00\x00\x00iinf\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00infe\x02\x00\x00\x00\x00\x01\x00\x00av01\x0a\x06\x18\x1d\xb2\xa3"))
	f.Fuzz(func(t *testing.T, src []byte) {
		exifOf(t, src)
		if len(EXIF(src)) > 1<<20 {
			t.Errorf("%d bytes of JSON", len(EXIF(src)))
		}
	})
}
