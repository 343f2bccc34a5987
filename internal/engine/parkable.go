package engine

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/machine"
	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// maxRebindTime bounds the expressions that are worked out again at each waking. Many
// slow ones at once would starve the process, and could pass the time limit of a load.
const maxRebindTime = 5 * time.Millisecond

var errDropped = errors.New("the watches were dropped")

// Kept is a group that may be parked. The methods that it shares with [Group]
// do the same. It is safe for concurrent use.
type Kept interface {
	// Awake gives the group to ask, or nil if it has stopped while it was parked.
	// Once the group is parked again, what Awake gave acts as if it was suspended.
	Awake() *Group
	Steer(name string, order terms.Order)
	Readmit(check func(*terms.Watch) error)
	Suspend()
	Drop()
}

// Origin gives back what a parked group has let go of. Its methods may be called
// under any lock that is held around a method of [Kept], and must not block.
type Origin interface {
	// Rebind gives a new Bound like the one that the group began with.
	Rebind() (*contract.Bound, error)
	// Hosting may leave out Past, Clean, Paused, FirstCursors and Admit.
	Hosting() Hosting
}

// Awake gives the group itself.
func (g *Group) Awake() *Group { return g }

// parkable is a group of one watch with one push source. While that watch is
// quiet, the group is replaced by a few hundred bytes, and its subscription stays.
type parkable struct {
	scheduler *scheduler
	origin    Origin
	ledger    Ledger
	kind      terms.Kind
	// Either is set. bound is kept if the watch has secrets, since it knows their
	// earlier values, or if it was slow to make. Otherwise each new Bound gets the
	// first one's secrets, to which a driver may still add.
	bound   *contract.Bound
	secrets *secret.Set
	// parsed keeps a contract that was slow to parse in memory, where its origin finds it.
	parsed *contract.Contract

	// mu is taken before a group's and a watch's, and while a driver holds its own.
	// So no subscription is called under it.
	mu sync.Mutex
	// group is nil while the watch is parked. feed and machine are set only then.
	group   *Group
	feed    *feed
	machine string
	// held has the signals that wait for the watch to be woken.
	held *heldSignals
	// upCursor and upAt are of an Up that the machine has yet to be told of. upAt is in Unix nanoseconds, or zero.
	upCursor string
	upAt     int64
	// stop is what Suspend or Drop has asked of a parked watch.
	stop stopKind
	// awaitsUp: it was parked before its source was up. unsaved: suspending it would save progress.
	awaitsUp, unsaved bool
	// asStored: machine is a storedForm, and not from Machine.Park.
	asStored bool
	// queued: it waits for a waker on account of its signals.
	queued bool
	// timedHold: its terms have a hold by time. It never changes.
	timedHold bool

	// The scheduler's lock guards these. place is 1 for the first in its heap, and 0 for none.
	place int32
	due   time.Duration
}

type stopKind uint8

const (
	goesOn stopKind = iota
	suspended
	dropped
	// stopped: OnDone has been called or is about to be, and there will be no group.
	stopped
)

// Keep is Start for a process that keeps many watches for long. It parks those that it can.
func (h *Engine) Keep(b *contract.Bound, hosting Hosting, origin Origin) Kept {
	t := loneWatch(b)
	if t == nil || !machine.CanPark(t) {
		return h.Start(b, hosting)
	}
	past := hosting.Past[t.Name]
	p := &parkable{scheduler: &h.scheduler, origin: origin, ledger: past.Ledger, kind: t.Pushes[0].Kind, secrets: t.Secrets}
	p.timedHold = t.Hold.Success.For > 0 || t.Hold.Failure.For > 0
	parseTime, bindTime := b.EvalTime()
	if parseTime > maxRebindTime {
		p.parsed = b.Contract()
	}
	if hasSecrets(t) || bindTime > maxRebindTime {
		p.bound, p.secrets = b, nil
	} else if p.resumeParked(t, &hosting, past) {
		return p
	}
	hosting.parkable = p
	p.mu.Lock()
	defer p.mu.Unlock()
	p.group = h.Start(b, hosting)
	return p
}

// loneWatch gives nil unless the contract has just one watch.
func loneWatch(b *contract.Bound) *terms.Watch {
	names := b.Names()
	if len(names) != 1 {
		return nil
	}
	t, _ := b.Terms(names[0], nil) // it fails only for an unknown name
	return t
}

func hasSecrets(t *terms.Watch) bool {
	source := t.Pushes[0]
	return source.Reveal != nil || source.Hidden != t.Secrets || !t.Secrets.Empty() ||
		slices.ContainsFunc(t.Sinks, func(s *terms.Sink) bool { return s.Reveal != nil })
}

func (p *parkable) Awake() *Group {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake(); p.group != nil && p.group.ctx.Err() == nil {
		p.scheduler.schedule(p, quietTime)
	}
	return p.group
}

func (p *parkable) Steer(name string, order terms.Order) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake(); p.group != nil {
		p.group.Steer(name, order)
	}
}

// Readmit wakes only a watch that is refused.
func (p *parkable) Readmit(check func(*terms.Watch) error) {
	p.mu.Lock()
	_, t, err := p.rebind()
	p.mu.Unlock()
	admitted := err == nil && check(t) == nil // without the lock, since it may read a secret from a mount that hangs
	p.mu.Lock()
	defer p.mu.Unlock()
	if admitted {
		check = func(*terms.Watch) error { return nil }
	} else if p.stop == goesOn {
		p.wake()
	}
	if p.group != nil {
		p.group.Readmit(check)
	}
}

func (p *parkable) Suspend() { p.askToStop(suspended, (*Group).Suspend) }
func (p *parkable) Drop()    { p.askToStop(dropped, (*Group).Drop) }

func (p *parkable) askToStop(how stopKind, stopGroup func(*Group)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		stopGroup(p.group)
	} else if p.stop < how {
		p.stop = how
		p.scheduler.enqueue(p, urgent)
	}
}

// stopParked ends a watch without waking it. It needs the lock. What it gives
// must be called without.
func (p *parkable) stopParked(cause error) (finish func()) {
	f, hosting := p.feed, p.origin.Hosting()
	p.stop, p.machine, p.held, f.closed = stopped, "", nil, true
	f.meterHealth(hosting.Meter, p.kind, health{})
	p.scheduler.unschedule(p)
	p.scheduler.parked.Add(-1)
	if f.room != nil {
		close(f.room)
	}
	return func() {
		f.subscription.Close()
		hosting.OnDone(cause)
	}
}
