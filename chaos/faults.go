package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/watcherctl/watcherctl/internal/backoff"
)

const (
	// takeoverLimit is the promise.
	takeoverLimit = 10 * time.Second
	// recovery is how long the fleet may take to be stable again.
	recovery = 90 * time.Second

	afterKill   = "takeover after a kill"
	afterFreeze = "takeover after a freeze"
	afterCut    = "takeover after a cut"
	afterTerm   = "handover on SIGTERM"
)

// injector makes faults, one after another. Each starts from a stable fleet, so that
// what follows can be put down to it.
type injector struct {
	*rig
	random *rand.Rand

	faults int
	times  map[string][]time.Duration
	// moved has, for each election, the count of watches that changed daemons.
	moved []int
}

// fault leaves the links whole and no process frozen. Dead ones are started for it.
type fault struct {
	name  string
	cause func(context.Context) error
}

// run goes through every fault in a seeded order, and on while more is wanted.
func (in *injector) run(ctx context.Context, short bool, more func() bool) error {
	faults := []fault{
		{"kill a daemon", in.killDaemon}, {"freeze a daemon", in.freezeDaemon}, {"SIGTERM a daemon", in.stopDaemon},
		{"have every stream's leader step down", in.election(in.stepDown)},
		// The short run ends here.
		{"kill the heartbeats' leader", in.election(in.killLeader)}, {"freeze the heartbeats' leader", in.election(in.freezeLeader)},
		{"cut a daemon off", in.cutDaemon}, {"cut a stream's leader off", in.cutLeader}, {"freeze a daemon for about its grace", in.freezeBriefly},
		{"kill a daemon and a stream's leader", in.killBoth}, {"kill every daemon", in.killAll(in.daemons)}, {"kill every server", in.killAll(in.servers)},
	}
	if short {
		faults = faults[:4]
	}
	in.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for ; ; in.faults++ {
		if err := errors.Join(startAll(in.servers), startAll(in.daemons)); err != nil {
			return err
		}
		if in.faults >= len(faults) && (short || !more()) {
			return ctx.Err()
		}
		if !until(ctx, recovery, func() bool { return in.mock.stable() && in.keepingUp(ctx) }) {
			return errors.Join(ctx.Err(), fmt.Errorf("%w: the fleet was not at work again within %v: its canaries are steady: %t; contracts in the inbox: %d",
				errFound, recovery, in.mock.stable(), in.backlog(ctx)))
		}
		next := faults[in.faults%len(faults)]
		log.Print(next.name)
		if err := errors.Join(next.cause(ctx), ctx.Err()); err != nil {
			return err
		}
	}
}

// keepingUp reports whether the backlog of the last fault has been worked off.
func (in *injector) keepingUp(ctx context.Context) bool {
	backlog := in.backlog(ctx)
	return backlog >= 0 && backlog < window
}

func (in *injector) anyDaemon() *node { return in.daemons[in.random.IntN(nodes)] }

func (in *injector) between(least, most time.Duration) time.Duration {
	return least + time.Duration(in.random.Int64N(int64(most-least)))
}

// takeover times the fault of a daemon, until others have read all of its canaries.
func (in *injector) takeover(ctx context.Context, figure string, cause func(*node)) *node {
	daemon := in.anyDaemon()
	held, began := in.mock.canariesOf(daemon.name), time.Now()
	cause(daemon)
	took := recovery
	until(ctx, recovery, func() bool {
		last, all := in.mock.takenFrom(daemon.name, held)
		if all {
			took = last.Sub(began).Round(10 * time.Millisecond)
		}
		return all
	})
	log.Printf("  %s: %v for its %d canaries", daemon.name, took, len(held))
	in.times[figure] = append(in.times[figure], took)
	return daemon
}

func (in *injector) killDaemon(ctx context.Context) error {
	in.takeover(ctx, afterKill, (*node).kill)
	return nil
}

func (in *injector) freezeDaemon(ctx context.Context) error {
	in.takeover(ctx, afterFreeze, func(n *node) { n.signal(in.freeze) }).signal(in.resume)
	return nil
}

func (in *injector) cutDaemon(ctx context.Context) error {
	in.restore(in.takeover(ctx, afterCut, (*node).cut))
	return nil
}

func (in *injector) stopDaemon(ctx context.Context) error {
	daemon := in.takeover(ctx, afterTerm, func(n *node) { n.end(syscall.SIGTERM) })
	if !until(ctx, recovery, func() bool { return !daemon.running() }) || !daemon.cmd.ProcessState.Success() {
		return fmt.Errorf("%w: %s did not exit 0 on SIGTERM", errFound, daemon.name)
	}
	return nil
}

