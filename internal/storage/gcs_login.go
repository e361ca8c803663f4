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
	held      atomic.Pointer[googleToken]
	renewal   singleflight.Group
	anonymous atomic.Bool
}

// A googleToken is what a request carries. Without credentials it is empty.
type googleToken struct {
	secret, quotaProject string
	renewAt, expiry      time.Time
}

// googleLoginError hides its cause from errors.Is, as credentialError does.
type googleLoginError struct{ cause error }

func (e googleLoginError) Error() string {
	return fmt.Sprintf("no Google credentials: %.400s; %s", oneLine(e.cause.Error()), howToLogIn)
}

func (l *googleLogin) forget() { l.held.Store(nil) }

func (l *googleLogin) sign(request *http.Request) error {
	token, err := l.token(request.Context())
	if err != nil {
		return err
	}
	if token.secret != "" {
		request.Header.Set("Authorization", "Bearer "+token.secret)
	}
	if token.quotaProject != "" {
		request.Header.Set("X-Goog-User-Project", token.quotaProject)
	}
	return nil
}

// token waits for a renewal only if it must, so a slow one holds up no heartbeat.
func (l *googleLogin) token(ctx context.Context) (*googleToken, error) {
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
		return result.Val.(*googleToken), result.Err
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
	token, err := findGoogleToken()
	if err != nil {
		if held != nil {
			token = *held
			token.renewAt = time.Now().Add(min(tryAgain, time.Until(held.expiry)))
			l.held.Store(&token)
		}
		return &token, err
	}
	token.renewAt = token.expiry.Add(-min(early, time.Until(token.expiry)/2))
	l.anonymous.Store(token.secret == "")
	l.held.Store(&token)
	return &token, nil
}

func findGoogleToken() (googleToken, error) {
	const lifetime = time.Hour // of what names none
	source, quotaProject, err := googleTokenSource()
	if err != nil {
		return googleToken{}, googleLoginError{err}
	}
	if source == nil {
		return googleToken{expiry: time.Now().Add(lifetime)}, nil
	}
	issued, err := source.Token()
	if is[metadata.NotDefinedError](err) { // a machine without a service account, as in Colab
		return googleToken{expiry: time.Now().Add(lifetime)}, nil
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !isTransientStatus(refusal.Response.StatusCode) {
		return googleToken{}, googleLoginError{err}
	}
	if err != nil {
		return googleToken{}, transientError{googleLoginError{err}}
	}
	token := googleToken{secret: issued.AccessToken, quotaProject: cmp.Or(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), quotaProject)}
	token.expiry = cmp.Or(issued.Expiry, time.Now().Add(lifetime))
	return token, nil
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
