package storage

import (
	"crypto/sha1"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func useAWSConfig(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	t.Setenv("AWS_CONFIG_FILE", path)
	return path
}

func TestCredentialChain(t *testing.T) {
	testenv.Isolated(t)
	const role = `<%[1]sResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><%[1]sResult><Credentials>
<AccessKeyId>%[1]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
<Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`
	service, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			fmt.Fprintf(w, role, r.FormValue("Action"))
		case r.Method == http.MethodPut:
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
			fmt.Fprint(w, "token")
		case strings.HasSuffix(r.URL.Path, "/security-credentials/"):
			fmt.Fprint(w, "role")
		default:
			fmt.Fprint(w, `{"Code": "Success", "AccessKeyId": "machine", "SecretAccessKey": "s", "Expiration": "2100-01-01T00:00:00Z"}`)
		}
	})
	config := useAWSConfig(t, `[profile keys]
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
[profile garbled]
credential_process = echo hunter2
[profile mfa]
role_arn = arn
source_profile = keys
mfa_serial = 1
`)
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
		{"AWS_EC2_METADATA_DISABLED=false", "machine", ""}, // the service above stands in
		{"AWS_PROFILE=absent AWS_ACCESS_KEY_ID=env AWS_SECRET_ACCESS_KEY=s", "env", ""},
		{"AWS_PROFILE=garbled", "", "printed no JSON"},
		{"AWS_PROFILE=mfa", "", "export-credentials"},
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
}

// The profile alone leads to the store, to the login's renewal and to the keys.
func TestAnExpiredLoginIsRenewedAndOpensTheStore(t *testing.T) {
	server := testenv.MinIO(t)
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} {
		t.Setenv(name, "") // for its restoring
		must(t, os.Unsetenv(name))
	}
	login, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/token" && strings.Contains(string(body), `"refreshToken":"good"`):
			fmt.Fprint(w, `{"accessToken": "renewed", "refreshToken": "next", "expiresIn": 3600}`)
		case r.Header.Get("X-Amz-Sso_bearer_token") == "renewed":
			fmt.Fprintf(w, `{"roleCredentials": {"accessKeyId": %q, "secretAccessKey": %q, "expiration": 4102444800000}}`, id, secret)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	useAWSConfig(t, fmt.Sprintf(`[default]
sso_session = work
sso_account_id = 1
sso_role_name = writer
services = local
endpoint_url = http://127.0.0.1:1
[sso-session work]
sso_region = eu-west-1
sso_start_url = https://login.test/start
[services local]
s3 =
  endpoint_url = %s
sso =
  endpoint_url = %s
sso_oidc =
  endpoint_url = %[2]s
`, server.Endpoint, login))
	home := t.TempDir()
	t.Setenv("HOME", home)
	cache := filepath.Join(home, ".aws", "sso", "cache", fmt.Sprintf("%x.json", sha1.Sum([]byte("work"))))
	must(t, os.MkdirAll(filepath.Dir(cache), 0o700))
	const expired = `{"accessToken": "old", "expiresAt": "2001-01-01T00:00:00Z", "refreshToken": %q, "clientId": "c", "clientSecret": "s"}`

	must(t, os.WriteFile(cache, fmt.Appendf(nil, expired, "revoked"), 0o600))
	wantError(t, storeAt(t, "", server.Bucket).Put(t.Context(), "a", nil, 0), nil, "aws sso login")

	must(t, os.WriteFile(cache, fmt.Appendf(nil, expired, "good"), 0o600))
	store := storeAt(t, "", server.Bucket)
	must(t, store.Put(t.Context(), "a", []byte("data"), 0))
	wantFile(t, store, "a", []byte("data"))
	saved, err := os.ReadFile(cache)
	if err != nil || !strings.Contains(string(saved), `"next"`) {
		t.Errorf("the login's cache holds %s, %v", saved, err)
	}
}
