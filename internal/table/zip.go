package table

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var (
	// asideInZip matches what macOS, Windows and publishers put beside a list.
	asideInZip  = regexp.MustCompile(`(?i)(^|/)(__MACOSX/|\.[^/.]|(readme|licen[sc]e|copying|notice|citation)[^/.]*(\.txt|\.md)?$|thumbs\.db$|desktop\.ini$)`)
	pictureName = regexp.MustCompile(`(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|avif|heic)$`)
)

// unzip returns the list that is in the input's file, or nil if that is no zip. A zip's
// index is at its end, so a pipe is copied first.
func (in *input) unzip(magic []byte) (io.Reader, error) {
	const firstFile, noFile = "PK\x03\x04", "PK\x05\x06"
	if string(magic) != firstFile && string(magic) != noFile {
		return nil, nil
	}
	file, err := in.file.OpenAt(in.raw.ctx)
	if err != nil {
		return nil, err
	}
	in.closers = append(in.closers, file)
	archive, err := zip.NewReader(countedAt{in.raw, file}, file.Size())
	if errors.Is(err, zip.ErrFormat) {
		return nil, errors.New("the zip is cut off, damaged or one part of several; fetch or copy it again")
	}
	if err != nil {
		return nil, err
	}
	list, err := listIn(archive.File)
	if err != nil {
		return nil, err
	}
	const encrypted = 1 // a bit of the flags
	if list.Flags&encrypted != 0 {
		return nil, errors.New("the zip is encrypted; unpack it with its password, and give the list inside")
	}
	in.name = list.Name
	in.raw.n = 0 // the index is no share of the list
	plain, err := list.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fmt.Errorf("the zip is packed by method %d, which is not deflate; unpack it with unzip or 7z, and give the list inside", list.Method)
	}
	return plain, err
}

// countedAt has a counter count, and stop, what is read of a file out of order.
type countedAt struct {
	*counter
	file io.ReaderAt
}

func (c countedAt) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.file.ReadAt(p, offset)
	c.n += int64(n)
	return n, err
}

// listIn picks the one file with a list's extension or, if there is none, the one file.
func listIn(files []*zip.File) (*zip.File, error) {
	var lists, others []*zip.File
	pictures := 0
	for _, file := range files {
		name := strings.ReplaceAll(file.Name, `\`, "/") // as PowerShell writes it
		switch {
		case name == "[Content_Types].xml" || name == "META-INF/manifest.xml":
			return nil, errors.New("the file is an Excel workbook or another office document; save it as csv")
		case strings.HasSuffix(name, "/") || asideInZip.MatchString(name):
		case pictureName.MatchString(name):
			pictures++
		case FormatOf(name) != "":
			lists = append(lists, file)
		default:
			others = append(others, file)
		}
	}
	if lists == nil {
		lists = others
	}
	switch {
	case pictures > 1 && len(lists) != 1, pictures == 1 && lists == nil:
		return nil, errors.New("the zip holds pictures, not a list; unpack it, and make a dataset of them with " + exportCommand)
	case lists == nil:
		return nil, errors.New("the zip holds no list; give one with a txt, csv, tsv, json, jsonl, parquet or arrow file")
	case len(lists) > 1:
		var names []string
		for _, file := range lists {
			names = append(names, file.Name)
		}
		return nil, fmt.Errorf("the zip holds several files that may be the list: %s; unpack it and give one or their folder, or pipe one in with unzip -p FILE NAME", listed(names))
	}
	return lists[0], nil
}
