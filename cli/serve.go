package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/run"
	"github.com/spf13/cobra"

	"github.com/watcherctl/watcherctl/bus/daemon"
	"github.com/watcherctl/watcherctl/bus/embedded"
	"github.com/watcherctl/watcherctl/cli/internal/spool"
	"github.com/watcherctl/watcherctl/internal/loopback"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
)

// server is the flags of serve.
type server struct {
	kinds                       kind.Set
	conn                        connection
	site                        site
	listen, state, policy, host string
	configFile, signingKey      string
	check                       bool
	// connectTenant makes one more connection to the daemon's server.
	connectTenant func(tenant string) (*nats.Conn, error)
	replicas      int
	maxBytes      byteSize
	retention     duration
	level         slog.Level
}

func newServe(set kind.Set) *cobra.Command {
	s := server{kinds: set, retention: duration(30 * 24 * time.Hour)}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon, which takes contracts over NATS",
		Long: `Run the daemon, which takes contracts over NATS.

With no server named it embeds one, whose clients need --user and --password, or
--token, if those are given. Any number of daemons can share a named server.

SIGINT and SIGTERM hand the open watches on, and cancel none. SIGHUP reloads
--config or --policy, with no pause.`,
		Example: `  watcherctl serve
  watcherctl serve --http 127.0.0.1:8080
  watcherctl serve --state /var/lib/watcherctl --policy policy.hcl
  watcherctl serve --config tenants.hcl --http 127.0.0.1:8080
  watcherctl serve -s nats://nats-1:4222,nats://nats-2:4222 --replicas 3`,
		Args: needs("no arguments", 0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return s.serve(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:4222", "`address` of the embedded NATS server")
	flags.StringVar(&s.state, "state", "", "`folder` of the embedded NATS server (default $XDG_STATE_HOME/watcherctl)")
	flags.StringVar(&s.policy, "policy", "", "`file` that grants commands, paths, hosts and secrets")
	flags.StringVar(&s.configFile, "config", "", "`file` of tenants, with their policies, tokens and hooks")
	flags.StringVar(&s.signingKey, "signing-key", "", "`file` of an Ed25519 private key that signs each receipt")
	flags.BoolVar(&s.check, "check", false, "only check the config, the policies, their secrets and the keys")
	flags.IntVar(&s.replicas, "replicas", 0, "copies of each stream (default: 1 for new streams, unchanged for others)")
	flags.Var(&s.maxBytes, "max-bytes", "`size` of all streams together, such as 10GiB (default: no limit, unless the account requires one)")
	flags.Var(&s.retention, "retention", "how long finished watches are kept, at least")
	flags.StringVar(&s.host, "host", "", "`name` shared by the daemons that see the same files (default: the host name)")
	flags.TextVar(&s.level, "log-level", slog.LevelInfo, "`level` of the log: debug, info, warn or error")
	s.site.addFlags(cmd)
	s.conn.addFlags(cmd)
	return cmd
}

func (s *server) serve(cmd *cobra.Command) error {
	hangups, stopCatching := s.hangups()
	defer stopCatching()
	ctx, stop := interruptibleBy(cmd.Context(), !s.reloads())
	defer stop()
	if err := s.checkConfig(cmd); err != nil {
		return err
	}
	logWriter := newLogWriter(cmd.ErrOrStderr())
	defer logWriter.FlushBriefly()
	cfg, err := s.config(cmd, logWriter)
	if err != nil {
		return err
	} else if s.check {
		return s.checkFiles(cmd, cfg)
	}
	listener, err := s.site.listen(cmd, &s.conn, s.embeds(cmd), s.configFile != "")
	if err != nil {
		return err
	} else if listener != nil {
		defer listener.Close()
		cfg.Listeners = []string{listener.Addr().String()}
	}
	go tidyMemory(ctx, cfg.Limits.Loading) // before the store is read, which takes the most memory
	cfg.Limits.Loading.Add(manyLoading)    // how many are stored is not known yet
	disconnect, err := s.connect(cmd, &cfg)
	if err != nil {
		return err
	}
	defer disconnect()
	running, err := s.start(ctx, cmd, cfg)
	cfg.Limits.Loading.Add(-manyLoading)
	if err != nil && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}

	var actors run.Group
	actors.Add(run.ContextHandler(ctx))
	reloading, stopReloading := context.WithCancel(ctx)
	actors.Add(func() error { return s.reloadOn(reloading, hangups, running) }, func(error) { stopReloading() })
	actors.Add(running.wait, func(error) { _ = running.close() }) // wait gives the same error
	if listener != nil {
		// Added last, it is stopped last: /readyz answers during the handover.
		actors.Add(s.site.actor(listener, running.handler(listener.Addr().String()), cfg.Log))
	}
	if err := actors.Run(); !errors.Is(err, context.Canceled) {
		return err
	}
	cfg.Log.Info("stopped; the open watches carry on under the next daemon")
	return nil
}

func (s *server) config(cmd *cobra.Command, logWriter *spool.Writer) (daemon.Config, error) {
	cfg := daemon.Config{
		Kinds: s.kinds, Prefix: s.conn.prefix, Replicas: s.replicas, MaxBytes: int64(s.maxBytes), Retention: time.Duration(s.retention), Host: s.host,
		Log: slog.New(slog.NewTextHandler(logWriter, &slog.HandlerOptions{Level: s.level})), DroppedLogLines: logWriter.Dropped,
		Limits: turn.NewLimits(turn.ThisSystem()),
	}
	if semver, tagged := strings.CutPrefix(version(), "v"); tagged {
		cfg.Version = semver
	}
	if s.replicas < 0 || s.replicas > 5 {
		return cfg, usagef("--replicas is from 1 to 5")
	}
	if s.policy != "" {
		policy, err := readInput(cmd, s.policy)
		if err != nil {
			return cfg, err
		}
		cfg.Policy, cfg.PolicyName = policy.text, policy.name
	}
	err := s.loadSigningKey(cmd, &cfg)
	return cfg, err
}

// embeds lets --listen and --state win over a server that only the environment names.
func (s *server) embeds(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("listen") || cmd.Flags().Changed("state") || !s.conn.named()
}

// connect joins the named server, or starts one.
func (s *server) connect(cmd *cobra.Command, cfg *daemon.Config) (disconnect func(), err error) {
	changed := cmd.Flags().Changed
	if (changed("listen") || changed("state")) && (changed("server") || changed("context")) {
		return nil, usagef("--listen and --state are for the embedded server, so they can't go with --server or --context")
	}
	if s.embeds(cmd) {
		return s.embed(cfg)
	}
	log := cfg.Log
	cfg.Conn, err = s.conn.dial("watcherctl serve",
		nats.MaxPingsOutstanding(2),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS; records are delayed until it is back", "error", err)
			}
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) { log.Info("connected to NATS again", "server", nc.ConnectedAddr()) }),
	)
	if err != nil {
		return nil, err
	}
	cfg.JSDomain = s.conn.domain
	s.connectTenant = func(tenant string) (*nats.Conn, error) {
		conn := s.conn // dial changes it, and tenants start in parallel
		return conn.dial("watcherctl serve "+tenant, nats.MaxPingsOutstanding(2))
	}
	return cfg.Conn.Close, nil
}

