// Package daemon is the service behind watcherctl serve. It admits contracts
// under a policy, runs its share of the open watches, and answers the API.
// Any number of daemons can share one bus.
package daemon

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/oklog/run"
	"github.com/oklog/ulid/v2"

	"github.com/watcherctl/watcherctl/bus"
	"github.com/watcherctl/watcherctl/bus/daemon/internal/metrics"
	"github.com/watcherctl/watcherctl/bus/internal/ask"
	"github.com/watcherctl/watcherctl/bus/internal/features"
	"github.com/watcherctl/watcherctl/bus/internal/fleet"
	"github.com/watcherctl/watcherctl/bus/internal/layout"
	"github.com/watcherctl/watcherctl/bus/internal/store"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/link"
	"github.com/watcherctl/watcherctl/internal/policy"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds"
	"github.com/watcherctl/watcherctl/record"
	"github.com/watcherctl/watcherctl/sinks"
	"github.com/watcherctl/watcherctl/watcher/source"
)

// startTimeout is how long a daemon waits for a cluster that is not ready.
const startTimeout = 30 * time.Second

// Config describes a daemon. Only Conn is required.
type Config struct {
	// Conn should reconnect without limit. It must outlive the daemon.
	Conn *nats.Conn
	// JSDomain is the JetStream domain, if any. Prefix is "watch" by default.
	JSDomain, Prefix string
	// Policy is the text of a policy file, and PolicyName its name in messages.
	// By default nothing is granted.
	Policy     []byte
	PolicyName string
	// Kinds is the kinds of source that the daemon runs: kinds.All() by default.
	// It must have those of the first release.
	Kinds kind.Set
	// Replicas is for the streams. By default new ones get 1 and others keep theirs.
	Replicas int
	// MaxBytes is shared among the streams as their limits. By default existing ones
	// keep theirs, and new ones get a limit only if the account requires it.
	MaxBytes int64
	// Retention is how long finished watches are kept at least: 30 days by default.
	Retention time.Duration
	// Host says which daemons see the same files and processes. It is the host
	// name by default.
	Host string
	// Embedded says that the server runs inside this process. The daemon then
	// knows that its predecessor has gone, and takes over at once.
	Embedded bool
	// Listeners lists the host:port of this process's listeners, which contracts
	// may not reach.
	Listeners []string
	// Private lists files and folders that no contract may open, whatever its policy grants.
	Private []string
	// SigningKey, if set, signs the receipts that this daemon stores.
	SigningKey ed25519.PrivateKey
	// Limits bounds the descriptors, commands and memory that sources take. The
	// default suits a process with one daemon. Several each take ForTenant of one value.
	Limits *turn.Limits
	// Version is the service's, in SemVer with no "v": "0.0.0" by default.
	Version string
	// Log gets the daemon's log. By default it is dropped.
	Log *slog.Logger
	// DroppedLogLines, if set, counts the lines that Log has dropped, for the metrics.
	DroppedLogLines func() int64

	// account is set for a tenant.
	account *store.Account
}

// Daemon is a running daemon.
type Daemon struct {
	*service
	cfg Config
	// process is nil for a tenant.
	process   *metrics.Process
	reloading sync.Mutex

	stop context.CancelFunc
	// wait blocks until the daemon has stopped.
	wait func() error
}

// Start returns once the daemon answers requests; ctx bounds only that. A
// policy or a set of kinds that can't be used, here or in this fleet, is a *bus.Error.
func Start(ctx context.Context, cfg Config) (*Daemon, error) {
	p, err := parsePolicy(cfg)
	if err != nil {
		return nil, &bus.Error{Code: bus.CodeInvalid, Message: err.Error()}
	}
	return start(ctx, cfg, p, nil)
}

// start starts a tenant if private is not nil.
func start(ctx context.Context, cfg Config, p *policy.Policy, private *policy.Private) (*Daemon, error) {
	if cfg.Kinds == nil {
		cfg.Kinds = kinds.All()
	}
	if cfg.Limits == nil {
		cfg.Limits = turn.NewLimits(turn.ThisSystem())
	}
	d := &Daemon{cfg: cfg, service: &service{log: cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)), prefix: cmp.Or(layout.Prefix(cfg.Prefix), layout.Default)}}
	if d.rules.Store(d.newRules(p, private)); private == nil {
		d.meter, d.process = metrics.New("", d.counts), metrics.NewProcess().CountingDropped(cfg.DroppedLogLines)
	} else {
		d.meter = metrics.New(cfg.Prefix, d.counts)
	}
	has, err := features.Of(cfg.Kinds)
	if err = cmp.Or(cfg.Kinds.Validate(), err); err != nil {
		return nil, &bus.Error{Code: bus.CodeInvalid, Message: err.Error()}
	}
	if cfg.SigningKey != nil && len(cfg.SigningKey) != ed25519.PrivateKeySize {
		return nil, &bus.Error{Code: bus.CodeInvalid, Message: "the signing key is not an Ed25519 private key"}
	}
	if d.link, err = link.New(cfg.Conn, cfg.JSDomain); err != nil {
		return nil, err
	}
	if err := store.Retry(ctx, startTimeout, func() error { return d.openStore(ctx) }); err != nil {
		return nil, err
	}
	if has, err = d.checkSignals(ctx, has); err != nil {
		return nil, err
	}
	if err := d.store.NoteAbsence(ctx); err != nil {
		d.log.Warn("could not note the time in which no daemon was up", "error", err)
	}
	if err := d.join(ctx, has); errors.Is(err, fleet.ErrPolicy) {
		return nil, &bus.Error{Code: bus.CodeConflict, Message: err.Error()}
	} else if err != nil {
		return nil, fmt.Errorf("joining the fleet: %w", err)
	}

	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stop)()
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- d.run(running, ready) }()
	d.stop, d.wait = stop, sync.OnceValue(func() error { return <-ended })
	select {
	case <-ready:
		return d, nil
	case err := <-ended:
		stop()
		return nil, cmp.Or(err, ctx.Err())
	}
}

