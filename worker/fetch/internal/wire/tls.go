package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"net"
	"time"
)

const (
	recordHeader = 5
	// readAhead holds the largest record, so that one takes a single system call.
	readAhead = 18 << 10
)

func (s *Session) handshake(host string) error {
	d := s.dialer
	config := &tls.Config{
		ServerName:         host,
		NextProtos:         []string{"http/1.1"},
		MinVersion:         tls.VersionTLS10,
		CipherSuites:       d.suites,
		Renegotiation:      tls.RenegotiateFreelyAsClient,
		ClientSessionCache: d.sessions,
		// A post-quantum share would be a large part of a picture's cost, to hide a public one.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521},
		// VerifyConnection does the verifying, on resumed sessions too.
		InsecureSkipVerify: true,
	}
	if trust := d.trust; trust != nil {
		config.VerifyConnection = func(state tls.ConnectionState) (err error) {
			// The first handshakes wait here while the roots are read.
			s.Uncounted(func(context.Context) { err = trust.Verify(state.PeerCertificates, host, time.Now()) })
			return err
		}
	}
	below := s.conn.stream
	if !s.conn.secure() { // else this is TLS inside a proxy's TLS
		below = &records{Conn: below, meter: &s.conn.meter}
		s.readAheadOf(s.conn)
	}
	secure := tls.Client(below, config)
	s.conn.stream = secure
	return secure.Handshake() // the socket has the deadline, and closes with the context
}

// records hands crypto/tls no more than the rest of one record at a time. Given
// more, it doubles its input buffer again and again, and on a crawl that garbage
// outweighs all the rest. The bytes wait in a buffer of the Session's instead.
type records struct {
	net.Conn
	meter *meter
	left  int // of the current record
}

func (r *records) Read(p []byte) (int, error) {
	ahead := r.meter.session.ahead
	if r.left == 0 {
		header, err := ahead.Peek(recordHeader)
		if err != nil && len(header) == 0 {
			return 0, err
		}
		r.left = len(header)
		if r.left == recordHeader {
			r.left += int(binary.BigEndian.Uint16(header[3:]))
		}
	}
	n, err := ahead.Read(p[:min(len(p), r.left)])
	r.left -= n
	return n, err
}

// readAheadOf points the Session's buffer for records at a connection.
func (s *Session) readAheadOf(conn *Conn) {
	if s.ahead == nil {
		s.ahead = bufio.NewReaderSize(nil, readAhead)
	}
	s.ahead.Reset(&conn.meter)
}
