package wire

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// respond reads a response from text as a Session would from a connection.
func respond(text string) (*Session, string, error) {
	s := &Session{dialer: NewDialer(nil, nil), reader: bufio.NewReader(strings.NewReader(text))}
	var err error
	s.head, err = readHead(s.reader)
	if err != nil {
		return s, "", err
	}
	s.body = newBody(s.reader, &s.head, new(atomic.Int64))
	body, _, err := s.Body()
	if err != nil {
		return s, "", err
	}
	data, err := io.ReadAll(io.LimitReader(body, 1<<20))
	return s, string(data), err
}

func compressed[W io.WriteCloser](newWriter func(io.Writer) W) string {
	var buffer bytes.Buffer
	w := newWriter(&buffer)
	_, _ = io.WriteString(w, "picture")
	_ = w.Close()
	return buffer.String()
}

func TestResponsesAsServersSendThem(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	zstdWriter := func(w io.Writer) *zstd.Encoder { z, _ := zstd.NewWriter(w); return z }
	rawDeflate := func(w io.Writer) *flate.Writer { f, _ := flate.NewWriter(w, 1); return f }
	for _, test := range []struct {
		name, text string
		reusable   bool
	}{
		{"length", ok + "content-LENGTH: 7\r\n\r\npicture", true},
		{"length twice", ok + "Content-Length: 7, 7\r\nContent-Length: 7\r\n\r\npicture", true},
		{"no length", ok + "\r\npicture", false},
		{"unreadable length", ok + "Content-Length: -1\r\n\r\npicture", false},
		{"close", ok + "Connection: Close\r\nContent-Length: 7\r\n\r\npicture", false},
		{"1.0", "HTTP/1.0 200 OK\r\nContent-Length: 7\r\n\r\npicture", false},
		{"1.0 kept alive", "HTTP/1.0 200\r\nConnection: Keep-Alive\r\nContent-Length: 7\r\n\r\npicture", true},
		{"chunks and a trailer", ok + "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n3\r\npic\r\n4;x\r\nture\r\n0\r\nA: b\r\n\r\n", true},
		{"interim", "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + ok + "Content-Length: 7\r\n\r\npicture", true},
		{"bare newlines and junk", "\nHTTP/1.1 200 OK\nPHP Warning\nA b: \x01\n: c\nContent-Length : 7\n\npicture", true},
		{"a long line", ok + "Set-Cookie: " + strings.Repeat("x", 20000) + "\r\nContent-Length: 7\r\n\r\npicture", true},
		{"gzip", ok + "Content-Encoding: GZIP\r\n\r\n" + compressed(gzip.NewWriter), false},
		{"zlib", ok + "Content-Encoding: deflate\r\n\r\n" + compressed(zlib.NewWriter), false},
		{"raw deflate", ok + "Content-Encoding: deflate\r\n\r\n" + compressed(rawDeflate), false},
		{"aws-chunked and gzip", ok + "Content-Encoding: aws-chunked,gzip\r\n\r\n" + compressed(gzip.NewWriter), false},
		{"gzip and aws-chunked", ok + "Content-Encoding: gzip\r\nContent-Encoding: aws-chunked\r\n\r\n" + compressed(gzip.NewWriter), false},
		{"brotli", ok + "Content-Encoding: br\r\n\r\n" + compressed(brotli.NewWriter), false},
		{"zstd", ok + "Content-Encoding: zstd\r\n\r\n" + compressed(zstdWriter), false},
		{"mislabelled zstd", ok + "Content-Encoding: zstd\r\nContent-Length: 7\r\n\r\npicture", true},
		{"a length with a semicolon", ok + "Content-Length: 7;\r\n\r\npicture and more", false},
		{"loose chunks", ok + "Transfer-Encoding: chunked\r\n\r\n3 ;x=y\r\npic\n 0004 \nture\n0\n\n", true},
		{"mislabelled gzip", ok + "Content-Encoding: gzip\r\nContent-Length: 7\r\n\r\npicture", true},
		{"a charset as the encoding", ok + "Content-Encoding: UTF-8\r\nContent-Length: 7\r\n\r\npicture", true},
	} {
		s, body, err := respond(test.text)
		if err != nil || body != "picture" {
			t.Errorf("%s: %q, %v", test.name, body, err)
		} else if reusable := !s.head.closes && s.body.discard() && s.reader.Buffered() == 0; reusable != test.reusable {
			t.Errorf("%s: reusable: %v", test.name, reusable)
		}
	}
}

func TestBrokenResponses(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	zipped := compressed(gzip.NewWriter)
	for text, want := range map[string]error{
		"":                    io.EOF,
		"SSH-2.0-OpenSSH\r\n": errMalformed,
		"HTTP/1.1 2000 X\r\n": errMalformed,
		ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab":                   errMalformed,
		ok + strings.Repeat("A: b\r\n", 50000):                                    errMalformed,
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 20000):                    errMalformed,
		ok + "Content-Length: 7\r\n\r\npic":                                       io.ErrUnexpectedEOF,
		ok + "Transfer-Encoding: chunked\r\n\r\n3\r\npic\r\n":                     io.ErrUnexpectedEOF,
		ok + "Transfer-Encoding: chunked\r\n\r\n3\r\npicture\r\n0\r\n\r\n":        errMalformed,
		ok + "Transfer-Encoding: chunked\r\n\r\n-3\r\npic\r\n0\r\n\r\n":           errMalformed,
		ok + "Content-Encoding: br\r\n\r\n" + compressed(brotli.NewWriter)[:5]:    ErrEncoding,
		ok + "Content-Encoding: gzip\r\n\r\n\x1f\x8bnot gzip at all":              ErrEncoding,
		ok + "Content-Encoding: gzip\r\nContent-Length: 99\r\n\r\n" + zipped[:15]: io.ErrUnexpectedEOF,
	} {
		if _, _, err := respond(text); !errors.Is(err, want) {
			t.Errorf("%.90q: %v, want %v", text, err, want)
		}
	}
}