// freezeBriefly wakes a daemon just as the others take it for dead.
func (in *injector) freezeBriefly(ctx context.Context) error {
	in.pause(ctx, in.anyDaemon(), in.between(3500*time.Millisecond, 5500*time.Millisecond))
	return nil
}

func (in *injector) pause(ctx context.Context, n *node, d time.Duration) {
	n.signal(in.freeze)
	backoff.Sleep(ctx, d)
	n.signal(in.resume)
}

func (n *node) cut() {
	for _, link := range n.links {
		link.cut()
	}
}

func (in *injector) restore(n *node) {
	reset := in.random.IntN(2) == 0
	for _, link := range n.links {
		link.restore(reset)
	}
}

func streams() []string {
	return []string{"WATCH", "WATCH_INDEX", "WATCH_KEYS", "WATCH_INBOX", "WATCH_NODES", "WATCH_SIGNALS", "EVENTS", "KV_jobs"}
}

func (in *injector) anyStream() string { return streams()[in.random.IntN(len(streams()))] }

// withLeader does something to the server that leads a stream.
func (in *injector) withLeader(ctx context.Context, stream string, do func(*node)) error {
	return retry(ctx, func(attempt context.Context) error {
		info, err := in.info(attempt, stream)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(in.servers, func(n *node) bool { return n.name == info.Cluster.Leader })
		if i < 0 {
			return fmt.Errorf("%s has no leader", stream)
		}
		log.Printf("  %s leads %s", in.servers[i].name, stream)
		do(in.servers[i])
		return nil
	})
}

// election counts the watches that move between a cause and the fleet being stable again.
func (in *injector) election(cause func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		var moves int
		in.mock.with(func() { in.mock.moves, in.mock.countFrom = 0, time.Now() })
		backoff.Sleep(ctx, 1500*time.Millisecond) // every canary is read meanwhile
		if err := errors.Join(cause(ctx), startAll(in.servers)); err != nil {
			return err
		}
		until(ctx, recovery, in.mock.stable)
		in.mock.with(func() { moves = in.mock.moves })
		log.Printf("  %d watches moved", moves)
		in.moved = append(in.moved, moves)
		return nil
	}
}

func (in *injector) stepDown(ctx context.Context) error {
	for _, stream := range streams() {
		if err := retry(ctx, func(ctx context.Context) error {
			_, err := in.nc.RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+stream, nil)
			return err
		}); err != nil {
			return err
		}
	}
	backoff.Sleep(ctx, 6*time.Second) // longer than it takes to be taken for dead
	return nil
}

func (in *injector) killLeader(ctx context.Context) error {
	return in.withLeader(ctx, "WATCH_NODES", func(n *node) {
		n.kill()
		backoff.Sleep(ctx, in.between(10*time.Second, 13*time.Second))
	})
}

func (in *injector) freezeLeader(ctx context.Context) error {
	return in.withLeader(ctx, "WATCH_NODES", func(n *node) { in.pause(ctx, n, in.between(10*time.Second, 13*time.Second)) })
}

// cutLeader leaves the server its clients, for whom it goes on leading a while.
func (in *injector) cutLeader(ctx context.Context) error {
	return in.withLeader(ctx, in.anyStream(), func(n *node) {
		n.cut()
		backoff.Sleep(ctx, in.between(8*time.Second, 12*time.Second))
		in.restore(n)
	})
}

func (in *injector) killBoth(ctx context.Context) error {
	return in.withLeader(ctx, in.anyStream(), func(n *node) {
		in.anyDaemon().kill()
		// The server dies as the others take over.
		backoff.Sleep(ctx, in.between(4*time.Second, 6*time.Second))
		n.kill()
		backoff.Sleep(ctx, 2*time.Second)
	})
}

func (in *injector) killAll(all []*node) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, n := range all {
			n.kill()
		}
		backoff.Sleep(ctx, 2*time.Second)
		return nil
	}
}

// printFigures reports whether they are within their limits.
func (in *injector) printFigures() (within bool) {
	within = slices.Max(in.moved) == 0
	for _, figure := range []string{afterKill, afterFreeze, afterCut, afterTerm} {
		if times := in.times[figure]; len(times) > 0 {
			fmt.Printf("%-36s %v (limit %v)\n", figure, times, takeoverLimit)
			within = within && slices.Max(times) <= takeoverLimit
		}
	}
	fmt.Printf("%-36s %v (limit 0)\n", "watches moved by each election", in.moved)
	return within
}
