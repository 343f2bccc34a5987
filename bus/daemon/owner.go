package daemon

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/watcherctl/watcherctl/bus/internal/fleet"
	"github.com/watcherctl/watcherctl/bus/internal/store"
	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// owner knows every open submission of the fleet, and runs those in the slots
// that this daemon holds. plan.go decides which those are, reconcile.go takes and
// releases them, and job.go runs a submission. Nothing blocks while mu is held.
type owner struct {
	log    *slog.Logger
	store  *store.Store
	member *fleet.Member
	engine *engine.Engine
	parser parser
	// loading is the process's turn.Limits.Loading.
	loading *atomic.Int64
	// hosting is the part that all submissions share.
	hosting engine.Hosting
	// admitterOf gives a submission's Hosting.Admit, and readmit checks running watches again.
	admitterOf func(*store.Submission) func(*terms.Watch) error
	readmit    func(engine.Kept)
	// ctx bounds loading and retiring, and lasts until the watches are handed over.
	ctx    context.Context
	cancel context.CancelFunc

	following sync.Mutex // taken before mu
	follower  *store.Follower

	mu          sync.Mutex
	submissions map[string]*submission
	slots       map[fleet.Slot]*slot
	// groups counts the slots with needs, by their fleet.Slot.Group.
	groups map[fleet.Slot]int
	// runs are the submissions of watcherctl run, which no daemon runs.
	runs map[*submission]struct{}
	// pending has the submissions of held slots that have no job, and when to load each.
	pending map[*submission]time.Time
	// retirements has the latest of each partition, oldest first.
	retirements [fleet.Partitions][]retirement
	// watches counts the daemons' open watches, and those being admitted here.
	watches int
	// retiring counts those of them that have ended here, and are being taken out of the index.
	retiring int
	// epoch counts this daemon's evictions.
	epoch int
	// readmissions counts the times that all running watches were checked again.
	readmissions int
	// These are as for the planner.
	leaving                 bool
	indexReadAt, progressAt time.Time
}

// slot is a fleet.Slot that this daemon knows of.
type slot struct {
	id fleet.Slot
	// A permanent slot is held even with no submissions. The others are made on demand.
	permanent   bool
	submissions map[*submission]struct{} // without those of runs
	// watches counts those of the submissions, and several has the submissions with more than one.
	watches int
	several map[*submission]struct{}
	usedAt  time.Time // when a submission last left it
	hold    *hold     // nil unless this daemon holds it
}

// hold lasts from the claim of a slot to its release.
type hold struct {
	claim     store.Claim
	since     time.Time
	jobs      int
	releasing bool
}

// submission is the little that every daemon keeps of an open submission.
type submission struct {
	key     string
	seq     uint64
	slot    *slot
	watches []watchLabels
	run     bool
	// saved is true if the store has all of its progress, as after a handover.
	saved bool
	// misses counts the loads in a row that did not find it.
	misses uint8
	job    *job
	// started, if not nil, is closed when it is next started or is forgotten.
	started chan struct{}
}

type watchLabels struct {
	name   string
	labels map[string]string
}

func (s *submission) place() place { return place{s.key, s.slot.id, s.run} }

// group is nil unless this daemon runs the submission's watches.
func (s *submission) group() engine.Kept {
	if s == nil || s.job == nil {
		return nil
	}
	return s.job.group
}

func (s *submission) wakeWaiters() {
	if s.started != nil {
		close(s.started)
		s.started = nil
	}
}

