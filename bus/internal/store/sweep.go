package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A server that syncs every write syncs each delete, but a purge only once. A
// purge takes all records before a sequence, so it can't pass an open submission.
const (
	// minSweep is the fewest finished submissions that repay a sweep's requests.
	minSweep = 8
	// sweepPause lets them gather.
	sweepPause = 50 * time.Millisecond
	// sweepPatience is the age up to which an open submission is waited for.
	sweepPatience = 1500 * time.Millisecond
	// maxRetiring is about the most submissions that are in the index with their keys finished.
	maxRetiring = 4096
)

// sweeper takes the records of many finished submissions out of the index together.
type sweeper struct {
	store *Store
	// leaving is set by Leaving. No open submission is waited for after that.
	leaving atomic.Bool

	mu      sync.Mutex
	waiting []*retired
	running bool
}

// retired is a submission whose key is recorded as finished.
type retired struct {
	key    string
	seq    uint64
	since  time.Time
	result chan swept
}

// swept says what a sweep has spared a submission. The rest is left to its caller.
type swept struct{ removed, hasNoOrders bool }

// sweep is for a submission that has finished together with many others.
func (w *sweeper) sweep(ctx context.Context, key string, seq uint64) swept {
	r := &retired{key, seq, time.Now(), make(chan swept, 1)}
	w.mu.Lock()
	if w.waiting = append(w.waiting, r); !w.running {
		w.running = true
		go w.run()
	}
	w.mu.Unlock()
	select {
	case result := <-r.result:
		return result
	case <-ctx.Done():
		return swept{}
	}
}

// Leaving tells the store that this process's open submissions will not finish here.
func (s *Store) Leaving() {
	if s.sweeper != nil {
		s.sweeper.leaving.Store(true)
	}
}

func (w *sweeper) run() {
	var kept []*retired
	for more, next := true, time.Now().Add(sweepPause); more; {
		time.Sleep(time.Until(next))
		next = time.Now().Add(sweepPause)
		w.mu.Lock()
		kept, w.waiting = append(kept, w.waiting...), nil
		w.mu.Unlock()
		kept = w.round(context.Background(), kept, next)
		w.mu.Lock()
		more = len(kept)+len(w.waiting) > 0
		w.running = more
		w.mu.Unlock()
	}
}

// round gives the submissions that are left for the next one.
func (w *sweeper) round(ctx context.Context, all []*retired, end time.Time) (kept []*retired) {
	removed, ordered := 0, uint64(math.MaxUint64)
	if len(all) >= minSweep {
		slices.SortFunc(all, func(a, b *retired) int { return cmp.Compare(a.seq, b.seq) })
		var err error
		if removed, err = w.removeOldest(ctx, all, end); err == nil { // else each finds the cause by itself
			all, kept = all[:removed], slices.Clone(all[removed:])
		}
		if removed > 0 {
			ordered = w.store.lastOrdered(ctx)
		}
	}
	for i, r := range all {
		r.result <- swept{removed: i < removed, hasNoOrders: ordered < r.seq}
	}
	return kept
}

// removeOldest purges what it can. If an open submission in the way is not worth waiting
// for, it deletes singly until end. The rest is purged as soon as that one finishes.
func (w *sweeper) removeOldest(ctx context.Context, sorted []*retired, end time.Time) (count int, err error) {
	s := w.store
	count, open, err := s.countOldest(ctx, sorted)
	if err == nil && count > 0 {
		err = s.purgeThrough(ctx, sorted[count-1].seq)
	}
	if err != nil {
		return 0, err
	} else if open != nil && !w.leaving.Load() && max(time.Since(open.Time), time.Since(sorted[count].since)) < sweepPatience {
		return count, nil
	}
	for more := true; more && count < len(sorted); more = time.Now().Before(end) {
		if err := s.remove(ctx, s.index, sorted[count].seq); err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// countOldest counts those of the sorted submissions that come before any other in
// the index. If there is such another, it gives its record.
func (s *Store) countOldest(ctx context.Context, sorted []*retired) (count int, other *jetstream.RawStreamMsg, err error) {
	var through uint64 // up to here, the index has no submission but these
	// found shows that the index is still the stream that gave these their sequences.
	found := false
	for i, r := range sorted {
		if !found || r.seq > through+1 {
			err = s.each(ctx, s.index, s.submissionSubject("*"), through, func(next *jetstream.RawStreamMsg) bool {
				if next.Sequence == r.seq && next.Subject == s.submissionSubject(r.key) {
					found = true
				} else if next.Sequence <= r.seq {
					other = next
				}
				return false
			})
			if err != nil || other != nil {
				break
			}
		}
		if through = r.seq; found {
			count = i + 1
		}
	}
	return count, other, err
}

func (s *Store) purgeThrough(ctx context.Context, seq uint64) error {
	return s.call(ctx, "STREAM.PURGE."+s.index.name, func(ctx context.Context) error {
		return s.index.Purge(ctx, jetstream.WithPurgeSubject(s.submissionSubject("*")), jetstream.WithPurgeSequence(seq+1))
	})
}

// lastOrdered gives a sequence after which the index has no record of orders.
func (s *Store) lastOrdered(ctx context.Context) uint64 {
	msg, err := s.last(ctx, s.index, s.prefix.Sys("index", ordersRecord, ">"))
	if errors.Is(err, ErrNotFound) {
		return 0
	} else if err != nil {
		return math.MaxUint64
	}
	return msg.Sequence
}
