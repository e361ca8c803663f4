package model_test

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// This file reads a dataset with none of the program's code.

// A sample is what is stored under one key.
type sample struct {
	picture    string
	members    map[string]string // of a tar or a folder, by extension
	files      []string          // its own files, in the formats that have such
	start, end int               // its bytes in the shard's data file, in the others
}

// fileNames lists the files below a folder of the dataset. One that vanishes meanwhile is left out.
func (s *sequence) fileNames(folder string) (names []string) {
	_ = fs.WalkDir(os.DirFS(s.out), path.Clean(folder), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (s *sequence) glob(pattern string) []string {
	names, err := fs.Glob(os.DirFS(s.out), pattern)
	s.Must(err)
	return names
}

func (s *sequence) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.out, name))
	return err == nil
}

// read gives nil for a file that is missing.
func (s *sequence) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(s.out, name))
	if !errors.Is(err, fs.ErrNotExist) {
		s.Must(err)
	}
	return data
}

func (s *sequence) readAll() map[string]string {
	files := map[string]string{}
	for _, name := range s.fileNames("") {
		files[name] = string(s.read(name))
	}
	return files
}

// recordedLists gives the lists that the dataset says it is made of, by their first shards.
func (s *sequence) recordedLists() map[int]string {
	lists := map[int]string{}
	for _, name := range s.glob("_job/config*.json") {
		var config struct {
			FirstShard int `json:"first_shard"`
			Options    struct {
				URLList []string `json:"url_list"`
			}
		}
		err := json.Unmarshal(s.read(name), &config)
		if err != nil || len(config.Options.URLList) != 1 {
			s.fail("a list's record cannot be read: %s: %v", name, err)
		}
		lists[config.FirstShard] = strings.TrimSuffix(path.Base(config.Options.URLList[0]), ".csv")
	}
	return lists
}

// isCommitting reports whether a commit was cut short, so that old files may lie beside new ones.
func (s *sequence) isCommitting(sh *shard) bool {
	return len(s.glob("_job/commits/"+sh.name+".*.json")) > 0
}

// dataFile is empty in the formats that have a file for each picture.
func (s *sequence) dataFile(sh *shard) string {
	extension := map[string]string{"webdataset": ".tar", "tfrecord": ".tfrecord", "parquet": ".parquet"}[s.format]
	if extension == "" {
		return ""
	}
	return sh.name + extension
}

type samples map[string]*sample

func (all samples) addMember(name string, content []byte) *sample {
	key, extension, _ := strings.Cut(path.Base(name), ".")
	if all[key] == nil {
		all[key] = &sample{members: map[string]string{}}
	}
	all[key].members[extension] = string(content)
	all[key].picture = all[key].members["jpg"]
	return all[key]
}

func (s *sequence) readSamples(sh *shard) samples {
	name := s.dataFile(sh)
	switch {
	case s.format == "files":
		return s.readLoose(sh, sh.name)
	case s.format == "imagefolder":
		return s.readLoose(sh, "images")
	case !s.has(name):
		return nil
	case s.format == "webdataset":
		return s.readTar(name, s.read(name))
	case s.format == "tfrecord":
		return s.readTFRecord(name)
	}
	return s.readPictureColumn(name)
}

// placeInClass ends the name of a picture in a class folder, unless its key tells its shard and row.
var placeInClass = regexp.MustCompile(`\.(\d+)-\d+\.jpg$`)

func (s *sequence) readLoose(sh *shard, folder string) samples {
	all := samples{}
	for _, name := range s.fileNames(folder) {
		if path.Base(name) == captionsFile {
			continue
		}
		owner := path.Base(name)
		if place := placeInClass.FindStringSubmatch(name); place != nil {
			owner = place[1]
		}
		if folder == sh.name || strings.HasPrefix(owner, sh.name) {
			stored := all.addMember(placeInClass.ReplaceAllString(name, ".jpg"), s.read(name))
			stored.files = append(stored.files, name)
		}
	}
	return all
}

func (s *sequence) readTar(name string, data []byte) samples {
	const block = 512
	all := samples{}
	archive := tar.NewReader(bytes.NewReader(data))
	for offset := 0; ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		content, contentErr := io.ReadAll(archive)
		if err != nil || contentErr != nil {
			s.fail("a file cannot be read: %s: %v", name, errors.Join(err, contentErr))
		}
		stored := all.addMember(header.Name, content)
		if stored.end == 0 {
			stored.start = offset
		} else if stored.end != offset || len(stored.members) == 1 {
			s.fail("a sample is stored twice: %s in %s", header.Name, name)
		}
		offset += block + (len(content)+block-1)/block*block
		stored.end = offset
	}
}

// The features "key" and "jpg" of an Example: the name, three nested tags with their lengths, and the value.
var keyFeature = regexp.MustCompile(`(?s)\n\x03key\x12.\n.\n.([\d-]+)`)

const pictureFeature = "\n\x03jpg"

func (s *sequence) readTFRecord(name string) samples {
	const headerSize, checksumSize = 12, 4
	all := samples{}
	data := s.read(name)
	for start := 0; start < len(data); {
		end := start + headerSize + checksumSize
		if end <= len(data) {
			end += int(binary.LittleEndian.Uint32(data[start:]))
		}
		if end > len(data) {
			s.fail("a file cannot be read: %s is cut off", name)
		}
		key := keyFeature.FindSubmatch(data[start:end])
		_, value, found := bytes.Cut(data[start:end], []byte(pictureFeature))
		if key == nil || !found || all[string(key[1])] != nil {
			s.fail("a file cannot be read: the record at %d of %s lacks a picture or a key of its own", start, name)
		}
		var size uint64
		for range 3 {
			var n int
			size, n = binary.Uvarint(value[1:])
			value = value[1+n:]
		}
		all[string(key[1])] = &sample{picture: string(value[:size]), start: start, end: end}
		start = end
	}
	return all
}

func (s *sequence) readPictureColumn(name string) samples {
	all := samples{}
	data := string(s.read(name))
	end := 0
	for _, cells := range s.readTable(name) {
		picture := cells["jpg"]
		if picture == "" {
			continue
		}
		start := end + strings.Index(data[end:], picture)
		if start < end {
			s.fail("the model cannot find the bytes of %s in %s", cells["key"], name)
		}
		end = start + len(picture)
		all[cells["key"]] = &sample{picture: picture, start: start, end: end}
	}
	return all
}

// readTable gives the text and binary cells of a Parquet file, with "" for null.
func (s *sequence) readTable(name string) []map[string]string {
	table, err := pqarrow.ReadTable(s.T.Context(), bytes.NewReader(s.read(name)), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		s.fail("a file cannot be read: %s: %v", name, err)
	}
	defer table.Release()
	rows := make([]map[string]string, table.NumRows())
	for i := range rows {
		rows[i] = map[string]string{}
	}
	for i, field := range table.Schema().Fields() {
		next := 0
		for _, chunk := range table.Column(i).Data().Chunks() {
			for j := range chunk.Len() {
				if chunk.IsValid(j) {
					rows[next][field.Name] = fmt.Sprintf("%s", chunk.GetOneForMarshal(j))
				}
				next++
			}
		}
	}
	return rows
}
