package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

// maxHead bounds a response's headers, interim responses included, as Chromium does.
const maxHead = 256 << 10

// maxCookies is how many one response may set; RFC 6265 asks for as many.
const maxCookies = 50

// errMalformed says that the server does not speak HTTP/1.
var errMalformed = errors.New("malformed HTTP response")

// Head is what we use of a response's status line and headers.
type Head struct {
	Status                            int
	Length                            int64 // -1 if unknown
	ContentType, Location, RetryAfter string
	RobotsTags                        []string
	Cookies                           []string // the Set-Cookie lines of a redirect
	TDMReserved                       bool
	FromProxy                         bool // Squid says that the error is its own

	encodings       []string // in the order that they were applied
	chunked, closes bool
}

// readHead reads up to the body of the final response. Like a browser, and
// unlike net/http, it skips header lines that it cannot use.
func readHead(r *bufio.Reader) (Head, error) {
	lines := lineReader{r: r, left: maxHead}
	for {
		line, err := lines.next()
		if err != nil {
			return Head{}, err
		}
		if len(line) == 0 {
			continue
		}
		head, ok := parseStatus(line)
		if !ok {
			return Head{}, errMalformed
		}
		if err := head.readFields(&lines); err != nil {
			return Head{}, err
		}
		if head.Status >= http.StatusOK {
			return head, nil
		}
	}
}

func parseStatus(line []byte) (Head, bool) {
	version, rest, _ := bytes.Cut(line, []byte(" "))
	code, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	status, err := strconv.Atoi(string(code))
	ok := bytes.HasPrefix(version, []byte("HTTP/")) && err == nil && 100 <= status && status <= 999
	return Head{Status: status, Length: -1, closes: string(version) != "HTTP/1.1"}, ok
}

func (h *Head) readFields(lines *lineReader) error {
	var name [32]byte // longer than any that we use
	size := 0
	for {
		line, err := lines.next()
		if err != nil || len(line) == 0 {
			return err
		}
		value := line
		if folded := line[0] == ' ' || line[0] == '\t'; !folded {
			var key []byte
			key, value, _ = bytes.Cut(line, []byte(":"))
			size = copy(name[:], bytes.TrimSpace(key))
			for i := range size {
				name[i] |= 0x20 // lowers letters and keeps hyphens
			}
		}
		value = bytes.TrimSpace(value)
		if len(value) > 0 && !h.set(name[:size], value) {
			return errMalformed
		}
	}
}

func (h *Head) set(name, value []byte) bool {
	switch string(name) {
	case "content-length":
		if end := bytes.IndexAny(value, ",; \t"); end >= 0 {
			value = value[:end]
		}
		length, err := strconv.ParseUint(string(value), 10, 63)
		if err != nil {
			h.closes = true
			return true
		}
		agrees := h.Length < 0 || h.Length == int64(length)
		h.Length = int64(length)
		return agrees
	case "transfer-encoding":
		h.chunked = h.chunked || strings.Contains(strings.ToLower(string(value)), "chunked")
	case "connection":
		if bytes.EqualFold(value, []byte("keep-alive")) {
			h.closes = false
		} else if strings.Contains(strings.ToLower(string(value)), "close") {
			h.closes = true
		}
	case "content-encoding":
		for name := range strings.SplitSeq(strings.ToLower(string(value)), ",") {
			h.encodings = append(h.encodings, strings.TrimSpace(name))
		}
	case "content-type":
		if h.ContentType == "" { // it is saved in metadata, which must be short and valid text
			h.ContentType = strings.ToValidUTF8(string(value[:min(len(value), 256)]), "?")
		}
	case "location":
		h.Location = cmp.Or(h.Location, string(value))
	case "set-cookie":
		if h.Status/100 == 3 && len(h.Cookies) < maxCookies {
			h.Cookies = append(h.Cookies, string(value))
		}
	case "tdm-reservation":
		h.TDMReserved = h.TDMReserved || string(value) == "1"
	case "x-squid-error":
		h.FromProxy = true
	case "retry-after":
		h.RetryAfter = string(value)
	case "x-robots-tag":
		h.RobotsTags = append(h.RobotsTags, string(value))
	}
	return true
}

type lineReader struct {
	r    *bufio.Reader
	left int
}

// next returns a line without its ending, valid until the next read.
func (l *lineReader) next() ([]byte, error) {
	var long []byte
	for {
		line, err := l.r.ReadSlice('\n')
		l.left -= len(line)
		if l.left < 0 {
			return nil, errMalformed
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			long = append(long, line...)
			continue
		}
		if long != nil {
			line = append(long, line...)
		}
		return bytes.TrimRight(line, "\r\n"), err
	}
}
