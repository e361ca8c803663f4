package storage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// s3Client talks to one bucket.
type s3Client struct {
	*network
	bucket      string
	endpoint    *url.URL
	chain       *credentialChain
	credentials *credentials.Credentials
	current     atomic.Pointer[regionalClient]
	// refusesPaths reports whether the store wants the bucket in the host's name. It asks once.
	refusesPaths func() bool
	conditions   atomic.Int32 // what is known of the store's conditional writes
}

type regionalClient struct {
	*minio.Core
	region string
	style  minio.BucketLookupType
}

// s3Clients holds a client for each bucket and set of settings. Without it each
// file of a list would look for credentials anew, which can take seconds.
var s3Clients sync.Map

func sharedS3Client(bucket string, options Options) (*s3Client, error) {
	settings := slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, "AWS_") })
	key := strings.Join(append(settings, bucket, options.S3Endpoint), "\x00")
	client, ok := s3Clients.Load(key)
	if !ok {
		fresh, err := newS3Client(bucket, options, defaultTimeouts())
		if err != nil {
			return nil, err
		}
		client, _ = s3Clients.LoadOrStore(key, fresh)
	}
	return client.(*s3Client), nil
}

func newS3Client(bucket string, options Options, timeouts timeouts) (*s3Client, error) {
	if s3utils.CheckValidBucketName(bucket) != nil {
		return nil, fmt.Errorf("%q is no bucket name; write s3://bucket/folder", bucket)
	}
	ctx := context.Background() // only files are read
	profile := awsProfile(ctx)
	serviceEndpoint, _, _ := profile.GetServiceBaseEndpoint(ctx, "S3") // it cannot fail
	c := &s3Client{network: newNetwork(timeouts), bucket: bucket}
	var err error
	c.endpoint, err = parseEndpoint(cmp.Or(options.S3Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"), serviceEndpoint, profile.BaseEndpoint, "https://s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	if bundle := cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile.CustomCABundle); bundle != "" && c.endpoint.Scheme == "https" {
		c.transport.TLSClientConfig, err = trusting(bundle)
		if err != nil {
			return nil, err
		}
	}
	region := cmp.Or(s3utils.GetRegionFromURL(*c.endpoint), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"),
		profile.Region, "us-east-1")
	c.chain = &credentialChain{region: region}
	c.credentials = credentials.New(c.chain)
	c.refusesPaths = sync.OnceValue(c.listingByPathIsRefused)
	return c, c.moveTo(region, addressingStyle())
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || !isWebScheme(parsed.Scheme) || parsed.Host == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") != "" {
		return nil, fmt.Errorf("%q is no S3 endpoint; give --s3_endpoint as https://host or http://host:port, without a bucket or a password", Redact(endpoint))
	}
	return parsed, nil
}

func trusting(bundle string) (*tls.Config, error) {
	certificates, err := os.ReadFile(bundle)
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s", err.Error()) // not wrapped: it is not the caller's file that is missing
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("AWS_CA_BUNDLE: %s holds no PEM certificate", bundle)
	}
	return &tls.Config{RootCAs: pool}, nil
}

func (c *s3Client) moveTo(region string, style minio.BucketLookupType) error {
	core, err := minio.NewCore(c.endpoint.Host, &minio.Options{
		Creds: c.credentials, Secure: c.endpoint.Scheme == "https", Region: region, Transport: checkedReplies{c.network},
		BucketLookup: style,
		MaxRetries:   1, // retries are ours, as only we know which requests may have taken effect
	})
	if err != nil {
		return err
	}
	core.SetS3EnableDualstack(false) // private links and proxies know only the ordinary names
	c.current.Store(&regionalClient{core, region, style})
	return nil
}

// call makes a request with retries, and explains its failure.
func (c *s3Client) call(ctx context.Context, request func(*minio.Core) error) error {
	return c.advise(c.retry(ctx, func() error { return c.attempt(request) }))
}

// attempt makes a request once, or twice if the reply says how to do better.
func (c *s3Client) attempt(request func(*minio.Core) error) error {
	client := c.current.Load()
	err := request(client.Core)
	switch reply := replyOf(err); {
	case reply.Region != "" && reply.Region != client.region && reply.StatusCode >= 300 && reply.StatusCode <= http.StatusBadRequest:
		if err := c.moveTo(reply.Region, client.style); err != nil {
			return err
		}
	case reply.Code == "ExpiredToken" || reply.Code == "InvalidAccessKeyId":
		c.credentials.Expire() // the files may hold newer ones
	case client.style != minio.BucketLookupDNS && isRefusal(reply) && c.refusesPaths():
		if err := c.moveTo(client.region, minio.BucketLookupDNS); err != nil {
			return err
		}
	default:
		return err
	}
	return request(c.current.Load().Core)
}

