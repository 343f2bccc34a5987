package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

func TestAKeyIsKnownToBeFreeOnlyWhileNoOtherProcessWrites(t *testing.T) {
	r := newRig(t)
	s := r.openEmbedded()
	finish := func(by *Store, key string) { r.want(r.admit(by, key).Handle.Retire(r.ctx), nil) }
	want := func(key string, after uint64, free bool) {
		t.Helper()
		if got := s.unfinishedSince(r.ctx, key, after); got != free {
			t.Errorf("%s after %d: got %t, want %t", key, after, got, free)
		}
	}
	want("ours", 0, true)
	finish(s, "ours")
	want("ours", 0, false)
	want("theirs", 0, true)
	finish(r.open(), "theirs")
	want("theirs", 0, false)
	want("free", 1, false)
	want("free", s.ownKeys.lastKnown(), true)
	want("free", 100, false) // the stream was made again
}

func TestABusyStoreAdmitsEachKeyOnce(t *testing.T) {
	const keys, rivals = 40, 2 * manyAdmissions
	r := newRig(t)
	stores := []*Store{r.openEmbedded(), r.open()}
	var mu sync.Mutex
	winners := map[string]int{}
	var racing sync.WaitGroup
	for rival := range 2 * rivals {
		s := stores[rival%2]
		racing.Go(func() {
			for i := range keys {
				sub := submissionOf(fmt.Sprint("k", i), fmt.Sprint("digest", rival))
				got, err := s.Admit(r.ctx, sub)
				if got == sub {
					mu.Lock()
					winners[sub.Key]++
					mu.Unlock()
					err = s.Fresh(sub).Handle.Retire(r.ctx)
				}
				if err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, errLostRace) {
					t.Error(err)
				}
			}
		})
	}
	racing.Wait()
	for key, count := range winners {
		if count != 1 {
			t.Errorf("%s was admitted %d times", key, count)
		}
	}
	if len(winners) != keys {
		t.Errorf("%d keys were admitted, want %d", len(winners), keys)
	}
}
