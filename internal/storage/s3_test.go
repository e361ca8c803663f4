package storage

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/testenv"
)

func storeAt(t *testing.T, endpoint, bucket string) *s3Store {
	client, err := newS3Client(bucket, Options{S3Endpoint: endpoint}, briskPatience())
	must(t, err)
	return &s3Store{s3Client: client, prefix: t.Name(), pageSize: 1000}
}

func TestS3Troubles(t *testing.T) {
	server := testenv.MinIO(t)
	target, err := url.Parse(server.Endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)

	t.Run("every other reply is lost", func(t *testing.T) {
		endpoint, _ := serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
			if n%2 == 1 {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			proxy.ServeHTTP(w, r)
		})
		store, data := storeAt(t, endpoint, server.Bucket), noise(1, partSize(1)+1)
		for _, name := range []string{"a", "b"} {
			must(t, store.Put(t.Context(), name, nil, Exclusive))
			wantError(t, store.Put(t.Context(), name, nil, Exclusive), fs.ErrExist)
		}
		_, token := seal(t, store, "c", data)
		must(t, store.Publish(t.Context(), "c", token))
		wantFile(t, store, "c", data)
		wantList(t, store, "", "a", "b", "c")
	})
	t.Run("conditions are not implemented", func(t *testing.T) {
		endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-None-Match") != "" {
				w.WriteHeader(http.StatusNotImplemented)
				return
			}
			proxy.ServeHTTP(w, r)
		})
		store := storeAt(t, endpoint, server.Bucket)
		store.settle = time.Millisecond
		must(t, store.Put(t.Context(), "a", []byte("first"), Exclusive))
		wantError(t, store.Put(t.Context(), "a", nil, Exclusive), fs.ErrExist)
		wantFile(t, store, "a", []byte("first"))
	})
	t.Run("the bucket is in another region", func(t *testing.T) {
		endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/") {
				w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
				w.WriteHeader(http.StatusMovedPermanently)
				return
			}
			proxy.ServeHTTP(w, r)
		})
		wantList(t, storeAt(t, endpoint, server.Bucket), "")
	})
	t.Run("no bucket", func(t *testing.T) {
		_, err := storeAt(t, "", "absent").Stat(t.Context(), "")
		wantError(t, err, nil, "has no bucket absent")
	})
	t.Run("wrong or no credentials", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		wantError(t, storeAt(t, "", server.Bucket).Put(t.Context(), "a", nil, 0), nil, "check the AWS credentials")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "")
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		_, err := storeAt(t, "", server.Bucket).Open(t.Context(), "a")
		wantError(t, err, nil, "no credentials were found")
	})
}

// Stores that ignore conditions cannot be had from MinIO, which checks that the
// header it was signed with arrives.
func TestS3FindsThatConditionsAreIgnored(t *testing.T) {
	endpoint, _ := serve(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("X-Amz-Meta-"+writeField, "a rival")
		if n == 1 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	store := storeAt(t, endpoint, "bucket")
	store.settle = time.Millisecond
	wantError(t, store.Put(t.Context(), "a", nil, Exclusive), fs.ErrExist)
}

func TestPartsReachATebibyte(t *testing.T) {
	total := 0
	for number := 1; number <= maxParts; number++ {
		if total += partSize(number); total < 100<<30 && partSize(number) > 32<<20 {
			t.Fatalf("part %d is needlessly large", number)
		}
	}
	if total < 1<<40 {
		t.Errorf("files end at %d bytes", total)
	}
}

func TestCredentialChain(t *testing.T) {
	const role = `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
<AccessKeyId>%[1]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey></Credentials></%[1]sResult></%[1]sResponse>`
	service, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, role, r.FormValue("Action"))
		} else {
			fmt.Fprint(w, `{"Code": "Success", "AccessKeyId": "machine", "SecretAccessKey": "s"}`)
		}
	})
	config := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(config, []byte(`[profile keys]
s3 =
  max_concurrent_requests = 20
aws_access_key_id = file
aws_secret_access_key = s
[profile process]
credential_process = echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "s"}'
[profile role]
role_arn = arn
source_profile = process
[profile circle]
role_arn = arn
source_profile = back
[profile back]
role_arn = arn
source_profile = circle
[profile broken]
credential_process = echo log in first >&2 && false
`), 0o600))
	t.Setenv("AWS_CONFIG_FILE", config)
	t.Setenv("AWS_ENDPOINT_URL_STS", service)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", service)
	for _, c := range []struct{ env, id, complaint string }{
		{"", "", ""}, // anonymous, as the instance's service is disabled
		{"AWS_PROFILE=keys AWS_ACCESS_KEY_ID=env AWS_SECRET_ACCESS_KEY=s", "env", ""},
		{"AWS_PROFILE=keys", "file", ""},
		{"AWS_PROFILE=process", "process", ""},
		{"AWS_PROFILE=role", "AssumeRole", ""},
		{"AWS_ROLE_ARN=arn AWS_WEB_IDENTITY_TOKEN_FILE=" + config, "AssumeRoleWithWebIdentity", ""},
		{"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + service, "machine", ""},
		{"AWS_ACCESS_KEY_ID=env", "", "only one of"},
		{"AWS_PROFILE=absent", "", `no profile "absent"`},
		{"AWS_PROFILE=circle", "", "in a circle"},
		{"AWS_PROFILE=broken", "", "log in first"},
	} {
		t.Run(c.id+c.complaint, func(t *testing.T) {
			for variable := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			value, err := storeAt(t, service, "bucket").chain.Retrieve()
			if c.complaint != "" {
				wantError(t, err, nil, c.complaint)
			} else if err != nil || value.AccessKeyID != c.id {
				t.Errorf("got the key %q and %v, want %q", value.AccessKeyID, err, c.id)
			}
		})
	}
	if value, err := machineRole(t.Context(), service); err != nil || value.AccessKeyID != "machine" {
		t.Errorf("the instance's role is %q, %v", value.AccessKeyID, err)
	}
}
