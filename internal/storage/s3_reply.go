package storage

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7"
)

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
