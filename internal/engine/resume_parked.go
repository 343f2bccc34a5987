package engine

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/watcherctl/watcherctl/internal/machine"
	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// maxStoredForm is the size past which a machine is likely to be smaller than its ledger.
const maxStoredForm = 3 << 10

// resumeParked carries a watch on without making its group, if all that it has
// to do is to subscribe. That is most watches of a restart.
func (p *parkable) resumeParked(t *terms.Watch, hosting *Hosting, past Past) (ok bool) {
	source := t.Pushes[0]
	subscriber := p.scheduler.engine.cfg.Sources.Subscribers[source.Kind]
	if len(past.Entries) == 0 || past.Ended() || len(past.Orders) > 0 || subscriber == nil || !source.Spec.Replays ||
		slices.ContainsFunc(t.Sinks, func(s *terms.Sink) bool { return s.OnTransition }) {
		return false
	}
	m, err := machine.Resume(machine.Setup{Terms: t, Key: hosting.Key, Limit: hosting.Limit}, machine.Stored{Ledger: past.Entries, Progress: past.Progress, Clean: hosting.Clean})
	if err != nil {
		return false
	}
	began := time.Now()
	effects := m.Step(began, machine.Begin{})
	left, quiet := parkedFor(m)
	if !quiet || len(effects.Entries) > 0 || effects.Progress != nil || hosting.Admit != nil && hosting.Admit(t) != nil {
		return false
	}
	// The stored bytes are at hand, and encoding the machine would cost more than all the rest.
	var room [maxStoredForm]byte
	if stored := storedForm(room[:0], past, hosting.Clean, began); len(stored) <= maxStoredForm {
		p.machine, p.asStored, p.unsaved = p.scheduler.stored.pack(stored), true, m.Unsaved()
		p.scheduler.parked.Add(1)
	} else if !p.pack(m) {
		return false
	}
	// queued keeps a signal from waking the watch before its feed has the subscription.
	p.feed, p.awaitsUp, p.queued = &feed{parkable: p}, true, true
	subscription := subscriber.Subscribe(source, hosting.cursorFor(t, effects.Subscribe[0]), p.feed)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scheduler.schedule(p, left)
	if p.feed.subscription, p.queued = subscription, p.held != nil; p.queued {
		p.enqueueForSignals()
	}
	return true
}

// storedForm is what it takes to resume a watch again: whether it was handed
// over, when it began here, and then its progress and entries, each behind its length.
func storedForm(room []byte, past Past, clean bool, began time.Time) []byte {
	form := append(room, 0)
	if clean {
		form[0] = 1
	}
	form = binary.BigEndian.AppendUint64(form, uint64(began.UnixNano()))
	form = appendPart(form, past.Progress)
	for i, e := range past.Entries {
		if len(form) <= maxStoredForm && (e.Observation != nil || i == len(past.Entries)-1) {
			form = appendPart(form, e.Raw)
		}
	}
	return form
}

func appendPart(form, part []byte) []byte {
	return append(binary.BigEndian.AppendUint32(form, uint32(len(part))), part...)
}

// resumeStored makes a watch as resumeParked would have left it.
func resumeStored(g *Group, t *terms.Watch, ledger Ledger, form []byte) (*watch, error) {
	g.hosting.Clean = form[0] == 1
	began, rest := time.Unix(0, int64(binary.BigEndian.Uint64(form[1:]))), form[9:]
	next := func() (part []byte) {
		end := 4 + binary.BigEndian.Uint32(rest)
		part, rest = rest[4:end], rest[end:]
		return part
	}
	past := Past{Ledger: ledger}
	if progress := next(); len(progress) > 0 {
		past.Progress = progress
	}
	for len(rest) > 0 {
		e := &record.Entry{Raw: next()}
		if err := plainjson.Unmarshal(e.Raw, e); err != nil {
			return nil, fmt.Errorf("decoding an entry of a parked watch: %w", err)
		}
		past.Entries = append(past.Entries, e)
	}
	w, err := newWatch(g, g.members[0], t, past)
	if err == nil {
		w.machine.Step(began, machine.Begin{}) // it asks only for the subscription that is there
	}
	return w, err
}
