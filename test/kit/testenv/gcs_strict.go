package testenv

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// StrictGCS adds what Google documents and fake-gcs-server leaves out: atomic
// deletes and moves, the rules of resumable uploads, copies that take two
// requests, pages that count folders or come empty, and a limit on writes.
type StrictGCS struct {
	emulator http.Handler
	objects  string // the path of the bucket's objects

	mu       sync.Mutex // held for each whole request
	sessions []*uploadSession
	written  map[string]time.Time // by key; nil while writes are not limited
	refused  []string
}

func newStrictGCS(emulator, bucket string) *StrictGCS {
	target, _ := url.Parse(emulator) // it is our own
	return &StrictGCS{emulator: httputil.NewSingleHostReverseProxy(target), objects: "/storage/v1/b/" + bucket + "/o"}
}

// LimitWrites allows one write a second to each key from now on.
func (s *StrictGCS) LimitWrites() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written = map[string]time.Time{}
}

// Refused returns the key of each write that came too soon.
func (s *StrictGCS) Refused() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refused)
}

func (s *StrictGCS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	answer := s.answer(r, body)
	s.mu.Unlock()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the client may hang up
}

func (s *StrictGCS) answer(r *http.Request, body []byte) *httptest.ResponseRecorder {
	path, query := r.URL.EscapedPath(), r.URL.Query()
	source, target, isMove := strings.Cut(path, "/moveTo/o/")
	switch {
	case !strings.Contains(path, s.objects):
		return gcsRefusal(http.StatusNotFound, "The specified bucket does not exist.")
	case path == s.objects:
		return s.list(query)
	case query.Has("upload_id"):
		return s.takeChunk(r, body)
	case query.Get("uploadType") == "resumable":
		return s.beginSession(r, body)
	case query.Get("uploadType") == "multipart":
		return s.insert(r, body)
	case isMove:
		answer := s.ask(http.MethodPost, source+"/copyTo"+strings.TrimPrefix(s.objects, "/storage/v1")+"/"+target, nil, nil)
		s.ask(http.MethodDelete, source, nil, nil)
		return answer
	case strings.Contains(path, "/rewriteTo/") && query.Get("rewriteToken") != "half way":
		return gcsAnswer(http.StatusOK, map[string]any{"done": false, "rewriteToken": "half way"})
	}
	return s.ask(r.Method, r.URL.RequestURI(), r.Header, body)
}

// ask passes a request to the emulator.
func (s *StrictGCS) ask(method, target string, header http.Header, body []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, target, bytes.NewReader(body))
	maps.Copy(request.Header, header)
	answer := httptest.NewRecorder()
	s.emulator.ServeHTTP(answer, request)
	return answer
}

func gcsAnswer(status int, value any) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	answer.Code = status
	_ = json.NewEncoder(answer.Body).Encode(value) // it is our own
	return answer
}

func gcsRefusal(status int, message string) *httptest.ResponseRecorder {
	return gcsAnswer(status, map[string]any{"error": map[string]any{"code": status, "message": message}})
}

type namedObject struct {
	Name string `json:"name"`
}

func (s *StrictGCS) insert(r *http.Request, body []byte) *httptest.ResponseRecorder {
	kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	part, err := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]).NextPart()
	var object namedObject
	if kind != "multipart/related" || err != nil || json.NewDecoder(part).Decode(&object) != nil {
		return gcsRefusal(http.StatusBadRequest, "Invalid multipart request.")
	}
	if time.Since(s.written[object.Name]) < time.Second {
		s.refused = append(s.refused, object.Name)
		return gcsRefusal(http.StatusTooManyRequests, "The object exceeded the rate limit for object mutation operations.")
	}
	answer := s.ask(r.Method, r.URL.RequestURI(), r.Header, body)
	if s.written != nil && answer.Code == http.StatusOK {
		s.written[object.Name] = time.Now()
	}
	return answer
}

type gcsListing struct {
	Items         []namedObject `json:"items,omitempty"`
	Prefixes      []string      `json:"prefixes,omitempty"`
	NextPageToken string        `json:"nextPageToken,omitempty"`
}

// list puts an empty page before each later one.
func (s *StrictGCS) list(query url.Values) *httptest.ResponseRecorder {
	first, emptyPage := strings.CutPrefix(query.Get("pageToken"), "?")
	if emptyPage {
		return gcsAnswer(http.StatusOK, gcsListing{NextPageToken: first})
	}
	size, _ := strconv.Atoi(query.Get("maxResults")) // the client always gives it
	query.Del("maxResults")
	query.Del("pageToken")
	var all, page gcsListing
	answer := s.ask(http.MethodGet, s.objects+"?"+query.Encode(), nil, nil)
	if answer.Code != http.StatusOK || json.Unmarshal(answer.Body.Bytes(), &all) != nil {
		return answer
	}
	names := slices.Clone(all.Prefixes)
	for _, item := range all.Items {
		names = append(names, item.Name)
	}
	slices.Sort(names)
	start, _ := slices.BinarySearch(names, first)
	names = names[start:]
	if len(names) > size {
		page.NextPageToken = "?" + names[size]
		names = names[:size]
	}
	for _, name := range names {
		if slices.Contains(all.Prefixes, name) {
			page.Prefixes = append(page.Prefixes, name)
		} else {
			page.Items = append(page.Items, namedObject{name})
		}
	}
	return gcsAnswer(http.StatusOK, page)
}
