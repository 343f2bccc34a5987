package main

import (
	"context"
	"time"
)

const threePublishes = "three stored publishes"

func benchLatency(ctx context.Context, r *rig, d *daemon) error {
	var ours, floor samples
	// Few watches are open at a time.
	const batch = 10
	for first := 0; first < r.count(1000, 200); first += batch {
		if err := d.openJobs(ctx, first, first+batch); err != nil {
			return err
		}
		for n := first; n < first+batch; n++ {
			if err := d.timeEnding(ctx, n, &ours, &floor); err != nil {
				return err
			}
		}
	}
	r.add(
		row{work: "Event to stored receipt, median", ours: ours.median(), peer: threePublishes, theirs: floor.median(), target: target{most: 1.2}},
		row{work: "Event to stored receipt, p99", ours: ours.quantile(0.99), peer: threePublishes, theirs: floor.quantile(0.99)},
	)
	return nil
}

// timeEnding times the end of job n, and the three writes that nothing could do
// without: the event, the terminal entry and the receipt. The pause before each
// keeps the daemon's tidying up after a receipt out of the floor.
func (d *daemon) timeEnding(ctx context.Context, n int, ours, floor *samples) error {
	const pause = 5 * time.Millisecond
	event, stored := jobEvent("done"), make([]byte, recordSize)
	if err := sleep(ctx, pause); err != nil {
		return err
	}
	began := time.Now()
	for i, data := range [][]byte{event, stored, stored} {
		if err := d.publish(ctx, floorSubject(min(i, 1)), data); err != nil {
			return err
		}
	}
	*floor = append(*floor, time.Since(began))
	if err := sleep(ctx, pause); err != nil {
		return err
	}
	took, err := d.endJob(ctx, n)
	*ours = append(*ours, took)
	return err
}
