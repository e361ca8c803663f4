package writer

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// The keys of what a shard's Parquet footer holds besides its columns. They tell
// which picture is damaged, and stand in for a stats file that is.
const (
	layoutKey = "img2dataset-go.layout"
	// picturesKey has eight hex digits for each row: its picture's checksum, or zeros.
	picturesKey = "img2dataset-go.pictures"
	// startKey has the Digest of as much of the file as was written before the
	// footer was made, which is all but the last column of the last row group.
	startKey = "img2dataset-go.start"
	// sealKey has the checksum of the other three values.
	sealKey = "img2dataset-go.crc32c"

	sumDigits = 8
)

// A footer is those values. It is zero where they are absent or damaged.
type footer struct {
	layout   shardfile.Layout
	pictures string
	start    shardfile.Digest
}

// sumOf is a picture's checksum. Its polynomial is not that of the files' checksums,
// so that it is a second opinion on a flip that one of those points at.
func sumOf(picture []byte) uint32 { return crc32.ChecksumIEEE(picture) }

// pictureSum returns the checksum of a row's picture, or 0 if none is recorded.
func (f footer) pictureSum(row int) uint32 {
	if len(f.pictures) < (row+1)*sumDigits {
		return 0
	}
	sum, _ := strconv.ParseUint(f.pictures[row*sumDigits:][:sumDigits], 16, 32) // it is sealed
	return uint32(sum)
}

func (f footer) write(add func(key, value string) error) error {
	layout, layoutErr := json.Marshal(f.layout)
	start, startErr := json.Marshal(f.start)
	seal := hexSum([]byte(string(layout) + f.pictures + string(start)))
	return errors.Join(layoutErr, startErr,
		add(layoutKey, string(layout)), add(picturesKey, f.pictures), add(startKey, string(start)), add(sealKey, seal))
}

func (p *parquetFile) footerValue(key string) string {
	if text := p.reader.ParquetReader().MetaData().KeyValueMetadata().FindValue(key); text != nil {
		return *text
	}
	return ""
}

func (p *parquetFile) sealedFooter() footer {
	f := footer{pictures: p.footerValue(picturesKey)}
	layout := []byte(p.footerValue(layoutKey))
	start := []byte(p.footerValue(startKey))
	if p.footerValue(sealKey) != hexSum([]byte(string(layout)+f.pictures+string(start))) {
		return footer{}
	}
	// Another program may have kept the values, and dropped rows.
	fits := int64(len(f.pictures)) == sumDigits*p.reader.ParquetReader().NumRows()
	if !fits || errors.Join(json.Unmarshal(layout, &f.layout), json.Unmarshal(start, &f.start)) != nil {
		return footer{}
	}
	return f
}

// checkStart holds the file against its own footer, for want of a stats file.
func (p *parquetFile) checkStart() error {
	if p.footerValue(picturesKey)+p.footerValue(sealKey) == "" {
		return nil
	}
	if p.footer == (footer{}) {
		return p.explain(errors.New("its footer has the wrong checksum"))
	}
	var sum digester
	_, err := io.CopyBuffer(&sum, io.NewSectionReader(p, 0, p.footer.start.Size), make([]byte, readBuffer))
	if err == nil && sum.digest() != p.footer.start {
		err = fmt.Errorf("its checksum is %s, and its footer says %s", sum.digest().CRC32C, p.footer.start.CRC32C)
	}
	return p.explain(err)
}
