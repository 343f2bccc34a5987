package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/watcherctl/watcherctl/bus/internal/fleet"
	"github.com/watcherctl/watcherctl/bus/internal/store"
)

// change is a step that goes through the store, and its result.
type change struct {
	slot  *slot
	step  step
	claim store.Claim
	err   error
}

// run keeps the slots in line with the fleet until ctx is done. A daemon whose
// own heartbeat is overdue trusts no view, and changes nothing.
func (o *owner) run(ctx context.Context) {
	ticker := time.NewTicker(fleet.Period / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-o.member.Changed():
		}
		if _, recent := o.member.Ticks(); recent {
			o.reconcile(ctx)
		}
	}
}

// reconcile takes one step for each slot, and gives the number that are still
// held. Only one call runs at a time.
func (o *owner) reconcile(ctx context.Context) (held int) {
	changes, epoch := o.beginSteps()
	var storing sync.WaitGroup
	for _, c := range changes {
		switch c.step {
		case claim, claimUnused:
			storing.Go(func() { c.claim, c.err = o.store.TakeOver(ctx, c.slot.id.String(), c.step == claim) })
		case handOver:
			// Without the record, the successor only reports usage as an estimate.
			storing.Go(func() { _ = o.store.HandOver(ctx, c.claim) })
		}
	}
	storing.Wait()
	return o.finishSteps(changes, epoch)
}

// beginSteps makes the plan, and applies the part that needs no store. It reads
// the view and the epoch together, so that a view from before an eviction can't
// lead to a claim after it.
func (o *owner) beginSteps() (changes []*change, epoch int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := planner{view: o.member.View(), now: time.Now(), leaving: o.leaving, indexReadAt: o.indexReadAt, progressAt: o.progressAt}
	for _, s := range o.slots {
		switch step := p.next(s); step {
		case claim, claimUnused:
			changes = append(changes, &change{slot: s, step: step})
		case release, handOver:
			changes = append(changes, &change{slot: s, step: step, claim: s.hold.claim})
			fallthrough
		case suspend:
			o.suspend(s)
		case drop:
			o.dropJobs(s)
		case remove:
			o.removeSlot(s.id)
		}
	}
	return changes, o.epoch
}

// finishSteps applies what the store has answered, and loads the submissions that are due.
func (o *owner) finishSteps(changes []*change, epoch int) (held int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken, submissions := 0, 0
	for _, c := range changes {
		switch {
		case epoch != o.epoch || c.err != nil:
		case c.step == release || c.step == handOver:
			o.setHold(c.slot, nil)
		default:
			o.setHold(c.slot, &hold{claim: c.claim, since: time.Now()})
			o.finishRetirements(c.slot)
			for sub := range c.slot.submissions {
				sub.saved, o.pending[sub] = c.claim.Clean, time.Time{}
			}
			taken, submissions = taken+1, submissions+len(c.slot.submissions)
		}
	}
	if taken > 0 {
		o.log.Info("took partitions", "submissions", submissions, "daemons", len(o.member.View().Nodes))
	}
	o.loadPending()
	for _, s := range o.slots {
		if s.hold != nil {
			held++
		}
	}
	return held
}

// setHold needs the lock.
func (o *owner) setHold(s *slot, h *hold) {
	s.hold = h
	o.member.Hold(s.id, h != nil)
}

// suspend begins the release of a slot. It needs the lock.
func (o *owner) suspend(s *slot) {
	s.hold.releasing, o.progressAt = true, time.Now()
	for sub := range s.submissions {
		delete(o.pending, sub)
		if group := sub.group(); group != nil {
			group.Suspend()
		}
	}
}

// dropJobs needs the lock.
func (o *owner) dropJobs(s *slot) {
	for sub := range s.submissions {
		o.dropJob(sub)
	}
}

// leave releases every slot, and returns when that is done.
func (o *owner) leave(ctx context.Context) {
	defer o.cancel()
	o.locked(func() { o.leaving = true })
	o.store.Leaving()
	// Only a slot whose submissions are all known can be handed over.
	last, cancel := context.WithTimeout(ctx, releaseTimeout/4)
	defer cancel()
	_ = o.readIndex(last)
	for o.reconcile(ctx) > 0 {
		select {
		case <-o.member.Changed():
		case <-time.After(releaseTimeout / 4):
		}
	}
}

// evicted is for a daemon that the others took for dead: whatever it has in
// memory may be out of date, so none of it is stored.
func (o *owner) evicted() {
	o.log.Warn("the fleet took this daemon for dead; dropping its watches and joining afresh")
	o.mu.Lock()
	defer o.mu.Unlock()
	o.epoch++
	for _, s := range o.slots {
		if s.hold != nil {
			o.dropJobs(s)
			o.setHold(s, nil)
		}
	}
	clear(o.pending)
}
