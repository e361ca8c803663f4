//go:build linux

package main

import (
	"context"
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// listenBlackHole opens a port that drops every packet, as a firewall does, so
// that connecting to it times out.
func listenBlackHole() (net.Listener, error) {
	keepNothing := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0}
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var attachErr error
		err := socket.Control(func(fd uintptr) {
			program := unix.SockFprog{Len: 1, Filter: &keepNothing}
			attachErr = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program)
		})
		return errors.Join(err, attachErr)
	}}
	config.SetMultipathTCP(false) // such a socket takes no filter
	return config.Listen(context.Background(), "tcp4", ":0")
}