func isRefusal(reply minio.ErrorResponse) bool {
	return reply.StatusCode == http.StatusBadRequest || reply.StatusCode == http.StatusForbidden
}

// listingByPathIsRefused asks for a listing, since the refusal of a HEAD gives no cause.
// The codes are CoreWeave's, Alibaba's and Volcengine's.
func (c *s3Client) listingByPathIsRefused() bool {
	_, err := c.current.Load().ListObjectsV2(c.bucket, "", "", "", "/", 1)
	return slices.Contains([]string{"PathStyleRequestNotAllowed", "SecondLevelDomainForbidden", "InvalidPathAccess"}, replyOf(err).Code)
}

// replyOf returns the store's refusal within err, or the zero value.
func replyOf(err error) minio.ErrorResponse {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	return reply
}

// advise turns the store's codes into those of io/fs, and adds the way out.
func (c *s3Client) advise(err error) error {
	reply := replyOf(err)
	switch {
	case err == nil || isAny(err, context.Canceled, fs.ErrNotExist, fs.ErrExist) || is[credentialError](err):
		return err
	case reply.Code == minio.NoSuchKey || reply.Code == minio.NoSuchUpload:
		return fs.ErrNotExist
	case reply.Code == minio.NoSuchBucket:
		return fmt.Errorf("%s has no bucket %s; create it, or check the name and --s3_endpoint", c.endpoint.Host, c.bucket)
	case reply.StatusCode == http.StatusForbidden && c.chain.anonymous.Load():
		return fmt.Errorf("%w; no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", oneLineError{err})
	case reply.StatusCode == http.StatusForbidden || reply.Code == "ExpiredToken":
		return fmt.Errorf("%w; check the AWS credentials, their rights at %s, and this machine's clock", oneLineError{err}, c.endpoint.Host)
	case reply.StatusCode == http.StatusInsufficientStorage || strings.Contains(reply.Code, "Quota"):
		return fmt.Errorf("%w; free some space or have the quota raised, then run the same command again", oneLineError{err})
	case reply.Code == "":
		return fmt.Errorf("%w; check the network and --s3_endpoint (%s)", err, c.endpoint)
	default:
		return oneLineError{err}
	}
}

// oneLineError fits a store's message, which may be a proxy's page, into one line.
type oneLineError struct{ error }

func (s oneLineError) Unwrap() error { return s.error }

func (s oneLineError) Error() string {
	return fmt.Sprintf("%s: %.300s", replyOf(s.error).Code, oneLine(s.error.Error()))
}

// checkedReplies gives an error that came under 200 OK the status it should have
// had. S3 sends the status before it begins slow work, and the client library
// takes such an error for a finished copy, or for an empty listing.
type checkedReplies struct{ next http.RoundTripper }

func (c checkedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	// An object may hold anything, and only the request for one has no query.
	ofObject := request.Method == http.MethodGet && request.URL.RawQuery == ""
	if err != nil || response.StatusCode != http.StatusOK || ofObject {
		return response, err
	}
	const most = 64 << 20 // a page of the longest keys has under 10 MiB
	body, err := io.ReadAll(io.LimitReader(response.Body, most))
	_ = response.Body.Close() // it was only read
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))

	var document struct {
		XMLName xml.Name
		Code    string
	}
	err = xml.Unmarshal(body, &document)
	root := strings.ToLower(document.XMLName.Local)
	switch {
	case root == "html":
		return nil, errors.New("the answer is a web page, not one of S3")
	case root == "error":
		response.StatusCode = cmp.Or(permanentErrors[document.Code], http.StatusInternalServerError)
	case err != nil && root != "":
		return nil, errCut
	}
	return response, nil
}

// permanentErrors holds the statuses of the errors that no repeat would mend.
var permanentErrors = map[string]int{
	minio.NoSuchKey:          http.StatusNotFound,
	minio.NoSuchUpload:       http.StatusNotFound,
	minio.NoSuchBucket:       http.StatusNotFound,
	minio.AccessDenied:       http.StatusForbidden,
	minio.PreconditionFailed: http.StatusPreconditionFailed,
	minio.InvalidPart:        http.StatusBadRequest,
	minio.EntityTooSmall:     http.StatusBadRequest,
}
