package wire

import (
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestConnectionsToDifferentAddressesShareLocalPorts(t *testing.T) {
	testenv.Isolated(t)
	listener, err := net.ListenTCP("tcp4", nil)
	must(t, err)
	defer func() { _ = listener.Close() }()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()

	const portRange = "/proc/sys/net/ipv4/ip_local_port_range" // the namespace's own
	usual, err := os.ReadFile(portRange)
	must(t, err)
	must(t, os.WriteFile(portRange, []byte("20000 20015"), 0))
	defer func() { must(t, os.WriteFile(portRange, usual, 0)) }()

	for i := range byte(100) {
		to := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 1, i + 1}), port)
		conn, err := connect(t.Context(), to, time.Now().Add(time.Minute))
		if err != nil {
			t.Fatalf("with 16 ports and %d connections open: %v", i, err)
		}
		defer func() { _ = conn.Close() }()
	}
}
