package main

import (
	"context"
	"fmt"
	"net"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/resolver"
)

func serveDNS(ctx context.Context, c *call) error {
	config := prepare.DefaultConfig()
	if err := c.apply(&config); err != nil {
		return err
	}
	r, err := resolver.New(resolver.Options{Mode: config.DNS, Servers: config.DNSServers, RootHints: config.DNSRootHints})
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // only sockets
	if err := r.Serve(ctx, c.text("listen"), func(addr net.Addr) {
		c.screen.notify(fmt.Sprintf("answering on %s, over UDP and TCP", addr))
	}); err != nil {
		return err
	}
	return ctx.Err()
}