func TestAPictureLabelledBrotliIsKept(t *testing.T) {
	for _, picture := range []string{"\xff\xd8\xff\xe0 and so on", "\x00\x00\x00\x1cftypavif and so on"} {
		if _, body, err := respond("HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\n" + picture); err != nil || body != picture {
			t.Errorf("%q, %v", body, err)
		}
	}
}

func TestHeadFields(t *testing.T) {
	s, _, err := respond("HTTP/1.1 302 x\r\nLocation: /é\r\nLocation: /second\r\nSet-Cookie: a=b\r\nTDM-Reservation: 1\r\nContent-Type: a/\xff\r\nRetry-After: 3\r\nX-Robots-Tag: a,\r\n b\r\nx-robots-tag: c\r\n\r\n")
	want := Head{Status: 302, Length: -1, Location: "/é", ContentType: "a/?", RetryAfter: "3", RobotsTags: []string{"a,", "b", "c"}, closes: true,
		Cookies: []string{"a=b"}, TDMReserved: true}
	if err != nil || !reflect.DeepEqual(s.head, want) {
		t.Errorf("%+v, %v", s.head, err)
	}
}

// Where net/http reads a plain 200 response, we read the same body.
func FuzzResponse(f *testing.F) {
	f.Add("Content-Length: 3\r\n\r\nabcd")
	f.Add("Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n")
	f.Add("Content-Encoding: gzip\r\n\r\n" + compressed(gzip.NewWriter))
	f.Fuzz(func(t *testing.T, rest string) {
		_, _, _ = respond(rest)
		text := "HTTP/1.1 200 OK\r\n" + rest
		s, body, err := respond(text)
		head, _, _ := strings.Cut(text, "\r\n\r\n")
		odd := len(s.head.encodings) > 0 || strings.ContainsAny(strings.NewReplacer("\r\n", "", ": ", "").Replace(head[15:]), "\r\n \t")
		theirs, theirErr := http.ReadResponse(bufio.NewReader(strings.NewReader(text)), nil)
		if theirErr != nil {
			return
		}
		defer theirs.Body.Close() //nolint:errcheck // in memory
		if want, theirErr := io.ReadAll(theirs.Body); !odd && theirErr == nil && (err != nil || body != string(want)) {
			t.Fatalf("%q, %v; want %q", body, err, want)
		}
	})
}

func TestDeadlines(t *testing.T) {
	start := time.Now()
	at := func(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }
	for _, test := range []struct {
		name            string
		bodyStart, last time.Time
		bytes           int64
		credit, want    float64
	}{
		{name: "head", want: 10},
		{name: "head, after a wait of ours", credit: 5, want: 15},
		{"a late head leaves time for the body", at(9), at(9), 0, 0, 19},
		{"drip", at(1), at(10), 100, 0, 11},
		{"slow, but fast enough", at(1), at(25), 300_000, 0, 31},
		{"stall", at(1), at(5), 9_000_000, 0, 15},
		{"stream", at(1), at(59), 9_000_000, 0, 60},
		{"stream, after a wait of ours", at(1), at(59), 9_000_000, 30, 90},
	} {
		c := clock{timeout: 10 * time.Second, headWait: 10 * time.Second, start: start, bodyStart: test.bodyStart, last: test.last, bytes: test.bytes}
		c.credit(at(test.credit).Sub(start))
		if !c.deadline().Equal(at(test.want)) {
			t.Errorf("%s: %v, want %v s", test.name, c.deadline().Sub(start), test.want)
		}
	}
}
