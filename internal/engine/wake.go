package engine

import (
	"context"
	"time"

	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/machine"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/kind"
)

// wakePatience is how long a waker waits for one watch's records. It is below
// wakeLead, so a store that takes nothing delays no deadline.
const wakePatience = time.Second

// heldSignals is a parked watch's mailbox.
type heldSignals []heldSignal

type heldSignal struct {
	kind.Signal
	at time.Time
	// repeats counts the Downs just like it that came next. A source reports each
	// failed attempt, and an outage may keep many watches queued for long.
	repeats int
}

// hold is offer for a parked watch. It needs the lock.
func (p *parkable) hold(signal kind.Signal) (room <-chan struct{}) {
	f := p.feed
	if f.closed {
		return nil
	} else if room := f.count(signal); room != nil {
		return room
	}
	awaited := p.awaitsUp && signal.Kind == kind.Up && signal.Note == ""
	if p.awaitsUp = false; awaited {
		p.upAt, p.upCursor = time.Now().UnixNano(), signal.Cursor
		f.meterHealth(p.origin.Hosting().Meter, p.kind, health{up: 1})
		return nil
	}
	if p.held == nil {
		p.held = new(heldSignals)
	}
	if p.held.add(signal); !p.queued {
		p.queued = true
		p.enqueueForSignals()
	}
	return nil
}

// enqueueForSignals lets no hold by time wait: the next event could end it before it was checked.
func (p *parkable) enqueueForSignals() {
	if p.timedHold {
		p.scheduler.enqueue(p, atOnce)
	} else {
		p.scheduler.enqueue(p, routine)
	}
}

func (h *heldSignals) add(signal kind.Signal) {
	if held := *h; len(held) > 0 && sameDown(held[len(held)-1].Signal, signal) {
		held[len(held)-1].repeats++
	} else {
		*h = append(held, heldSignal{Signal: signal, at: time.Now()})
	}
}

func sameDown(a, b kind.Signal) bool {
	if a.Kind != kind.Down || a.Failure == nil || b.Failure == nil || a.Failure.Class != b.Failure.Class || a.Failure.Message != b.Failure.Message {
		return false
	}
	a.Failure = b.Failure
	return a == b
}

// onDequeued wakes or stops a watch that was queued, and waits for what that causes.
func (p *parkable) onDequeued() {
	p.mu.Lock()
	if p.queued = false; p.group != nil || p.stop == stopped {
		p.mu.Unlock()
		return
	} else if p.stop == suspended && !p.unsaved && p.held == nil {
		finish := p.stopParked(ErrSuspended)
		p.mu.Unlock()
		finish()
		return
	} else if p.stop == dropped {
		finish := p.stopParked(errDropped)
		p.mu.Unlock()
		finish()
		return
	}
	f := p.feed
	w, ending := p.wake()
	p.mu.Unlock()
	if w == nil {
		return
	}
	var stored chan struct{}
	if !ending {
		// As a message of the feed, it overtakes none of the signals.
		stored = make(chan struct{})
		w.deliver(message{synced: stored, from: f})
	}
	select {
	case <-stored:
	case <-w.group.ctx.Done():
	case <-time.After(wakePatience):
	}
}

func (p *parkable) rebind() (*contract.Bound, *terms.Watch, error) {
	if p.bound != nil {
		return p.bound, loneWatch(p.bound), nil
	}
	b, err := p.origin.Rebind()
	if err != nil {
		return nil, nil, err
	}
	t := loneWatch(b)
	t.Secrets, t.Pushes[0].Hidden = p.secrets, p.secrets
	return b, t, nil
}

// wake gives a parked watch its group again, and says whether that is about to
// end. It gives nil if there is nothing to wake. It needs the lock.
func (p *parkable) wake() (w *watch, ending bool) {
	if p.group != nil || p.stop >= dropped {
		return nil, false
	}
	w, err := p.unpark()
	if err != nil {
		finish := p.stopParked(err)
		go finish()
		return nil, false
	}
	p.scheduler.schedule(p, quietTime)
	p.scheduler.parked.Add(-1)
	ending = p.fillMailbox(w)
	p.group, p.feed, p.machine, p.held, p.upAt, p.upCursor = w.group, nil, "", nil, 0, ""
	if p.stop == suspended {
		p.group.Suspend()
	}
	return w, ending || p.stop == suspended
}

func (p *parkable) unpark() (*watch, error) {
	b, t, err := p.rebind()
	if err != nil {
		return nil, err
	}
	packer := &p.scheduler.machines
	if p.asStored {
		packer = &p.scheduler.stored
	}
	text, err := packer.unpack(p.machine)
	if err != nil {
		return nil, err
	}
	h, m := p.scheduler.engine, &member{name: t.Name}
	g := &Group{cfg: &h.cfg, freezes: &h.freezes, bound: b, hosting: p.origin.Hosting(), members: []*member{m}, unsettled: 1, busy: 1}
	g.byName, g.hosting.parkable = g.members, p
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	if p.asStored {
		m.watch, err = resumeStored(g, t, p.ledger, text)
	} else if m.watch, err = newWatch(g, m, t, Past{Ledger: p.ledger}); err == nil {
		err = m.watch.machine.Unpark(text)
	}
	return m.watch, err
}

// fillMailbox hands a watch its feed and its signals, and reports whether its deadline has passed.
func (p *parkable) fillMailbox(w *watch) (overdue bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f, now, deadline := p.feed, time.Now(), w.machine.Deadline
	f.watch, w.feeds, w.wokenAt = w, []*feed{f}, now
	switch up, at := (machine.Pushed{Signal: kind.Signal{Kind: kind.Up, Cursor: p.upCursor}}), time.Unix(0, p.upAt); {
	case p.upAt == 0:
	case at.Before(deadline):
		// It is stepped here, so that no status shows the source as down.
		if progress := w.machine.Step(at, up).Progress; progress != nil {
			w.store(write{progress: progress})
		}
	default:
		w.messages = append(w.messages, message{at: now, input: up, from: f})
	}
	if p.held != nil {
		for _, held := range *p.held {
			// A machine that is past its deadline gives its source some time from that moment on.
			if !held.at.Before(deadline) {
				held.at = now
			}
			f.meterSignal(held.Signal)
			for range held.repeats + 1 {
				w.messages = append(w.messages, message{at: held.at, input: machine.Pushed{Signal: held.Signal}, from: f})
			}
		}
		// A hold that these signals begin counts from their arrival.
		if w.group.freezes.frozeSince((*p.held)[0].at) {
			w.messages = append(w.messages, message{at: now, input: machine.Frozen{}})
		}
	}
	next := w.machine.Next()
	if w.setTimer(next); !next.After(now) {
		w.messages = append(w.messages, message{at: now, input: machine.Tick{}})
	}
	w.startWorker()
	return !now.Before(deadline)
}
