package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/watcherctl/watcherctl/bus/embedded"
	"github.com/watcherctl/watcherctl/bus/hosted"
	"github.com/watcherctl/watcherctl/cli/internal/earlier"
	"github.com/watcherctl/watcherctl/cli/internal/show"
	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
	"github.com/watcherctl/watcherctl/sinks"
	"github.com/watcherctl/watcherctl/watcher"
	"github.com/watcherctl/watcherctl/watcher/source"
)

// runner runs a contract in this process: the one path of run, wait and loop.
type runner struct {
	output
	kinds    kind.Set
	conn     connection
	key      watchKey
	state    string
	failFast bool
	reports  reports
	// allOrNothing is as in [progress].
	allOrNothing bool
	// flagsOnly ignores a server that only the environment names.
	flagsOnly bool
	// quiet prints no progress, and no receipt as text.
	quiet bool
	// yieldsOutput leaves standard output to a command that follows, unless JSON is asked for.
	yieldsOutput bool
}

func (r *runner) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	r.output.addFlags(cmd)
	cmd.Flags().Var(&r.key, "key", "the KEY of each watch's id, NAME.KEY (default: a new ULID)")
	cmd.Flags().StringVar(&r.state, "state", "", "keep the ledger in this `folder`, to resume after a crash")
	r.reports.addFlags(cmd)
	r.conn.addFlags(cmd)
}

// run carries on with one of the contracts in before, if the key belongs to that.
func (r *runner) run(cmd *cobra.Command, bound *contract.Bound, before []*contract.Bound) error {
	flagged := r.conn.flagged(cmd)
	named := flagged || r.conn.named() && !r.flagsOnly
	switch {
	case cmd.Flags().Changed("state") && r.state == "":
		return usagef("--state needs a folder")
	case r.state != "" && flagged:
		return usagef("--state and a server are two places for one ledger: give one of them")
	}
	uses, err := r.survey(bound, named)
	if err = cmp.Or(err, r.reports.prepare()); err != nil {
		return refused(err)
	}

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	var server *nats.Conn
	if named && (r.state == "" || uses.nats) {
		if server, err = r.conn.dial("watcherctl " + cmd.Name()); err != nil {
			return err
		}
		defer server.Close()
	}

	signalled := ctx
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	kept := r.state != "" || server != nil
	report := &progress{out: r.reporter(cmd), allOrNothing: r.allOrNothing, quiet: r.quiet, reports: &r.reports}
	if !kept && !uses.sinks {
		report.out.Detach(func(error) { abandon() }) // the receipts would reach nobody
	} else {
		report.out.Detach(nil)
	}
	stopLive := report.out.Live(report.statuses)
	system := turn.ThisSystem()
	fitMemory(system)
	limits := turn.NewLimits(system)
	cfg := report.attach(watcher.Config{
		Key:      string(r.key),
		FailFast: r.failFast,
		Sources:  source.Of(r.kinds, source.Config{Conn: server, JSDomain: r.conn.domain, Prefix: r.conn.prefix, Limits: limits}),
		Sinks:    sinks.Builtin(sinks.Config{Conn: server, Prefix: r.conn.prefix, Limits: limits}),
	})
	var receipts []*record.Receipt
	err = r.reports.during(report.out, bound.Names(), report.describe, func() (err error) {
		defer stopLive()
		receipts, err = r.start(ctx, append([]*contract.Bound{bound}, before...), server, cfg)
		return err
	})
	if report.out.Flush(signalled); signalled.Err() != nil {
		exitSoon()
	}
	switch lost := report.lost(); {
	case err != nil:
		return err
	case lost != nil && !kept:
		return lost
	case lost != nil:
		r.reporter(cmd).Warnf("%v; the receipt is stored", lost)
	}
	return verdict(receipts)
}

// reporter is where the progress and the receipts go.
func (r *runner) reporter(cmd *cobra.Command) *show.Printer {
	switch {
	case r.format == show.Text && r.quiet:
		return show.New(r.format, io.Discard, cmd.ErrOrStderr())
	case r.format == show.Text && r.yieldsOutput:
		return show.New(r.format, cmd.ErrOrStderr(), cmd.ErrOrStderr())
	}
	return r.printer(cmd)
}

// start runs the watches with their ledger where the flags put it. It runs the
// first of the contracts, unless the key belongs to another of them.
func (r *runner) start(ctx context.Context, bounds []*contract.Bound, server *nats.Conn, cfg watcher.Config) (receipts []*record.Receipt, err error) {
	var host hosted.Config
	switch {
	case r.state != "":
		store, err := embedded.Start(embedded.Config{Dir: r.state, OnUnwritable: func(err error) { cfg.OnTrouble(r.state, err) }})
		if err != nil {
			return nil, err
		}
		defer store.Close()
		conn, err := store.Connect()
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		host = hosted.Config{Conn: conn, Prefix: r.conn.prefix, Exclusive: true, Watch: cfg}
	case server != nil:
		host = hosted.Config{Conn: server, JSDomain: r.conn.domain, Prefix: r.conn.prefix, Watch: cfg}
	}
	for _, bound := range bounds {
		if host.Conn == nil {
			receipts, err = watcher.Run(ctx, bound, cfg)
		} else {
			receipts, err = hosted.Run(ctx, bound, host)
		}
		if err == nil && len(receipts) < len(bound.Names()) {
			return nil, errors.New("a watch ended without a receipt")
		}
		if !earlier.Conflict(err) {
			break
		}
	}
	return receipts, err
}

// contractUses is what a contract reaches for, besides this process's output.
type contractUses struct{ nats, sinks bool }

// survey refuses, before anything starts, what could only fail later.
func (r *runner) survey(bound *contract.Bound, named bool) (uses contractUses, err error) {
	for _, name := range bound.Names() {
		watch, err := bound.Terms(name, nil)
		if err != nil {
			return uses, err
		}
		needy := ""
		for _, source := range watch.Sources() {
			if source.NeedsNATS() {
				needy = fmt.Sprintf("source %q", source.Name)
			}
		}
		for _, sink := range watch.Sinks {
			uses.sinks = true
			if to, ok := sink.Shown.(terms.NATSSink); ok {
				needy = fmt.Sprintf("sink %q", sink.Name)
				if first, _, _ := strings.Cut(to.Subject, "."); first == r.conn.prefix {
					return uses, fmt.Errorf("%s of watch %q publishes to %s, under the bus's own prefix %q: choose another subject",
						needy, name, to.Subject, first)
				}
			}
		}
		if needy != "" && !named {
			return uses, fmt.Errorf("%s of watch %q needs a NATS server: name one with --server, NATS_URL or --context", needy, name)
		}
		uses.nats = uses.nats || needy != ""
	}
	return uses, nil
}
