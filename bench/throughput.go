package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const submissions = "watch.sys.index.work.>"

// load is what many callers got who each ran one whole job after another.
type load struct {
	rate figure
	// waits has each job's time from its event to its result.
	waits samples
}

func benchThroughput(ctx context.Context, r *rig) (err error) {
	var usual load
	for _, goal := range []struct {
		callers int
		least   float64
	}{{clients, 2}, {8 * clients, 3}} {
		ours, err := ourLoad(ctx, r, goal.callers, r.count(10_000, 2*goal.callers), false)
		if err != nil {
			return err
		}
		var theirs load
		if r.installed("restate-server") {
			if theirs, err = restateLoad(ctx, r, goal.callers, r.count(5000, 2*goal.callers)); err != nil {
				return fmt.Errorf("running Restate: %w", err)
			}
		}
		r.add(
			row{work: fmt.Sprintf("Whole watches, submit to receipt, %d clients", goal.callers), ours: ours.rate, peer: "Restate", theirs: theirs.rate, target: target{least: goal.least}},
			row{work: "The same, event to receipt, p99", ours: ours.waits.quantile(0.99), peer: "Restate", theirs: theirs.waits.quantile(0.99), target: target{most: 1}},
		)
		if goal.callers == clients {
			usual = ours
		}
	}
	behind, err := ourLoad(ctx, r, clients, r.count(5000, 2*clients), true)
	if err != nil {
		return err
	}
	r.add(row{work: fmt.Sprintf("The same with %d clients, while an older watch stays open", clients), ours: behind.rate, peer: "with none", theirs: usual.rate})
	var temporal figure
	if r.installed("temporal") {
		temporal, err = temporalThroughput(ctx, r)
	}
	r.add(row{work: fmt.Sprintf("Whole watches, %d clients, again", clients), ours: usual.rate, peer: "Temporal's dev server", theirs: temporal, target: target{least: 10}})
	return err
}

// ourLoad runs whole watches on a daemon with a new store. An older watch that stays
// open has their records deleted from the index one by one.
func ourLoad(ctx context.Context, r *rig, callers, watches int, older bool) (got load, err error) {
	d, err := r.fresh(ctx)
	if err != nil {
		return got, err
	}
	ctx = d.during(ctx)
	var afterOlder uint64
	if older {
		index, err := d.js.Stream(ctx, "WATCH_INDEX")
		if err == nil {
			err = d.submit(ctx, jobContract, callers+watches)
		}
		if err != nil {
			return got, err
		}
		msg, err := index.GetLastMsgForSubject(ctx, submissions)
		if err != nil {
			return got, err
		}
		afterOlder = msg.Sequence
	}
	waits := make(samples, callers+watches)
	job := func(ctx context.Context, n int) (err error) {
		if err = d.submit(ctx, jobContract, n); err == nil {
			waits[n], err = d.endJob(ctx, n)
		}
		return err
	}
	if err := eachFrom(ctx, callers, 0, callers, job); err != nil { // to warm up
		return got, err
	}
	idle, err := d.usage()
	if err != nil {
		return got, err
	}
	took, err := timed(func() error {
		if err := eachFrom(ctx, callers, callers, callers+watches, job); err != nil {
			return err
		}
		return d.awaitRetirements(ctx, afterOlder)
	})
	if err != nil {
		return got, err
	}
	busy, err := d.usage()
	if err != nil {
		return got, err
	}
	if !older {
		r.notef("With %d clients, a whole watch took %s of the daemon's CPU.", callers, figure{millis(busy.cpu-idle.cpu).value / float64(watches), "ms"})
	}
	if callers == clients && !older {
		if err := compareWithBareWrites(ctx, r, d, callers+watches, perSecond(watches, took)); err != nil {
			return got, err
		}
	}
	if err := d.stop(syscall.SIGTERM); err != nil {
		return got, err
	}
	return load{perSecond(watches, took), waits[callers:]}, os.RemoveAll(r.path("state"))
}

// awaitRetirements waits for the writes that follow receipts, so that a rate is one that can be kept up.
func (d *daemon) awaitRetirements(ctx context.Context, after uint64) error {
	return retry(ctx, 5*time.Millisecond, func() error {
		index, err := d.js.Stream(ctx, "WATCH_INDEX")
		if err != nil {
			return err
		}
		_, err = index.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(submissions))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return cmp.Or(err, errors.New("a finished submission is still in the index"))
	})
}

func compareWithBareWrites(ctx context.Context, r *rig, d *daemon, watches int, rate figure) error {
	stored, err := d.written(ctx)
	if err != nil {
		return err
	}
	data := make([]byte, recordSize/2)
	bare, err := timed(func() error {
		return each(ctx, 0, watches, func(ctx context.Context, i int) error { return d.publish(ctx, floorSubject(i), data) })
	})
	if err != nil {
		return err
	}
	rate.value *= float64(stored) / float64(watches)
	r.add(row{work: "Messages stored by whole watches", ours: rate, peer: "bare writes", theirs: perSecond(watches, bare)})
	return nil
}
