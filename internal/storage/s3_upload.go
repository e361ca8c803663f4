package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
)

const (
	maxParts      = 10000 // S3's limit
	partsInFlight = 3     // one connection to S3 seldom passes 100 MB/s
)

// partSize is the size of the part with a number from 1. Parts are held in
// memory, so they grow only in files that would otherwise run out of numbers.
func (c *s3Client) partSize(number int) int {
	needsEqualParts := strings.HasSuffix(c.endpoint.Hostname(), ".r2.cloudflarestorage.com")
	switch {
	case number <= 5000 || needsEqualParts: // up to 39 GiB, and there 78
		return 8 << 20
	case number <= 7500: // 117 GiB
		return 32 << 20
	case number <= 9000: // 304 GiB
		return 128 << 20
	default: // 1.2 TiB
		return 1 << 30
	}
}

// uploadToken is all that Publish needs, so that any process can call it.
type uploadToken struct {
	Upload string   `json:"upload"`
	Write  string   `json:"write"`
	ETags  []string `json:"etags"`
}

// s3Staged is a multipart upload that lacks only its completion.
type s3Staged struct {
	*upload
	store *s3Store
	key   string
	token uploadToken
	etags sync.Map // by the part's number
}

// Stage needs no scratch folder: the store keeps the parts out of sight.
func (s *s3Store) Stage(ctx context.Context, name, _ string) (Staged, error) {
	staged := &s3Staged{store: s, key: s.key(name), token: uploadToken{Write: rand.Text()}}
	err := s.at("write", name, func(key string) error {
		return s.call(ctx, func(core *minio.Core) (err error) {
			staged.token.Upload, err = core.NewMultipartUpload(ctx, s.bucket, key, writeOptions(staged.token.Write))
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	staged.upload = newUpload(ctx, s.Location(name), s.partSize, staged.sendPart, partsInFlight)
	return staged, nil
}

func (u *s3Staged) sendPart(number int, data []byte) (tries int, err error) {
	if number > maxParts {
		return 0, errors.New("the file is larger than this store's 10,000 parts can hold; make smaller shards with --number_sample_per_shard")
	}
	options := minio.PutObjectPartOptions{Md5Base64: contentMD5(data), DisableContentSha256: true}
	err = u.store.call(u.ctx, func(core *minio.Core) error {
		tries++
		part, err := core.PutObjectPart(u.ctx, u.store.bucket, u.key, u.token.Upload, number, bytes.NewReader(data), int64(len(data)), options)
		u.etags.Store(number, part.ETag)
		return err
	})
	return tries, err
}

func (u *s3Staged) Seal() (string, error) {
	if u.ctx.Err() == nil {
		u.sendFilled() // an upload needs one part, even an empty one
	}
	if err := u.close(); err != nil {
		return "", err
	}
	for number := 1; number <= u.parts; number++ {
		etag, _ := u.etags.Load(number)
		u.token.ETags = append(u.token.ETags, etag.(string))
	}
	token, err := json.Marshal(u.token)
	return string(token), err
}

func (u *s3Staged) Abort() {
	u.abort(func(ctx context.Context) error { return u.store.abort(ctx, u.key, u.token.Upload) })
}

func (s *s3Store) abort(ctx context.Context, key, upload string) error {
	err := s.call(ctx, func(core *minio.Core) error { return core.AbortMultipartUpload(ctx, s.bucket, key, upload) })
	return IgnoreMissing(err)
}

func (s *s3Store) Publish(ctx context.Context, name, token string) error {
	return s.at("publish", name, func(key string) error {
		var upload uploadToken
		if json.Unmarshal([]byte(token), &upload) != nil || upload.Upload == "" {
			return fmt.Errorf("%.80q is no upload to this store: %w", token, fs.ErrNotExist)
		}
		// AWS reports success for an upload that was completed before.
		if done, err := writtenBy(ctx, s.s3Client, key, upload.Write); err != nil {
			return err
		} else if done {
			return fs.ErrNotExist
		}
		parts := make([]minio.CompletePart, len(upload.ETags))
		for i, etag := range upload.ETags {
			parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
		}
		tries := 0
		err := s.call(ctx, func(core *minio.Core) error {
			tries++
			_, err := core.CompleteMultipartUpload(ctx, s.bucket, key, upload.Upload, parts, minio.PutObjectOptions{})
			return err
		})
		return unlessOurs(ctx, s.s3Client, key, upload.Write, tries, err)
	})
}

func (s *s3Store) Uploads(ctx context.Context, name string) (uploads []Upload, err error) {
	err = s.at("list the unfinished uploads of", name, func(key string) error {
		var page minio.ListMultipartUploadsResult
		for more := true; more; more = page.IsTruncated {
			afterKey, afterUpload := page.NextKeyMarker, page.NextUploadIDMarker
			err := s.call(ctx, func(core *minio.Core) (err error) {
				page, err = core.ListMultipartUploads(ctx, s.bucket, key, afterKey, afterUpload, "", s.pageSize)
				return err
			})
			if err != nil {
				return err
			}
			for _, upload := range page.Uploads {
				if upload.Key == key { // and not a longer name that begins like ours
					uploads = append(uploads, Upload{Name: name, ID: upload.UploadID})
				}
			}
		}
		return nil
	})
	return uploads, err
}

// AbortUpload cannot remove one that MinIO goes on listing because a part arrived as it was aborted.
func (s *s3Store) AbortUpload(ctx context.Context, upload Upload) error {
	return s.at("drop an unfinished upload of", upload.Name, func(key string) error { return s.abort(ctx, key, upload.ID) })
}
