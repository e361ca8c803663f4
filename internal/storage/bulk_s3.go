package storage

import (
	"context"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// An s3Folder is staged as objects under its scratch folder, and published by
// copies inside the store. A copy fails once its source is gone.
type s3Folder struct {
	store *s3Store
	name  string
}

// sealSuffix makes the name of an object that stands for a sealed folder, which
// may be empty.
const sealSuffix = ".sealed"

func (s *s3Store) StageFolder(_ context.Context, scratch string) (StagedFolder, error) {
	return s3Folder{s, path.Join(scratch, stagedFolderName)}, nil
}

func (f s3Folder) Add(ctx context.Context, name string, data []byte) error {
	return f.store.Put(ctx, path.Join(f.name, name), data, 0)
}

func (f s3Folder) Seal(ctx context.Context) (string, error) {
	return f.name, f.store.Put(ctx, f.name+sealSuffix, nil, 0)
}

func (s *s3Store) PublishFolder(ctx context.Context, name, token string, drop []string) error {
	return s.at("publish", name, func(target string) error {
		if err := checkName(token); err != nil {
			return err
		}
		source := s.key(token)
		if _, err := s.head(ctx, source+sealSuffix); err != nil {
			return err
		}
		for _, member := range drop {
			// No request can make a deletion depend on another object, so look just before.
			if _, err := s.head(ctx, source+sealSuffix); err != nil {
				return err
			}
			if err := s.Remove(ctx, path.Join(name, member)); err != nil {
				return err
			}
		}
		return s.eachPage(ctx, source, "", func(page minio.ListBucketV2Result) error {
			const parallelCopies = 32 // each is a round trip that carries no data
			copiers, ctx := errgroup.WithContext(ctx)
			copiers.SetLimit(parallelCopies)
			for _, object := range page.Contents {
				copiers.Go(func() error { return s.copy(ctx, object.Key, target+strings.TrimPrefix(object.Key, source)) })
			}
			return copiers.Wait()
		})
	})
}

func (s *s3Store) copy(ctx context.Context, from, to string) error {
	return s.call(ctx, func(core *minio.Core) error {
		_, err := core.CopyObject(ctx, s.bucket, from, s.bucket, to, nil, minio.CopySrcOptions{}, minio.PutObjectOptions{})
		return err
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

func (s *s3Store) AbortUpload(ctx context.Context, upload Upload) error {
	return s.at("drop an unfinished upload of", upload.Name, func(key string) error { return s.abort(ctx, key, upload.ID) })
}
