package storage

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// gcsStore is a Store under a prefix of a bucket of Google Cloud Storage.
type gcsStore struct {
	objectStore
	*gcsClient
	stagesInScratch
}

// openGCS takes what follows gs://.
func openGCS(location string) (Store, error) {
	bucket, prefix, _ := strings.Cut(location, "/")
	client, err := sharedGCSClient(bucket)
	if err != nil {
		return nil, Explain("use", "gs://"+location, err)
	}
	return newGCSStore(client, prefix), nil
}

func newGCSStore(client *gcsClient, prefix string) *gcsStore {
	return &gcsStore{objectStore: newObjectStore(client, client.network, "gs://"+client.bucket, prefix), gcsClient: client}
}

// gcsObject is the part of the API's description of an object that we use.
type gcsObject struct {
	Name         string            `json:"name,omitempty"`
	Size         int64             `json:"size,omitempty,string"`
	Updated      time.Time         `json:"updated,omitzero"`
	CRC32C       string            `json:"crc32c,omitempty"`
	ContentType  string            `json:"contentType,omitempty"`
	CacheControl string            `json:"cacheControl,omitempty"`
	Metadata     map[string]string `json:"metadata,omitempty"`
}

const anyContent = "application/octet-stream"

func (o gcsObject) encode() []byte {
	o.ContentType = anyContent
	data, _ := json.Marshal(o) // it cannot fail
	return data
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func crcText(sum uint32) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum))
}

func (c *gcsClient) get(ctx context.Context, key string, part span) (*reply, error) {
	// Otherwise an object that is marked as gzip comes unpacked, whole and of another size.
	header := http.Header{"Accept-Encoding": {"gzip"}}
	if part.length > 0 {
		header.Set("Range", part.header())
	}
	response, err := c.attempt(ctx, gcsRequest{method: http.MethodGet, url: c.objectURL(key) + "?alt=media", header: header}) //nolint:bodyclose // the reply has it
	if gcsStatus(err) == http.StatusRequestedRangeNotSatisfiable {
		return nil, errNoSuchRange
	}
	if err != nil {
		return nil, c.advise(err)
	}
	got := newReply(response.Body, response.Header, response.ContentLength)
	// The ETag changes even when a file is replaced by the same bytes.
	got.etag = cmp.Or(storedChecksum(response.Header), response.Header.Get("X-Goog-Generation"), got.etag)
	return got, nil
}

func storedChecksum(header http.Header) string {
	_, after, _ := strings.Cut(strings.Join(header.Values("X-Goog-Hash"), ","), "crc32c=")
	sum, _, _ := strings.Cut(after, ",")
	return sum
}

func (c *gcsClient) head(ctx context.Context, key string) (object, error) {
	var found gcsObject
	_, err := c.call(ctx, gcsRequest{method: http.MethodGet, url: c.objectURL(key)}, &found)
	return object{Info{Size: found.Size, ModTime: found.Updated}, found.Metadata[writeField]}, err
}

func (c *gcsClient) page(ctx context.Context, prefix, delimiter, token string, size int) (page, error) {
	query := url.Values{"maxResults": {strconv.Itoa(size)}, "fields": {"items(name),prefixes,nextPageToken"}}
	for name, value := range map[string]string{"prefix": prefix, "delimiter": delimiter, "pageToken": token} {
		if value != "" {
			query.Set(name, value)
		}
	}
	var listing struct {
		Items         []gcsObject
		Prefixes      []string
		NextPageToken string
	}
	_, err := c.call(ctx, gcsRequest{method: http.MethodGet, url: c.objectURL("") + "?" + query.Encode()}, &listing)
	found := page{more: listing.NextPageToken != "", next: listing.NextPageToken}
	for _, item := range listing.Items {
		found.keys = append(found.keys, item.Name)
	}
	found.keys = append(found.keys, listing.Prefixes...)
	return found, c.orNoBucket(err)
}

func (c *gcsClient) put(ctx context.Context, key string, data []byte, exclusive bool) error {
	write := rand.Text()
	query := url.Values{}
	if exclusive {
		query.Set("ifGenerationMatch", "0")
	}
	// In a public bucket Google would serve an old heartbeat for an hour.
	description := gcsObject{Name: key, CacheControl: "no-store", Metadata: map[string]string{writeField: write}}
	tries, err := c.insert(ctx, description, data, query)
	return unlessOurs(ctx, c, key, write, tries, err)
}

// insert makes an object in one request. The store checks its bytes.
func (c *gcsClient) insert(ctx context.Context, description gcsObject, data []byte, query url.Values) (tries int, err error) {
	description.CRC32C = crcText(crc32.Checksum(data, castagnoli))
	query.Set("uploadType", "multipart")
	boundary := rand.Text()
	request := gcsRequest{
		method: http.MethodPost, url: c.uploadURL(query),
		header: http.Header{"Content-Type": {"multipart/related; boundary=" + boundary}},
		body: slices.Concat(
			[]byte("--"+boundary+"\r\nContent-Type: application/json\r\n\r\n"), description.encode(),
			[]byte("\r\n--"+boundary+"\r\nContent-Type: "+anyContent+"\r\n\r\n"), data,
			[]byte("\r\n--"+boundary+"--\r\n"),
		),
	}
	tries, err = c.call(ctx, request, &gcsObject{})
	return tries, c.orNoBucket(err)
}

// copy leaves behind the mark with which put forbids caching.
func (c *gcsClient) copy(ctx context.Context, from, to string) error {
	return c.rewrite(ctx, from, to, gcsObject{}.encode())
}

// rewrite copies an object, with its own description unless one is given. That may
// take several requests, each of which says how far the store has come.
func (c *gcsClient) rewrite(ctx context.Context, from, to string, description []byte) error {
	address := c.objectURL(from) + "/rewriteTo/b/" + c.bucket + "/o/" + escapeKey(to)
	request := gcsRequest{method: http.MethodPost, url: address, header: jsonHeader(), body: description}
	for {
		var progress struct {
			Done         bool
			RewriteToken string
		}
		_, err := c.call(ctx, request, &progress)
		if err != nil || progress.Done {
			return err
		}
		if progress.RewriteToken == "" {
			return errors.New("the store did not finish a copy, and named no way to go on")
		}
		request.url = address + "?rewriteToken=" + url.QueryEscape(progress.RewriteToken)
	}
}

func (c *gcsClient) remove(ctx context.Context, keys ...string) error {
	return forEach(ctx, keys, func(ctx context.Context, key string) error {
		_, err := c.call(ctx, gcsRequest{method: http.MethodDelete, url: c.objectURL(key)}, nil)
		return IgnoreMissing(err)
	})
}
