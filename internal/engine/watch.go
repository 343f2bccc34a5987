package engine

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/watcherctl/watcherctl/internal/machine"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

// watch drives one machine. It has a goroutine only while there is something
// in its mailbox, so an idle watch costs its memory and one timer.
type watch struct {
	group  *Group
	member *member
	terms  *terms.Watch

	mailbox
	writer   writer
	delivery *delivery // nil without sinks

	// stepping guards the machine, which is nil if the watch had already ended.
	stepping sync.Mutex
	machine  *machine.Machine
	// reading is the read in flight, or nil.
	reading atomic.Pointer[turn.Read]
	// skipped is the last order that the member took in while it was pending.
	skipped int64

	// The rest belongs to the goroutine that empties the mailbox.
	timer    *time.Timer
	tickAt   time.Time
	reader   kind.Reader
	dropRead context.CancelFunc
	reads    sync.WaitGroup
	feeds    []*feed
	// holding: the watch uses the freeze detector, whose count was freezes.
	holding bool
	freezes int
	// syncs wait for the started entry.
	syncs []chan struct{}
}

func newWatch(g *Group, m *member, t *terms.Watch, past Past) (*watch, error) {
	w := &watch{group: g, member: m, terms: t}
	w.writer.ledger = past.Ledger
	if len(t.Sinks) > 0 {
		w.delivery = newDelivery(w)
	}
	setup := machine.Setup{Terms: t, Key: g.hosting.Key, Submitter: &g.hosting.Submitter, Limit: g.hosting.Limit, PassesState: len(m.followers) > 0, Place: m.place, Space: spaceOf(past.Ledger)}
	var err error
	if len(past.Entries) == 0 {
		w.machine = machine.New(setup)
	} else if !past.Ended() {
		w.machine, err = machine.Resume(setup, machine.Stored{Ledger: past.Entries, Progress: past.Progress, Clean: g.hosting.Clean})
	}
	return w, err
}

func (w *watch) id() string { return terms.ID{Name: w.terms.Name, Key: w.group.hosting.Key}.String() }

// begin sets the watch going. One that has ended gets its receipt and its
// deliveries, which a crash may have cut short.
func (w *watch) begin(past Past, lastOrder int64, inputs []machine.Input) {
	w.skipped = lastOrder
	if w.delivery != nil {
		w.delivery.catchUp(past)
	}
	if w.machine != nil {
		w.post(inputs...)
		return
	}
	w.closed = true
	go func() {
		receipt, err := record.ReceiptOf(past.Entries)
		if err != nil {
			w.group.stop(fmt.Errorf("finishing %s: %w", w.id(), err))
		} else {
			w.store(write{receipt: receipt})
		}
		w.finish(receipt)
	}()
}

// work empties the mailbox.
func (w *watch) work() {
	slice := turn.Slice{Cores: w.group.cfg.Sources.Cores}
	defer slice.End()
	for {
		next, ok := w.take()
		if !ok {
			return
		}
		if next.synced != nil {
			w.syncs = append(w.syncs, next.synced)
			w.perform(machine.Effects{}, next.at)
			continue
		}
		if next.from != nil {
			slice.BeforeEvent()
		}
		if w.wasFrozen() && w.step(message{at: next.at, input: machine.Frozen{}}) {
			next.endRead()
			return
		} else if w.step(next) {
			return
		}
	}
}

// step gives the machine one input, and reports whether the watch is over.
func (w *watch) step(msg message) bool {
	w.stepping.Lock()
	w.machine.NoteStage(w.reading.Load().Stage())
	effects := w.machine.Step(msg.at, msg.input)
	w.stepping.Unlock()
	msg.endRead()
	w.trackHold()
	w.meterRead(msg, effects)
	w.perform(effects, msg.at)
	if !w.machine.Over() {
		return false
	}
	w.shutDown(effects.Receipt)
	return true
}

func (w *watch) perform(effects machine.Effects, at time.Time) {
	for _, entry := range effects.Entries {
		w.store(write{entry: entry})
	}
	if effects.Progress != nil {
		w.store(write{progress: effects.Progress})
	}
	if effects.Receipt != nil {
		w.store(write{receipt: effects.Receipt})
	}
	if w.machine.Opened() {
		w.passSyncs()
	}
	if effects.DropRead && w.dropRead != nil {
		w.dropRead()
	}
	if effects.Unsubscribe {
		w.unsubscribe()
	}
	for _, s := range effects.Subscribe {
		w.subscribe(s)
	}
	for _, source := range effects.Drain {
		w.drain(source)
	}
	if effects.Read != nil {
		// The read was due when its cause arrived, or when the timer should have fired.
		if !w.tickAt.IsZero() && w.tickAt.Before(at) {
			at = w.tickAt
		}
		w.read(effects.Read, at)
	}
	w.setTimer(w.machine.Next())
}

func (w *watch) passSyncs() {
	for _, synced := range w.syncs {
		w.store(write{flushed: synced})
	}
	w.syncs = nil
}

// setTimer leaves a timer alone that is set for the right time and can't have
// fired, since a burst of events would otherwise reset it for each.
func (w *watch) setTimer(at time.Time) {
	if at.IsZero() || at.Equal(w.tickAt) && !w.ticked.Swap(false) {
		return
	}
	w.tickAt = at
	// Timers stand still while the computer sleeps, and deadlines don't. An early tick does no harm.
	if wait := min(time.Until(at), time.Minute); w.timer == nil {
		w.timer = time.AfterFunc(wait, w.tick)
	} else {
		w.timer.Reset(wait)
	}
}

func (w *watch) tick() {
	w.ticked.Store(true)
	w.post(machine.Tick{})
}

// shutDown closes what a watch that is over had open.
func (w *watch) shutDown(receipt *record.Receipt) {
	w.syncs = append(w.syncs, w.closeMailbox()...)
	w.passSyncs()
	if w.timer != nil {
		w.timer.Stop()
	}
	w.unsubscribe()
	w.reads.Wait()
	if w.reader != nil {
		w.reader.Close()
	}
	w.finish(receipt)
}

// finish waits for the ledger and the sinks. The receipt is nil if the watch was
// suspended.
func (w *watch) finish(receipt *record.Receipt) {
	<-w.flushed()
	settled := receipt != nil && w.group.ctx.Err() == nil
	if w.delivery != nil {
		settled = w.delivery.finish(settled, receipt)
	}
	w.group.finished(settled)
}

// suspend gives deliveries that are under way a moment, which spares most sinks
// a successor's repeat.
func (w *watch) suspend() {
	if w.delivery != nil {
		time.AfterFunc(sinkGrace, w.delivery.cancel)
	}
	w.post(machine.Suspend{})
}

func (w *watch) sync(ctx context.Context) error {
	synced := make(chan struct{})
	if !w.deliver(message{synced: synced}) {
		synced = w.flushed()
	}
	select {
	case <-synced:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A watch that was suspended or dropped leaves its orders to a successor.
	g := w.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if (g.suspending || g.ctx.Err() != nil) && w.member.receipt == nil {
		return ErrSuspended
	}
	return nil
}

func (w *watch) status() record.Status {
	s := record.Status{ID: w.id(), Labels: w.terms.Labels}
	w.stepping.Lock()
	over := w.machine == nil || w.machine.Over()
	if w.machine != nil {
		s = w.machine.Status(time.Now())
	}
	w.stepping.Unlock()
	if over {
		s.Status, s.Detail = record.Waiting, "nothing is being read: its records are being stored"
	}
	if err := w.writer.failure(); err != nil {
		s.Detail = "its records can't be stored yet: " + err.Error()
	}
	return s
}