// Wait blocks until the daemon has stopped: by Close, or because it must.
func (d *Daemon) Wait() error { return d.wait() }

// Close hands the daemon's watches over, cancels none, and waits for that.
func (d *Daemon) Close() error {
	d.stop()
	return d.wait()
}

// openStore leaves existing streams as they are: only a daemon that the fleet
// has let in may change them.
func (d *Daemon) openStore(ctx context.Context) (err error) {
	d.store, err = store.Open(ctx, d.link, store.Config{
		Prefix: d.prefix, Life: d.rules.Load().Limits.MaxTimeout, Retention: cmp.Or(d.cfg.Retention, store.DefaultRetention), Replicas: d.cfg.Replicas,
		SigningKey: d.cfg.SigningKey, MaxBytes: d.cfg.MaxBytes, Account: d.cfg.account, Embedded: d.cfg.Embedded,
	})
	return err
}

func (d *Daemon) join(ctx context.Context, has []string) (err error) {
	id, host := ulid.Make().String(), d.cfg.Host
	if d.cfg.Embedded {
		// The state folder is the host, whatever a container is called this time.
		id, host = "embedded", cmp.Or(host, "embedded")
	} else if host == "" {
		if host, err = os.Hostname(); err != nil {
			return err
		}
	}
	d.owner = newOwner(d.log, d.store, engine.New(d.watchConfig()), host)
	d.owner.parser.kinds, d.owner.loading = d.cfg.Kinds, d.cfg.Limits.Loading
	d.owner.admitterOf, d.owner.readmit = d.admitterOf, d.readmitGroup
	rules := d.rules.Load()
	if err := store.Retry(ctx, startTimeout, func() (err error) {
		d.member, err = fleet.Join(ctx, d.store, fleet.Config{
			ID: id, Host: host, Policy: rules.digest, AnyPolicy: rules.private != nil, Features: has,
			OnEvicted: d.owner.evicted, OnSettled: func() { go d.readmit() },
		})
		return err
	}); err != nil {
		return err
	}
	d.owner.member, d.owner.hosting = d.member, engine.Hosting{Permit: d.member.Wait, Meter: d.meter}
	return nil
}

// run keeps the heartbeat going until the watches are handed over.
func (d *Daemon) run(ctx context.Context, ready chan<- struct{}) error {
	defer d.cfg.account.Join(d.store)()
	var actors run.Group
	beating, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	serving, stopServing := context.WithCancel(ctx)
	actors.Add(func() error { return d.member.Run(beating) }, func(error) {})
	actors.Add(func() error {
		defer stopBeating()
		return d.serve(serving, ready)
	}, func(error) { stopServing() })
	err := actors.Run()
	if leaveErr := d.member.Leave(context.WithoutCancel(ctx)); leaveErr != nil {
		d.log.Warn("could not tell the fleet that this daemon has left", "error", leaveErr)
	}
	return err
}

// serve takes work until ctx is done, then stops taking it and hands over what it has.
func (d *Daemon) serve(ctx context.Context, ready chan<- struct{}) error {
	stopAnswering, err := ask.Serve(ctx, d.link.Conn, d.prefix, d.member.View().Self.ID, d.owner.find)
	if err != nil {
		return err
	}
	defer stopAnswering()
	if err := store.Retry(ctx, startTimeout, func() error {
		errManage := d.store.Manage(ctx)
		_, errInbox := d.inboxConsumer(ctx)
		return errors.Join(errManage, errInbox, d.owner.readIndex(ctx))
	}); err != nil {
		return err
	}
	d.manageSignals(ctx)
	defer d.owner.leave(context.WithoutCancel(ctx))
	if _, recent := d.member.Ticks(); recent {
		d.owner.reconcile(ctx)
	}
	stopAPI, err := d.serveNATS(ctx)
	if err != nil {
		return err
	}
	defer stopAPI()
	counts := d.counts()
	d.log.Info("serving", "prefix", d.prefix, "node", d.member.View().Self.ID, "daemons", counts.Daemons, "open", counts.Admitted)
	close(ready)

	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){d.owner.run, d.owner.follow, d.owner.keepWarm, d.consumeInbox, d.checkOrphans} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Wait()
	return nil
}

func (s *service) logEnd(r *record.Result) {
	s.log.Info("watch ended", "id", r.ID, "outcome", r.Outcome, "reason", r.Reason)
}

func (d *Daemon) watchConfig() engine.Config {
	rights := policy.RightsOf(d.guard)
	return engine.Config{
		Sources: source.Of(d.cfg.Kinds, source.Config{Conn: d.cfg.Conn, JSDomain: d.cfg.JSDomain, Prefix: string(d.prefix), Rights: rights, Limits: d.cfg.Limits}),
		Sinks:   sinks.Builtin(sinks.Config{Conn: d.cfg.Conn, Prefix: string(d.prefix), Rights: rights, Limits: d.cfg.Limits}),
		OnEntry: func(entry *record.Entry) {
			// OnReceipt would also hear of the watches that had ended before a takeover.
			if d.meter.Entry(entry); entry.Result != nil {
				d.logEnd(entry.Result)
			}
		},
		OnTrouble: func(id string, err error) {
			d.meter.Trouble(err)
			d.log.Warn("trouble with a watch", "id", id, "error", err)
		},
	}
}
