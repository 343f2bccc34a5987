package follow

import (
	"testing"
	"time"
)

func TestALateDrainTakesAMemberOutOfItsBatch(t *testing.T) {
	for waited, wantAlone := range map[time.Duration]bool{0: false, drainPatience + time.Second: true} {
		s := &session{Streams: &Streams{}}
		h := &hub{session: s, reached: 100, batching: true, workers: maxWorkers}
		m := &member{session: s, hub: h, indexed: true, behind: h.reached, since: time.Now().Add(-waited)}
		h.batchResume(m)
		m.Drain()
		if alone, batch := len(h.lagQueue) == 1, h.takeBatch(&survey{}); alone != wantAlone || alone == (len(batch) == 1) {
			t.Errorf("after %s: %d members with the workers, and %d in the batch", waited, len(h.lagQueue), len(batch))
		}
	}
}
