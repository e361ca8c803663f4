package standin

import (
	"errors"
	"hash/crc32"
	"net"
	"net/netip"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
)

// portAttempts bounds the search for a port that is free on several sockets.
const portAttempts = 50

var poolName = regexp.MustCompile(`^pool([2-8])`)

// sharedAddresses is how many addresses the hosts share without Wildcard. A
// client has some 28,000 ports for each, and each costs two descriptors.
func sharedAddresses() uint32 {
	if runtime.GOOS != "linux" {
		return 1 // elsewhere only 127.0.0.1 is up
	}
	return 8
}

func hash(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

// address returns where a host lives.
func (w *Web) address(host string) netip.Addr { return w.addressAt(hash(host)) }

func (w *Web) addressAt(h uint32) netip.Addr {
	if w.opts.Wildcard {
		return netip.AddrFrom4([4]byte{127, byte(h >> 24), byte(h >> 16), byte(1 + h%254)})
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + h%sharedAddresses())})
}

// addresses returns all of a host's addresses. Only a pool has more than one.
func (w *Web) addresses(host string) []netip.Addr {
	size := uint32(1)
	if match := poolName.FindStringSubmatch(host); match != nil {
		size = min(uint32(match[1][0]-'0'), sharedAddresses())
	}
	all := make([]netip.Addr, size)
	for i := range size {
		all[i] = w.addressAt(hash(host) + i)
	}
	return all
}

func (w *Web) listenHosts() []string {
	if w.opts.Wildcard {
		return []string{"0.0.0.0"}
	}
	var hosts []string
	for i := range sharedAddresses() {
		hosts = append(hosts, "127.0.0."+strconv.Itoa(int(i)+1))
	}
	return hosts
}

// port is one TCP port, open on several addresses.
type port struct {
	number    int
	listeners []net.Listener
}

func (p *port) close() error {
	var err error
	for _, l := range p.listeners {
		err = errors.Join(err, l.Close())
	}
	return err
}

// listen opens the same port on each host, or for 0 a free one.
func (w *Web) listen(hosts []string, number int, limit *limiter) (*port, error) {
	p := &port{number: number}
	for attempt := 0; len(p.listeners) < len(hosts); {
		l, err := net.Listen("tcp4", net.JoinHostPort(hosts[len(p.listeners)], strconv.Itoa(p.number)))
		if err != nil {
			_ = p.close() // nothing was accepted yet
			attempt++
			if attempt == portAttempts || !errors.Is(err, syscall.EADDRINUSE) {
				return nil, err
			}
			p = &port{number: number}
			continue
		}
		p.number = l.Addr().(*net.TCPAddr).Port
		p.listeners = append(p.listeners, listener{l, w, limit})
	}
	w.stops = append(w.stops, p.close)
	return p, nil
}

// listener keeps track of its connections, so that SetDown can end them.
type listener struct {
	net.Listener
	web   *Web
	limit *limiter // on new connections
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{accepted, l.web}
		l.web.conns.Store(c, nil)
		admitted := l.web.admit(l.limit)
		if admitted && !l.web.down.Load() {
			return c, nil
		}
		c.reset()
	}
}

// connKey finds a request's *conn in its context.
type connKey struct{}

type conn struct {
	net.Conn
	web *Web
}

func (c *conn) Close() error {
	c.web.conns.Delete(c)
	return c.Conn.Close()
}

// reset ends the connection with a TCP reset, unless it has ended already.
func (c *conn) reset() {
	_ = c.Conn.(*net.TCPConn).SetLinger(0)
	_ = c.Close()
}
