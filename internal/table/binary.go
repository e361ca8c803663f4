package table

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const exportCommand = "img2dataset-go export FILE_OR_FOLDER --output_folder NEW"

func refuseByMagic(magic []byte) error {
	for _, known := range [][2]string{
		{"PK\x03\x04", "a zip or an Excel workbook that was packed once more; unpack it, or save it as csv"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook; save it as csv"},
		{"\xfd7zXZ", "packed with xz; pipe it in with xzcat FILE | img2dataset-go ... --url_list -"},
		{"\x04\x22\x4d\x18", "packed with lz4; pipe it in with lz4cat FILE | img2dataset-go ... --url_list -"},
		{"FEA1", "Feather version 1; save it as version 2 or as Parquet"},
		{"PARE\x00", "encrypted Parquet; save it unencrypted"},
		{"SQLite f", "an SQLite database; save the table as csv or Parquet"},
		{"%PDF-", "a PDF document; save its URLs as txt or csv"},
	} {
		if bytes.HasPrefix(magic, []byte(known[0])) {
			return errors.New("the file is " + known[1])
		}
	}
	return nil
}

// refuseBinary takes the start of a file, and the text that this was decoded to.
func refuseBinary(start, text []byte) error {
	const tarMagicAt = 257
	kind := http.DetectContentType(start)
	// Text may start with a picture's magic, as BMW does.
	isPicture := strings.HasPrefix(kind, "image/") && isBinary(start)
	switch {
	case isPicture:
		return fmt.Errorf("the file is a picture (%s), not a list; to make a dataset of pictures that you have, run %s", kind, exportCommand)
	case !isBinary(text):
		return nil
	case bytes.HasPrefix(start[min(len(start), tarMagicAt):], []byte("ustar")):
		return errors.New("the file is a tar archive, not a list; unpack it with tar -xf and give the list inside or, if it holds pictures, run " + exportCommand)
	case strings.HasPrefix(kind, "text/"):
		kind = "application/octet-stream"
	}
	return fmt.Errorf("the file is binary (%s), not a list; unpack it if it is an archive, or save its rows as Parquet, or as csv or jsonl in UTF-8", kind)
}

// isBinary lets text have a few control characters, as one may part its cells.
func isBinary(data []byte) bool {
	const mostControls = 16
	controls := map[byte]bool{}
	for _, c := range data[:min(len(data), 512)] {
		if c < ' ' {
			controls[c] = true
		}
	}
	return len(controls) > mostControls || bytes.Count(data[:min(len(data), 512)], []byte{0}) > 1
}
