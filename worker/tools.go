package worker

import (
	"cmp"

	"github.com/img2dataset-go/img2dataset-go/internal/system/version"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/resolver"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// tools are the parts that a config turns into.
type tools struct {
	resolver *resolver.Resolver
	fetcher  *fetch.Client
	runner   *stage.Runner
}

// newTools takes from run the fetcher's options that the config does not have.
func newTools(c prepare.Config, l limits, stages []stage.Maker, run fetch.Options) (t tools, err error) {
	t.runner, err = stage.NewRunner(stage.Setup{Config: c, Threads: l.threads, Memory: l.memory.pictures}, stages)
	if err != nil {
		return t, err
	}
	t.resolver, err = resolver.New(resolver.Options{
		Mode: c.DNS, Servers: c.DNSServers, RootHints: c.DNSRootHints, MaxSockets: l.dnsSockets,
	})
	if err != nil {
		return t, err
	}
	t.fetcher, err = fetch.New(fetch.Options{
		Resolver: t.resolver, Timeout: c.Timeout, Retries: c.Retries, MaxBytes: c.MaxBytes,
		MaxInFlight: l.inFlight, MaxSockets: l.sockets, Cores: l.threads, MaxMemory: l.memory.bodies,
		RequestsPerSecond: c.MaxRequestsPerSecond, HostRate: c.HostRate, Bandwidth: c.MaxBandwidth,
		HostConcurrency: c.HostConcurrency,
		UserAgent:       c.UserAgent, UserAgentToken: c.UserAgentToken, Version: version.String(),
		Headers: c.Header, HeaderHosts: c.HeaderHosts, DisallowedDirectives: c.DisallowedHeaderDirectives,
		RespectRobotsTxt: c.RespectRobotsTxt, BlockHostsFile: c.BlockHosts, BlockURLsFile: c.BlockURLs,
		AllowAddresses: c.AllowAddresses, AllowLocalFiles: c.AllowLocalFiles,
		IgnoreCertificate: c.IgnoreSSLCertificate, Contact: c.Contact,
		KeepPages: c.DisableAllReencoding, AssumeOnline: c.AssumeOnline, IgnoreWikimediaLimits: !c.WikimediaLimits,
		Notify: run.Notify, Explore: run.Explore, Shared: run.Shared, Again: run.Again, Slow: run.Slow, TempDir: run.TempDir,
	})
	if err != nil {
		_ = t.resolver.Close() // it has sent nothing
	}
	return t, err
}

func (t tools) close() {
	t.fetcher.Close()
	_ = t.resolver.Close() // only sockets, with nothing to flush
}

// checkBlockLists refuses those that would block nothing.
func checkBlockLists(c prepare.Config) error {
	return cmp.Or(
		sidefile.Check("--block_hosts", c.BlockHosts, optout.HostFile),
		sidefile.Check("--block_urls", c.BlockURLs, optout.URLFile),
		sidefile.Check("--block_hashes", c.BlockHashes, hashlist.File),
	)
}