func newOwner(log *slog.Logger, st *store.Store, e *engine.Engine, host string) *owner {
	o := &owner{
		log: log, store: st, engine: e, submissions: map[string]*submission{}, slots: map[fleet.Slot]*slot{},
		groups: map[fleet.Slot]int{}, runs: map[*submission]struct{}{}, pending: map[*submission]time.Time{},
	}
	for partition := range fleet.Partitions {
		o.slot(fleet.Slot{Partition: partition}).permanent = true
		o.slot(fleet.Slot{Partition: partition, Host: host}).permanent = true
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

func (o *owner) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

// slot finds or makes a slot. It needs the lock.
func (o *owner) slot(id fleet.Slot) *slot {
	if o.slots[id] == nil {
		o.slots[id] = &slot{id: id, submissions: map[*submission]struct{}{}, several: map[*submission]struct{}{}}
		if id.Needs != "" {
			o.groups[id.Group()]++
		}
	}
	return o.slots[id]
}

// removeSlot needs the lock.
func (o *owner) removeSlot(id fleet.Slot) {
	delete(o.slots, id)
	if o.groups[id.Group()]--; o.groups[id.Group()] <= 0 {
		delete(o.groups, id.Group())
	}
}

// hasRoomFor reports whether a slot would keep the groups within fleet.MaxGroups.
func (o *owner) hasRoomFor(id fleet.Slot) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return id.Needs == "" || o.groups[id.Group()] > 0 || len(o.groups) < fleet.MaxGroups
}

// readIndex takes in what is new in the index, which is all of it the first time.
func (o *owner) readIndex(ctx context.Context) error {
	o.following.Lock()
	defer o.following.Unlock()
	began := time.Now()
	if o.follower == nil {
		follower, err := o.store.Follow(ctx, store.Listener{
			Admitted: func(stored *store.Submission) { o.admitted(stored, nil) },
			Ordered:  o.ordered,
			Retired:  o.retired,
			Unusable: func(err error) { o.log.Error("skipping a record of the index", "error", err) },
		}, o.member.Alone())
		if err != nil {
			return err
		}
		o.follower = follower
	} else if err := o.follower.CatchUp(ctx); err != nil {
		return err
	}
	o.locked(func() { o.indexReadAt = began })
	return nil
}

// follow keeps up with the index. However far behind it is, no takeover waits for it.
func (o *owner) follow(ctx context.Context) {
	for pause := time.Duration(0); backoff.Sleep(ctx, pause); {
		if err := o.readIndex(ctx); err != nil {
			o.log.Debug("could not follow the index", "error", err)
		}
		if pause = fleet.Period / 4; o.member.Alone() {
			pause = fleet.Period // only runs add submissions that it doesn't know
		}
	}
}

// admitted takes note of a submission, and runs it if its slot is held. One that
// comes with its bound contract is new, and is started without reading anything.
func (o *owner) admitted(stored *store.Submission, bound *contract.Bound) {
	switch j := o.add(stored); {
	case j == nil:
	case bound != nil:
		o.start(j, o.store.Fresh(stored), bound)
	case stored.AdmittedAt.After(j.hold.since):
		// It has no ledger to read. If the clocks are wrong about that, the fence says so.
		go func() {
			loaded, err := o.store.LoadNew(o.ctx, stored)
			o.resume(j, loaded, err)
		}()
	default:
		go o.load(j)
	}
}

// add gives the submission's job, if it is not known yet and its slot is held.
func (o *owner) add(stored *store.Submission) *job {
	o.mu.Lock()
	defer o.mu.Unlock()
	old, id := o.submissions[stored.Key], placeOf(stored).slot
	if old != nil && old.seq >= stored.Seq || o.hasRetired(id.Partition, stored) {
		return nil
	} else if old != nil {
		o.forget(old)
	}
	s := o.slot(id)
	sub := &submission{key: stored.Key, seq: stored.Seq, slot: s, run: stored.Run, watches: make([]watchLabels, len(stored.Watches)), saved: true}
	for i, w := range stored.Watches {
		sub.watches[i] = watchLabels{w.Name, w.Labels}
	}
	if o.submissions[sub.key] = sub; sub.run {
		o.runs[sub] = struct{}{}
		return nil
	}
	s.submissions[sub] = struct{}{}
	if o.watches, s.watches = o.watches+len(sub.watches), s.watches+len(sub.watches); len(sub.watches) > 1 {
		s.several[sub] = struct{}{}
	}
	if s.hold == nil && id.Needs != "" && len(s.submissions) == 1 {
		o.member.Notify() // the slot may have to be claimed
	}
	if s.hold == nil || s.hold.releasing {
		return nil
	}
	j := o.beginJob(sub)
	j.notHandedOver = !s.hold.claim.Covers(stored)
	return j
}

// forget needs the lock.
func (o *owner) forget(sub *submission) {
	if o.submissions[sub.key] != sub {
		return
	}
	delete(o.submissions, sub.key)
	delete(o.runs, sub)
	delete(o.pending, sub)
	delete(sub.slot.submissions, sub)
	delete(sub.slot.several, sub)
	if sub.slot.usedAt = time.Now(); !sub.run {
		sub.slot.watches -= len(sub.watches)
		o.watches -= len(sub.watches)
	}
	sub.wakeWaiters()
}

func (o *owner) ordered(key, name string, orders []terms.Order) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if sub := o.submissions[key]; sub != nil && sub.job != nil {
		sub.job.steer(name, orders)
	}
}

// reserve makes room for watches, or with a negative count gives it back.
func (o *owner) reserve(count, limit int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if count > 0 && o.watches-min(o.retiring, maxUncounted)+count > limit {
		return false
	}
	o.watches += count
	return true
}

func (o *owner) holds(id fleet.Slot) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.slots[id] != nil && o.slots[id].hold != nil
}

func (o *owner) place(key string) (p place, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if sub := o.submissions[key]; sub != nil {
		return sub.place(), true
	}
	return place{}, false
}

// find is this daemon's ask.Finder.
func (o *owner) find(ctx context.Context, key string, wait bool) *engine.Group {
	if _, known := o.place(key); wait && !known {
		if stored, err := o.store.Submission(ctx, key); err == nil {
			o.admitted(stored, nil)
		}
	}
	for {
		group, started := o.groupOrWait(key, wait)
		if group != nil {
			return group.Awake()
		} else if started == nil {
			return nil
		}
		select {
		case <-started:
		case <-ctx.Done():
			return nil
		}
	}
}

// groupOrWait gives a key's group, or with wait a channel if it may yet get one.
func (o *owner) groupOrWait(key string, wait bool) (engine.Kept, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sub := o.submissions[key]
	if sub == nil || sub.run || sub.group() != nil || !wait {
		return sub.group(), nil
	}
	if sub.started == nil {
		sub.started = make(chan struct{})
	}
	return nil, sub.started
}

// keepWarm spares a watch that has long been quiet a slow next write.
func (o *owner) keepWarm(ctx context.Context) {
	for pause := store.WarmPeriod; backoff.Sleep(ctx, pause); {
		began := time.Now()
		if err := o.store.Warm(ctx); err != nil {
			o.log.Debug("could not keep the open ledgers warm", "error", err)
		}
		pause = store.WarmPeriod - time.Since(began)
	}
}
