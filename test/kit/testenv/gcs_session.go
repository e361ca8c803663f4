package testenv

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
)

// An uploadSession collects a resumable upload, and hands it to the emulator
// whole. That one appends whatever comes, even a chunk that it already has.
type uploadSession struct {
	address string // at the emulator
	data    []byte
	chunks  int
	outcome []byte // the object's description, once it is complete
}

func (s *StrictGCS) beginSession(r *http.Request, body []byte) *httptest.ResponseRecorder {
	answer := s.ask(r.Method, r.URL.RequestURI(), r.Header, body)
	address, err := url.Parse(answer.Header().Get("Location"))
	if answer.Code != http.StatusOK || err != nil {
		return answer
	}
	answer.Header().Set("Location", fmt.Sprintf("http://%s/upload%s?upload_id=%d", r.Host, s.objects, len(s.sessions)))
	s.sessions = append(s.sessions, &uploadSession{address: address.RequestURI()})
	return answer
}

func (s *StrictGCS) takeChunk(r *http.Request, chunk []byte) *httptest.ResponseRecorder {
	const unit = 256 << 10
	id, _ := strconv.Atoi(r.URL.Query().Get("upload_id")) // it is our own
	session := s.sessions[id]
	var first, last, total int
	// A total of "*" stops the scan after two numbers.
	numbers, _ := fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
	final := numbers == 3
	switch {
	case session.outcome != nil:
		answer := httptest.NewRecorder()
		answer.Body.Write(session.outcome)
		return answer
	case numbers < 2 || last-first+1 != len(chunk) || first > len(session.data) || final && total != last+1:
		return gcsRefusal(http.StatusBadRequest, "Invalid Content-Range.")
	case !final && len(chunk)%unit != 0:
		return gcsRefusal(http.StatusBadRequest, "The number of bytes must be a multiple of 262144, except in the final request.")
	}
	fresh := chunk[min(len(session.data)-first, len(chunk)):]
	session.chunks++
	if session.chunks%3 == 1 && len(fresh) > unit {
		fresh = fresh[:unit] // the store need not keep all that it is sent
	}
	session.data = append(session.data, fresh...)
	if final && len(session.data) == total {
		return s.finishSession(session, r.Header.Get("X-Goog-Hash"))
	}
	answer := httptest.NewRecorder()
	answer.Header().Set("Range", fmt.Sprint("bytes=0-", len(session.data)-1))
	if r.Header.Get("X-Guploader-No-308") == "yes" {
		answer.Header().Set("X-Http-Status-Code-Override", "308")
	} else {
		answer.Code = http.StatusPermanentRedirect
	}
	return answer
}

func (s *StrictGCS) finishSession(session *uploadSession, hash string) *httptest.ResponseRecorder {
	sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(session.data, crc32.MakeTable(crc32.Castagnoli)))
	if hash != "" && hash != "crc32c="+base64.StdEncoding.EncodeToString(sum) {
		return gcsRefusal(http.StatusBadRequest, "Provided CRC32C doesn't match calculated CRC32C.")
	}
	answer := s.ask(http.MethodPut, session.address, nil, session.data)
	session.outcome, session.data = bytes.Clone(answer.Body.Bytes()), nil
	return answer
}
