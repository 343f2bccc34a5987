package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/watcherctl/watcherctl/record"
)

// jobContract waits on one JetStream subject.
const jobContract = `variable "n" {
  type = number
}

watch "job" {
  source "jetstream" "events" {
    subject = "jobs.${var.n}"
    state   = { status = json.status }
  }

  success = state.status == "done"
  failure = state.status == "failed"
  timeout = "1d"
}
`

const (
	// floorStreams is as many as a whole watch writes to, the event's included.
	floorStreams = 4
	// recordSize is about that of a terminal entry or a receipt of jobContract.
	recordSize = 1500
)

func floorSubject(i int) string { return "floor." + strconv.Itoa(i%floorStreams) }

func jobEvent(status string) []byte { return []byte(`{"status":"` + status + `"}`) }

func (d *daemon) publish(ctx context.Context, subject string, data []byte) error {
	if _, err := d.js.Publish(ctx, subject, data); err != nil {
		return fmt.Errorf("publishing to %s: %w", subject, err)
	}
	return nil
}

func (d *daemon) publishStatus(ctx context.Context, n int, status string) error {
	return d.publish(ctx, "jobs."+strconv.Itoa(n), jobEvent(status))
}

// observed runs cause, and then waits for watch n to store an observation. It
// gives the time from the one to the other.
func (d *daemon) observed(ctx context.Context, n int, cause func() error) (time.Duration, error) {
	entries := make(chan *nats.Msg, 16)
	sub, err := d.nc.ChanSubscribe("watch.ledger."+watchID(n), entries)
	if err != nil {
		return 0, err
	}
	defer func() { _ = sub.Unsubscribe() }() // it fails only on a closed connection
	began := time.Now()
	if err := cause(); err != nil {
		return 0, err
	}
	for overdue := time.After(patience); ; {
		select {
		case msg := <-entries:
			took := time.Since(began)
			if entry, err := record.ParseEntry(msg.Data); err != nil || entry.Observation != nil {
				return took, err
			}
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-overdue:
			return 0, fmt.Errorf("%s observed nothing in %s", watchID(n), patience)
		}
	}
}

// openJobs starts watches of running jobs, and waits until each has seen its job run.
func (d *daemon) openJobs(ctx context.Context, first, end int) error {
	return eachFrom(ctx, 4*clients, first, end, func(ctx context.Context, n int) error {
		if err := d.publishStatus(ctx, n, "running"); err != nil {
			return err
		}
		_, err := d.observed(ctx, n, func() error { return d.submit(ctx, jobContract, n) })
		return err
	})
}

// endJob gives the time from sending a job's last event to hearing the stored
// receipt. One job in seven fails, so that a verdict has to follow its event.
func (d *daemon) endJob(ctx context.Context, n int) (time.Duration, error) {
	status, want := "done", record.Success
	if n%7 == 3 {
		status, want = "failed", record.Failure
	}
	receipt := d.expect(n, want)
	began := time.Now()
	if err := d.publishStatus(ctx, n, status); err != nil {
		return 0, err
	}
	at, err := receipt(ctx)
	return at.Sub(began), err
}

// wholeJob takes one watch from its submission to its receipt.
func (d *daemon) wholeJob(ctx context.Context, n int) error {
	if err := d.submit(ctx, jobContract, n); err != nil {
		return err
	}
	_, err := d.endJob(ctx, n)
	return err
}

// spread picks count numbers evenly from those below total. Picks with different
// offsets, from 0 to 3, have none in common if total is at least four times count.
func spread(total, count, offset int) []int {
	picked := make([]int, count)
	for i := range picked {
		picked[i] = (i*4 + offset) * (total - 1) / (count*4 - 1)
	}
	return picked
}