func (s *server) embed(cfg *daemon.Config) (disconnect func(), err error) {
	if s.replicas > 1 {
		return nil, usagef("--replicas needs a NATS cluster: name one with --server")
	}
	if !loopback.Is(s.listen) && s.conn.user == "" && s.conn.token == "" {
		return nil, usagef("--listen %s is not a loopback address, so it needs credentials: --user and --password, or --token", s.listen)
	}
	if s.state == "" {
		home, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
			return nil, usagef("name a folder with --state: %v", err)
		}
		s.state = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "watcherctl")
	}
	ns, err := embedded.Start(embedded.Config{
		Dir: s.state, Listen: s.listen, User: s.conn.user, Password: s.conn.password, Token: s.conn.token, Log: cfg.Log,
	})
	if err != nil {
		return nil, err
	}
	s.connectTenant = func(tenant string) (*nats.Conn, error) {
		name := strings.TrimSpace("watcherctl serve " + tenant)
		return ns.Connect(nats.Name(name), nats.MaxReconnects(-1), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	}
	nc, err := s.connectTenant("")
	if err != nil {
		ns.Close()
		return nil, fmt.Errorf("starting the daemon: %w", err)
	}
	cfg.Log.Info("NATS is listening", "url", ns.URL(), "state", s.state)
	cfg.Conn, cfg.Embedded, cfg.Listeners = nc, true, append(cfg.Listeners, strings.TrimPrefix(ns.URL(), "nats://"))
	return func() { nc.Close(); ns.Close() }, nil
}
