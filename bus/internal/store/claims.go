package store

import (
	"context"
	"time"

	"github.com/watcherctl/watcherctl/internal/terms"
)

// recountPeriod is how often the claims are read afresh, which mends any drift.
const recountPeriod = 5 * time.Minute

// claim is the room that an open submission may still need in each gauge's stream.
type claim struct {
	bytes [gauges]int64
	// seq is zero while the submission is being admitted.
	seq uint64
}

// claimOf leaves room for a watch's started, initial and terminal entries and its
// receipt. Three of those repeat its terms, which the submission's size bounds.
func claimOf(sub *Submission) claim {
	watches, size := int64(len(sub.Watches)), int64(sub.size)
	c := claim{seq: sub.Seq}
	c.bytes[recordsGauge] = watches*4*leastRecord + 3*size
	c.bytes[indexGauge] = watches * leastProgress
	c.bytes[keysGauge] = keyBytes
	if sub.Seq == 0 {
		c.bytes[indexGauge] += size
	}
	return c
}

// setClaim replaces a key's claim; a zero one removes it. It needs the lock.
func (sp *space) setClaim(key string, c claim) {
	for i := range sp.gauges {
		sp.gauges[i].claimed += c.bytes[i] - sp.claims[key].bytes[i]
	}
	if sp.claims[key] = c; c == (claim{}) {
		delete(sp.claims, key)
	}
}

// claimReader follows the open submissions of every process.
type claimReader struct {
	follower *Follower
	since    time.Time
	// retired has the submissions that finished in this round and the last. Their
	// records are deleted a moment later, so the next round may still read them.
	retired [2]map[uint64]bool
}

// readClaims leaves what it can't read to the next call.
func (s *Store) readClaims(ctx context.Context) {
	r, sp := &s.measurer.claims, &s.space
	var seen map[string]bool
	if r.follower == nil || time.Since(r.since) > recountPeriod {
		dones, err := s.lastSeq(ctx, s.keys)
		if err != nil {
			return
		}
		r.follower, r.since, seen = &Follower{store: s, dones: place{seq: dones - min(dones, maxRetiring)}}, time.Now(), map[string]bool{}
	}
	r.retired = [2]map[uint64]bool{{}, r.retired[0]}
	r.follower.listener = Listener{
		Admitted: func(sub *Submission) {
			sp.mu.Lock()
			defer sp.mu.Unlock()
			if !r.retired[1][sub.Seq] {
				sp.setClaim(sub.Key, claimOf(sub))
			}
			if seen != nil {
				seen[sub.Key] = true
			}
		},
		Retired: func(key string, seq uint64) {
			sp.mu.Lock()
			defer sp.mu.Unlock()
			r.retired[0][seq] = true
			sp.setClaim(key, claim{})
		},
		Ordered:  func(string, string, []terms.Order) {},
		Unusable: func(error) {},
	}
	if r.follower.CatchUp(ctx) != nil || seen == nil {
		return
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for key, c := range sp.claims {
		if !seen[key] && c.seq != 0 {
			sp.setClaim(key, claim{})
		}
	}
}
