package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/sync/singleflight"
)

const howToLogIn = "run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"

// googleLogin signs requests with Google's application default credentials.
type googleLogin struct {
	held      atomic.Pointer[googlePass]
	renewal   singleflight.Group
	anonymous atomic.Bool
}

// A googlePass is what a request carries. Without credentials it is empty.
type googlePass struct {
	token, quotaProject string
	renewAt, expiry     time.Time
}

// googleLoginError hides its cause from errors.Is, as credentialError does.
type googleLoginError struct{ cause error }

func (e googleLoginError) Error() string {
	return fmt.Sprintf("no Google credentials: %.400s; %s", oneLine(e.cause.Error()), howToLogIn)
}

func (l *googleLogin) forget() { l.held.Store(nil) }

func (l *googleLogin) sign(request *http.Request) error {
	pass, err := l.pass(request.Context())
	if err != nil {
		return err
	}
	if pass.token != "" {
		request.Header.Set("Authorization", "Bearer "+pass.token)
	}
	if pass.quotaProject != "" {
		request.Header.Set("X-Goog-User-Project", pass.quotaProject)
	}
	return nil
}

// pass waits for a renewal only if it must, so a slow one holds up no heartbeat.
func (l *googleLogin) pass(ctx context.Context) (*googlePass, error) {
	held := l.held.Load()
	if held != nil && time.Now().Before(held.renewAt) {
		return held, nil
	}
	renewed := l.renewal.DoChan("", l.renew) // the library's calls take no context
	if held != nil && time.Now().Before(held.expiry) {
		return held, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-renewed:
		return result.Val.(*googlePass), result.Err
	}
}

// renew loads the credentials afresh, so that a file that was replaced is seen.
func (l *googleLogin) renew() (any, error) {
	const (
		// The metadata server hands out the same token until five minutes are left.
		early    = 3 * time.Minute
		tryAgain = 10 * time.Second
	)
	// Another renewal may have ended since the caller looked.
	held := l.held.Load()
	if held != nil && time.Now().Before(held.renewAt) {
		return held, nil
	}
	pass, err := findGooglePass()
	if err != nil {
		if held != nil {
			pass = *held
			pass.renewAt = earliest(time.Now().Add(tryAgain), held.expiry)
			l.held.Store(&pass)
		}
		return &pass, err
	}
	pass.renewAt = pass.expiry.Add(-min(early, time.Until(pass.expiry)/2))
	l.anonymous.Store(pass.token == "")
	l.held.Store(&pass)
	return &pass, nil
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func findGooglePass() (googlePass, error) {
	const lifetime = time.Hour // of what names none
	source, quotaProject, err := googleTokenSource()
	if err != nil {
		return googlePass{}, googleLoginError{err}
	}
	if source == nil {
		return googlePass{expiry: time.Now().Add(lifetime)}, nil
	}
	token, err := source.Token()
	if is[metadata.NotDefinedError](err) { // a machine without a service account, as in Colab
		return googlePass{expiry: time.Now().Add(lifetime)}, nil
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !statusMayPass(refusal.Response.StatusCode) {
		return googlePass{}, googleLoginError{err}
	}
	if err != nil {
		return googlePass{}, passing{googleLoginError{err}}
	}
	pass := googlePass{token: token.AccessToken, quotaProject: cmp.Or(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), quotaProject)}
	pass.expiry = cmp.Or(token.Expiry, time.Now().Add(lifetime))
	return pass, nil
}

// googleCredentialsFile returns the file to read, and whether the user named it.
func googleCredentialsFile() (file string, named bool) {
	if file := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"); file != "" {
		return file, true
	}
	home, _ := os.UserHomeDir() // no home, no file
	folder := cmp.Or(os.Getenv("CLOUDSDK_CONFIG"), filepath.Join("/", home, ".config", "gcloud"))
	return filepath.Join(folder, "application_default_credentials.json"), false
}

// googleTokenSource returns nil if no credentials are set up. The library's own
// search knows neither CLOUDSDK_CONFIG nor NO_GCE_CHECK, which Google's others do.
func googleTokenSource() (source oauth2.TokenSource, quotaProject string, err error) {
	file, named := googleCredentialsFile()
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) && !named {
		if strings.EqualFold(os.Getenv("NO_GCE_CHECK"), "true") || !metadata.OnGCE() {
			return nil, "", nil
		}
		return google.ComputeTokenSource(""), "", nil
	}
	if err != nil {
		return nil, "", err
	}
	var fields struct {
		Type         google.CredentialsType `json:"type"`
		QuotaProject string                 `json:"quota_project_id"`
	}
	if json.Unmarshal(data, &fields) != nil || fields.Type == "" {
		return nil, "", fmt.Errorf("%s is no JSON file of credentials", file)
	}
	// Impersonation and federation accept no narrower scope.
	const scope = "https://www.googleapis.com/auth/cloud-platform"
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: 30 * time.Second})
	credentials, err := google.CredentialsFromJSONWithType(ctx, data, fields.Type, scope)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", file, err)
	}
	return credentials.TokenSource, fields.QuotaProject, nil
}
