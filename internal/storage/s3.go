package storage

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
)

// s3Store is a Store under a prefix of an S3 bucket.
type s3Store struct {
	objectStore
	*s3Client
	givenEndpoint string
}

// GivenEndpoint returns the Options.S3Endpoint that a store on S3 was opened with.
func GivenEndpoint(store Store) string {
	if s3, ok := store.(*s3Store); ok {
		return s3.givenEndpoint
	}
	return ""
}

// openS3 takes what follows s3://.
func openS3(location string, options Options) (Store, error) {
	bucket, prefix, _ := strings.Cut(location, "/")
	client, err := sharedS3Client(bucket, options)
	if err != nil {
		return nil, Explain("use", "s3://"+location, err)
	}
	store := newS3Store(client, prefix)
	store.givenEndpoint = options.S3Endpoint
	return store, nil
}

func newS3Store(client *s3Client, prefix string) *s3Store {
	return &s3Store{objectStore: newObjectStore(client, client.network, "s3://"+client.bucket, prefix), s3Client: client}
}

func (c *s3Client) get(ctx context.Context, key string, part span) (got *reply, err error) {
	var options minio.GetObjectOptions
	if part.length > 0 {
		options.Set("Range", part.header())
	}
	err = c.attempt(func(core *minio.Core) error {
		body, info, header, err := core.GetObject(ctx, c.bucket, key, options)
		if err == nil {
			got = newReply(body, header, info.Size)
		}
		return err
	})
	if replyOf(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return nil, errNoSuchRange
	}
	return got, c.advise(err)
}

func (c *s3Client) head(ctx context.Context, key string) (object, error) {
	var info minio.ObjectInfo
	err := c.call(ctx, func(core *minio.Core) (err error) {
		info, err = core.StatObject(ctx, c.bucket, key, minio.StatObjectOptions{})
		return err
	})
	return object{Info{Size: info.Size, ModTime: info.LastModified}, info.UserMetadata[writeField]}, err
}

// page cannot use the library's iterator, which does not resume after a failure.
// Its call for a single page takes no context.
func (c *s3Client) page(ctx context.Context, prefix, delimiter, token string, size int) (page, error) {
	var listing minio.ListBucketV2Result
	err := c.call(ctx, func(core *minio.Core) error {
		var result minio.ListBucketV2Result
		done := make(chan error, 1)
		go func() {
			var err error
			result, err = core.ListObjectsV2(c.bucket, prefix, "", token, delimiter, size)
			done <- err
		}()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-done:
			listing = result
			return err
		}
	})
	found := page{more: listing.IsTruncated, next: listing.NextContinuationToken}
	for _, object := range listing.Contents {
		found.keys = append(found.keys, object.Key)
	}
	for _, folder := range listing.CommonPrefixes {
		found.keys = append(found.keys, folder.Prefix)
	}
	return found, err
}

func (c *s3Client) copy(ctx context.Context, from, to string) error {
	return c.call(ctx, func(core *minio.Core) error {
		_, err := core.CopyObject(ctx, c.bucket, from, c.bucket, to, nil, minio.CopySrcOptions{}, minio.PutObjectOptions{})
		return err
	})
}

func (c *s3Client) remove(ctx context.Context, keys ...string) error {
	err := c.call(ctx, func(core *minio.Core) error {
		if len(keys) == 1 {
			return core.RemoveObject(ctx, c.bucket, keys[0], minio.RemoveObjectOptions{})
		}
		return c.removeBatch(ctx, core, keys)
	})
	return IgnoreMissing(err)
}

func (c *s3Client) removeBatch(ctx context.Context, core *minio.Core, keys []string) error {
	objects := make([]minio.ObjectInfo, len(keys))
	for i, key := range keys {
		objects[i].Key = key
	}
	results, err := core.RemoveObjectsWithIter(ctx, c.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return err
	}
	for result := range results {
		if err == nil && replyOf(result.Err).Code != minio.NoSuchKey {
			err = result.Err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err() // the library then stops without a word
	}
	return err
}
