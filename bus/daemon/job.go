package daemon

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/watcherctl/watcherctl/bus/internal/store"
	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// maxLoads is how many submissions are loaded in parallel.
const maxLoads = 96

// job is one attempt to load a submission, run its watches and retire it. The
// owner's lock guards it. It has ended once it is not its submission's job.
type job struct {
	owner *owner
	sub   *submission
	hold  *hold
	// group is nil during the load.
	group engine.Kept
	// origin is set before group, without the lock, and then fixed.
	origin
	// orders has those that came during the load, which may have missed them.
	orders map[string][]terms.Order
	// notHandedOver is true if the submission was no part of the slot's handover.
	// Any ledger that it has is then another daemon's, and may lack progress.
	notHandedOver bool
	retiring      bool
	// readmissions is the owner's count when the job began.
	readmissions int
}

func (j *job) steer(name string, orders []terms.Order) {
	if j.group == nil {
		if j.orders == nil {
			j.orders = map[string][]terms.Order{}
		}
		j.orders[name] = orders
		return
	}
	for _, order := range orders {
		j.group.Steer(name, order)
	}
}

// beginJob needs the lock.
func (o *owner) beginJob(sub *submission) *job {
	sub.job = &job{owner: o, sub: sub, hold: sub.slot.hold, readmissions: o.readmissions}
	sub.job.hold.jobs++
	delete(o.pending, sub)
	return sub.job
}

// endJob needs the lock.
func (o *owner) endJob(j *job) {
	if j.sub.job, o.progressAt = nil, time.Now(); j.group != nil {
		j.handle.KeepWarm(false)
	}
	if j.hold.jobs--; j.hold.jobs == 0 && j.hold.releasing {
		o.member.Notify()
	}
}

// dropJob ends a submission's job, if any, without saving. It needs the lock.
func (o *owner) dropJob(sub *submission) {
	if group := sub.group(); group != nil {
		group.Drop()
	}
	if sub.job != nil {
		o.endJob(sub.job)
	}
}

// loadPending needs the lock.
func (o *owner) loadPending() {
	var jobs []*job
	now := time.Now()
	for sub, due := range o.pending {
		if !due.After(now) {
			jobs = append(jobs, o.beginJob(sub))
		}
	}
	if len(o.pending) == 0 && len(jobs) > 0 {
		o.pending = map[*submission]time.Time{} // a map keeps the room that it once needed
	}
	if len(jobs) > 0 {
		o.loading.Add(int64(len(jobs)))
		go o.loadAll(jobs)
	}
}

// loadAll begins with the oldest submissions, whose sources have the most to catch up on.
func (o *owner) loadAll(jobs []*job) {
	began := time.Now()
	defer o.loading.Add(-int64(len(jobs)))
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.sub.seq, b.sub.seq) })
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.sub.key
	}
	bundles, err := o.store.LoadMany(o.ctx, keys)
	if err != nil {
		o.log.Warn("loading submissions one by one instead", "error", err)
	}
	// Decoding needs only the processor. More workers would add nothing to it, and
	// make every request of this process queue behind them until it timed out.
	parallel(runtime.GOMAXPROCS(0), len(jobs), func(i int) {
		if loaded := bundles[keys[i]].Decode(); loaded != nil {
			o.resume(jobs[i], loaded, nil)
			jobs[i] = nil
		}
	})
	rest := slices.DeleteFunc(jobs, func(j *job) bool { return j == nil })
	parallel(maxLoads, len(rest), func(i int) { o.load(rest[i]) })
	o.log.Info("loaded submissions", "submissions", len(keys), "took", time.Since(began).Round(time.Millisecond))
}

// parallel has workers share the numbers below count, lowest first.
func parallel(workers, count int, work func(i int)) {
	var next atomic.Int64
	var working sync.WaitGroup
	for range min(workers, count) {
		working.Go(func() {
			for i := next.Add(1) - 1; i < int64(count); i = next.Add(1) - 1 {
				work(int(i))
			}
		})
	}
	working.Wait()
}

func (o *owner) load(j *job) {
	loaded, err := o.store.Load(o.ctx, j.sub.key)
	o.resume(j, loaded, err)
}

// resume takes the result of a load, and starts the watches or ends the job.
func (o *owner) resume(j *job, loaded *store.Loaded, err error) {
	if err != nil {
		o.stopped(j, err)
	} else if loaded.Seq != j.sub.seq {
		o.stopped(j, store.ErrNotFound)
	} else if bound, diagnostics := o.parser.bind(loaded.Contract, loaded.Files, loaded.Vars); bound == nil {
		o.stopped(j, store.Unusable("its stored contract can't be loaded: "+firstLine(diagnostics.Error())))
	} else {
		o.start(j, loaded, bound)
	}
}

// start runs without the lock, since resuming watches is most of a restart's work.
func (o *owner) start(j *job, loaded *store.Loaded, bound *contract.Bound) {
	saved, wanted := o.starting(j)
	if !wanted {
		return
	}
	j.origin = originOf(loaded)
	hosting := j.Hosting()
	hosting.Clean, hosting.Past, hosting.Paused, hosting.Admit = saved, loaded.Past, loaded.Paused, o.admitterOf(loaded.Submission)
	hosting.FirstCursors = loaded.FirstCursors
	group := o.engine.Keep(bound, hosting, j)
	if _, neverParked := group.(*engine.Group); neverParked {
		j.text, j.files, j.vars = unique.Handle[string]{}, nil, nil
	}
	o.started(j, group)
}

// starting reports whether a job is still wanted, and whether all its progress was saved.
func (o *owner) starting(j *job) (saved, wanted bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if j.sub.job != j {
		return false, false
	} else if j.hold.releasing {
		o.endJob(j)
		return false, false
	}
	saved = j.sub.saved && !j.notHandedOver
	j.sub.saved, j.sub.misses = false, 0
	return saved, true
}

// started passes on the orders, and any release or drop, that came during the start.
func (o *owner) started(j *job, group engine.Kept) {
	o.mu.Lock()
	defer o.mu.Unlock()
	j.group = group
	j.handle.KeepWarm(j.sub.job == j)
	for name, orders := range j.orders {
		j.steer(name, orders)
	}
	if j.orders = nil; j.sub.job != j {
		group.Drop()
	} else if j.hold.releasing {
		group.Suspend()
	} else if j.readmissions != o.readmissions {
		go o.readmit(group)
	}
	j.sub.wakeWaiters()
}

// stopped ends a job. A submission that is still ours is loaded again later,
// since the store knows what became of it.
func (o *owner) stopped(j *job, cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sub := j.sub
	if sub.job != j {
		return
	}
	o.endJob(j)
	delay := retryAfter(cause, sub.misses, j.group != nil)
	switch {
	case delay == 0:
		o.forget(sub)
	case errors.Is(cause, store.ErrNotFound):
		sub.misses++
	case errors.Is(cause, engine.ErrSuspended):
		sub.saved = true
	case errors.Is(cause, engine.ErrFenced):
		o.log.Warn("another process wrote to a watch of ours", "key", sub.key)
	case delay > time.Second:
		o.log.Error("can't run a submission; it is left as it is", "key", sub.key, "error", cause)
	default:
		o.log.Debug("could not load a submission yet", "key", sub.key, "error", cause)
	}
	if !j.hold.releasing && o.submissions[sub.key] == sub {
		o.pending[sub] = time.Now().Add(delay)
	}
}
