package testenv

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// S3 is a running object store.
type S3 struct {
	Endpoint string   // its URL, for --s3_endpoint
	Bucket   string   // exists and is empty
	Env      []string // the AWS variables, as NAME=value, for child processes
}

// MinIO starts a server for this test and points the AWS variables at it, so
// the test cannot be parallel. It takes about a second: subtests should share
// one, each under a prefix of its own.
func MinIO(t testing.TB) S3 {
	t.Helper()
	Isolated(t)
	program, dir := Program(t, "minio"), t.TempDir()
	address := fmt.Sprintf("127.0.0.1:%d", freePorts(t, 1)[0])
	user, password := "tester", rand.Text()
	s3 := S3{Endpoint: "http://" + address, Bucket: "bucket"}
	s3.Env = []string{
		"AWS_ENDPOINT_URL=" + s3.Endpoint, "AWS_ENDPOINT_URL_S3=", "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + password, "AWS_SESSION_TOKEN=",
		"AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
	setenv(t, s3.Env)

	data := filepath.Join(dir, "data")
	must(t, os.MkdirAll(filepath.Join(data, s3.Bucket), 0o700)) // MinIO takes each folder for a bucket
	server := startDaemon(t, dir, "minio", []string{
		"MINIO_ROOT_USER=" + user, "MINIO_ROOT_PASSWORD=" + password, "HOME=" + dir,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
	}, program, "server", "--address", address, "--certs-dir", filepath.Join(dir, "certs"), data)
	client := http.Client{Timeout: patience}
	server.await(t, func() error {
		response, err := client.Get(s3.Endpoint + "/minio/health/cluster")
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	})
	return s3
}
