package daemon

import (
	"fmt"
	"slices"
	"time"

	"github.com/watcherctl/watcherctl/bus/internal/fleet"
	"github.com/watcherctl/watcherctl/bus/internal/store"
)

// keptRetirements, for each partition, covers those that come and go between a read of the index and one of the keys.
const keptRetirements = 8

// maxUncounted is how many ended watches may wait to be retired without taking the room of new ones.
const maxUncounted = 1024

// retirement is a submission whose key was recorded as finished. Its record is
// deleted from the index a moment later, so a daemon may still read that record,
// and a crash may leave it there.
type retirement struct {
	key string
	seq uint64
	// slot is set until this daemon has checked that the record is deleted.
	slot *slot
}

// retire gives store.ErrFinished once the submission is out of the index.
func (o *owner) retire(j *job, handle *store.Handle) error {
	o.locked(func() { j.retiring, o.retiring = true, o.retiring+len(j.sub.watches) })
	defer o.locked(func() { o.retiring -= len(j.sub.watches) })
	if err := store.Retry(o.ctx, time.Minute, func() error { return handle.Retire(o.ctx) }); err != nil {
		return fmt.Errorf("retiring it: %w", err)
	}
	return store.ErrFinished
}

// retired forgets a submission that has finished, unless this daemon is retiring it.
func (o *owner) retired(key string, seq uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	r := retirement{key: key, seq: seq}
	if sub := o.submissions[key]; sub != nil && sub.seq <= seq && (sub.job == nil || !sub.job.retiring) {
		o.dropJob(sub)
		o.forget(sub)
		if r.slot = sub.slot; sub.slot.hold != nil && !sub.run {
			o.deleteRecord(&r)
		}
	}
	latest := &o.retirements[fleet.SlotOf(key, "", nil).Partition]
	if *latest = append(*latest, r); len(*latest) > keptRetirements {
		*latest = slices.Delete(*latest, 0, 1)
	}
}

// hasRetired needs the lock.
func (o *owner) hasRetired(partition int, stored *store.Submission) bool {
	return slices.ContainsFunc(o.retirements[partition], func(r retirement) bool { return r.key == stored.Key && r.seq >= stored.Seq })
}

// finishRetirements deletes the records that a slot's last owner may have left
// when it died. It needs the lock.
func (o *owner) finishRetirements(s *slot) {
	for i, r := range o.retirements[s.id.Partition] {
		if r.slot == s {
			o.deleteRecord(&o.retirements[s.id.Partition][i])
		}
	}
}

// deleteRecord loads a finished submission, which takes it out of the index. If
// that fails, the next daemon to start does it.
func (o *owner) deleteRecord(r *retirement) {
	key := r.key
	r.slot = nil
	go func() {
		_ = store.Retry(o.ctx, time.Minute, func() error {
			_, err := o.store.Load(o.ctx, key)
			return err
		})
	}()
}
