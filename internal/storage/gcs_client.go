package storage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
)

// gcsClient talks to one bucket of Google Cloud Storage, by its JSON API.
// Google's own client would bring gRPC, and double the time of a build.
type gcsClient struct {
	*network
	bucket    string
	endpoint  string
	login     *googleLogin // nil for an emulator
	chunkSize int
}

// gcsClients holds a client for each bucket and set of settings, as s3Clients does.
var gcsClients sync.Map

var gcsBucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]+[a-z0-9]$`)

func sharedGCSClient(bucket string) (*gcsClient, error) {
	if !gcsBucketName.MatchString(bucket) {
		return nil, fmt.Errorf("%q is no bucket name; write gs://bucket/folder", bucket)
	}
	endpoint := "https://storage.googleapis.com"
	login := &googleLogin{}
	if emulator := os.Getenv("STORAGE_EMULATOR_HOST"); emulator != "" {
		endpoint = strings.TrimRight(emulator, "/")
		login = nil
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	file, _ := googleCredentialsFile()
	key := [...]string{bucket, endpoint, file}
	client, _ := gcsClients.LoadOrStore(key, newGCSClient(bucket, endpoint, login, defaultTimeouts()))
	return client.(*gcsClient), nil
}

func newGCSClient(bucket, endpoint string, login *googleLogin, timeouts timeouts) *gcsClient {
	const chunkSize = 16 << 20 // as in Google's client
	return &gcsClient{network: newNetwork(timeouts), bucket: bucket, endpoint: endpoint, login: login, chunkSize: chunkSize}
}

// objectURL addresses an object, or for "" all of them.
func (c *gcsClient) objectURL(key string) string {
	return strings.TrimSuffix(c.endpoint+"/storage/v1/b/"+c.bucket+"/o/"+escapeKey(key), "/")
}

func (c *gcsClient) uploadURL(query url.Values) string {
	return c.endpoint + "/upload/storage/v1/b/" + c.bucket + "/o?" + query.Encode()
}

// escapeKey leaves no reserved character, as Google asks. PathEscape leaves some.
func escapeKey(key string) string { return strings.ReplaceAll(url.QueryEscape(key), "+", "%20") }

type gcsRequest struct {
	method, url string
	header      http.Header
	body        []byte
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }

// call makes a request with retries, and decodes the answer unless into is nil.
func (c *gcsClient) call(ctx context.Context, request gcsRequest, into any) (tries int, err error) {
	err = c.retry(ctx, func() error {
		tries++
		_, err := c.exchange(ctx, request, into)
		return err
	})
	return tries, c.advise(err)
}

// exchange is one try of call. It returns the answer's header.
func (c *gcsClient) exchange(ctx context.Context, request gcsRequest, into any) (http.Header, error) {
	response, err := c.attempt(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, transientError{err}
	}
	if into != nil && json.Unmarshal(answer, into) != nil {
		return nil, transientError{errors.New("the answer is not one of Google Cloud Storage")}
	}
	return response.Header, nil
}

// attempt makes a request once, or twice if its token is refused.
func (c *gcsClient) attempt(ctx context.Context, request gcsRequest) (*http.Response, error) {
	response, err := c.send(ctx, request)
	if gcsStatus(err) != http.StatusUnauthorized || c.login == nil {
		return response, err
	}
	c.login.forget() // the file may hold newer credentials
	return c.send(ctx, request)
}

// send turns any answer but a success into a gcsError.
func (c *gcsClient) send(ctx context.Context, r gcsRequest) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, withoutURL(err)
	}
	maps.Copy(request.Header, r.header)
	request.Header.Set("User-Agent", "img2dataset-go")
	if c.login != nil {
		if err := c.login.sign(request); err != nil {
			return nil, err
		}
	}
	client := http.Client{Transport: c.network}
	response, err := client.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	return nil, readRefusal(response)
}

// gcsError is a refusal by Google Cloud Storage.
type gcsError struct {
	status  int
	message string
}

func readRefusal(response *http.Response) gcsError {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status alone will do
	var answer struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &answer) != nil {
		answer.Error.Message = string(body) // downloads are refused in plain text
	}
	return gcsError{response.StatusCode, oneLine(answer.Error.Message)}
}

func (e gcsError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %.300s", e.status, http.StatusText(e.status), e.message), ": ")
}

// gcsStatus returns the status of the refusal within err, or 0.
func gcsStatus(err error) int {
	refusal, _ := errors.AsType[gcsError](err)
	return refusal.status
}

// advise turns the store's statuses into the errors of io/fs, and adds the way out.
func (c *gcsClient) advise(err error) error {
	refusal, refused := errors.AsType[gcsError](err)
	denied := refusal.status == http.StatusUnauthorized || refusal.status == http.StatusForbidden
	anonymous := c.login == nil || c.login.anonymous.Load()
	switch {
	case err == nil || errors.Is(err, context.Canceled) || is[googleLoginError](err):
		return err
	case !refused:
		return fmt.Errorf("%w; check the network and the way to %s", err, c.endpoint)
	case refusal.status == http.StatusNotFound && strings.Contains(refusal.message, "bucket does not exist"):
		return c.noBucket()
	case refusal.status == http.StatusNotFound:
		return fs.ErrNotExist
	case refusal.status == http.StatusPreconditionFailed && !strings.Contains(refusal.message, "constraints/"):
		return fs.ErrExist // and not an organisation's policy, which has the same status
	case denied && anonymous:
		return fmt.Errorf("%w; no credentials were found: %s", err, howToLogIn)
	case denied && strings.Contains(refusal.message, "scope"):
		return fmt.Errorf("%w; a Google VM's default access scope forbids writing, whatever its role: "+
			"stop the VM and give it the scope cloud-platform, or %s", err, howToLogIn)
	case denied:
		return fmt.Errorf("%w; check the Google credentials, and that they have roles/storage.objectUser on the bucket", err)
	default:
		return err
	}
}

// orNoBucket explains the "not found" of a request that names no existing object.
func (c *gcsClient) orNoBucket(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return c.noBucket()
	}
	return err
}

func (c *gcsClient) noBucket() error {
	return fmt.Errorf("there is no bucket %s; create it, or check the name", c.bucket)
}
