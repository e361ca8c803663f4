package storage

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A fakeGoogle hands out numbered tokens, and is a store that takes only the last.
type fakeGoogle struct {
	url          string
	issued       atomic.Int32
	tokenStatus  atomic.Int32 // of a refusal, if not 0
	quotaProject atomic.Value
}

func newFakeGoogle(t *testing.T) *fakeGoogle {
	g := &fakeGoogle{}
	g.url, _ = serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		status := int(g.tokenStatus.Load())
		switch wantsToken := strings.HasSuffix(r.URL.Path, "/token"); {
		case wantsToken && status != 0:
			http.Error(w, `{"error": "invalid_grant"}`, status)
		case wantsToken:
			fmt.Fprintf(w, `{"access_token": "t%d", "token_type": "Bearer", "expires_in": 3600}`, g.issued.Add(1))
		case r.Header.Get("Authorization") != fmt.Sprint("Bearer t", g.issued.Load()):
			http.Error(w, `{"error": {"message": "Invalid Credentials"}}`, http.StatusUnauthorized)
		default:
			g.quotaProject.Store(r.Header.Get("X-Goog-User-Project"))
			_, _ = io.WriteString(w, "{}")
		}
	})
	return g
}

func (g *fakeGoogle) user() map[string]any {
	return map[string]any{
		"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c",
		"token_uri": g.url + "/token", "quota_project_id": "billed",
	}
}

// gcloudHas puts credentials where gcloud would, and returns the file.
func gcloudHas(t *testing.T, fields map[string]any) string {
	folder := t.TempDir()
	t.Setenv("CLOUDSDK_CONFIG", folder)
	data, err := json.Marshal(fields)
	must(t, err)
	file := filepath.Join(folder, "application_default_credentials.json")
	must(t, os.WriteFile(file, data, 0o600))
	return file
}

func TestGoogleCredentials(t *testing.T) {
	for name, setUp := range map[string]func(*testing.T, *fakeGoogle) (quotaProject string){
		"a user": func(t *testing.T, g *fakeGoogle) string {
			gcloudHas(t, g.user())
			return "billed"
		},
		"a service account": func(t *testing.T, g *fakeGoogle) string {
			key, err := rsa.GenerateKey(rand.Reader, 1024)
			must(t, err)
			text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", gcloudHas(t, map[string]any{
				"type": "service_account", "client_email": "a@b.test", "private_key": string(text), "token_uri": g.url + "/token",
			}))
			gcloudHas(t, g.user()) // which comes second
			return ""
		},
		"a federated workload": func(t *testing.T, g *fakeGoogle) string {
			gcloudHas(t, map[string]any{
				"type": "external_account", "audience": "a", "subject_token_type": "b", "token_url": g.url + "/token",
				"credential_source": map[string]string{"file": gcloudHas(t, nil)},
			})
			return ""
		},
		"the machine": func(t *testing.T, g *fakeGoogle) string {
			t.Setenv("NO_GCE_CHECK", "")
			t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(g.url, "http://"))
			return ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newFakeGoogle(t)
			quotaProject := setUp(t, g)
			store := gcsAt(t, g.url, "bucket", &googleLogin{})
			must(t, errors.Join(race(8, func(int) error { return store.Put(t.Context(), "a", nil, 0) })...))
			if g.issued.Load() != 1 || g.quotaProject.Load() != quotaProject {
				t.Errorf("%d tokens were asked for, and %q was billed", g.issued.Load(), g.quotaProject.Load())
			}
			g.issued.Add(1) // which revokes ours
			must(t, store.Put(t.Context(), "a", nil, 0))
		})
	}
}

func TestAGoogleTokenServesWhileItsRenewalFails(t *testing.T) {
	g := newFakeGoogle(t)
	gcloudHas(t, g.user())
	store := gcsAt(t, g.url, "bucket", &googleLogin{})
	must(t, store.Put(t.Context(), "a", nil, 0))
	g.tokenStatus.Store(http.StatusBadRequest)
	store.login.held.Store(&googleToken{secret: "t1", expiry: time.Now().Add(time.Hour)})
	must(t, store.Put(t.Context(), "a", nil, 0))
	<-store.login.renewal.DoChan("", store.login.renew)

	store.login.held.Store(&googleToken{secret: "t1"})
	wantError(t, store.Put(t.Context(), "a", nil, 0), nil, "invalid_grant", "gcloud auth application-default login")
	g.tokenStatus.Store(0)
	must(t, store.Put(t.Context(), "a", nil, 0))
}

func TestMissingGoogleCredentials(t *testing.T) {
	g := newFakeGoogle(t)
	_, err := gcsAt(t, g.url, "bucket", &googleLogin{}).Open(t.Context(), "a")
	wantError(t, err, nil, "401", "no credentials were found", "GOOGLE_APPLICATION_CREDENTIALS")

	for _, file := range []string{filepath.Join(t.TempDir(), "absent.json"), gcloudHas(t, nil)} {
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
		_, err = gcsAt(t, g.url, "bucket", &googleLogin{}).Open(t.Context(), "a")
		wantError(t, err, nil, file)
		if errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v reads as a missing object", err)
		}
	}
}

func TestGoogleMachines(t *testing.T) {
	var hasAccount atomic.Bool
	machine, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch wantsToken := strings.HasSuffix(r.URL.Path, "/token"); {
		case wantsToken && hasAccount.Load():
			_, _ = io.WriteString(w, `{"access_token": "read-only", "token_type": "Bearer", "expires_in": 3600}`)
		case wantsToken:
			http.NotFound(w, r)
		case r.Method != http.MethodGet:
			http.Error(w, `{"error": {"message": "Provided scope(s) are not authorized"}}`, http.StatusForbidden)
		default:
			_, _ = io.WriteString(w, `{"name": "a", "size": "1"}`)
		}
	})
	t.Setenv("NO_GCE_CHECK", "")
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(machine, "http://"))
	_, err := gcsAt(t, machine, "bucket", &googleLogin{}).Stat(t.Context(), "a")
	must(t, err)
	hasAccount.Store(true)
	wantError(t, gcsAt(t, machine, "bucket", &googleLogin{}).Put(t.Context(), "a", nil, 0), nil, "access scope forbids writing")
}
