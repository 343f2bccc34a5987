package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/watcherctl/watcherctl/bus/internal/layout"
	"github.com/watcherctl/watcherctl/internal/eventually"
	"github.com/watcherctl/watcherctl/internal/terms"
)

func (r *rig) openEmbedded() *Store {
	r.Helper()
	s, err := Open(r.ctx, r.link, Config{Prefix: layout.Default, Life: time.Hour, Retention: time.Hour, Embedded: true})
	r.want(err, nil)
	return s
}

// retireTogether records all the keys in one batch.
func (r *rig) retireTogether(s *Store, all []*Loaded) {
	b := s.keys.batcher
	eventually.True(r.T, "no round is under way", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.sending == 0
	})
	b.enqueue(nil)
	var retiring sync.WaitGroup
	for _, loaded := range all {
		retiring.Go(func() {
			if err := loaded.Handle.Retire(r.ctx); err != nil {
				r.Error(err)
			}
		})
	}
	eventually.True(r.T, "all keys wait", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.queue) == len(all)
	})
	b.sent()
	retiring.Wait()
}

func (r *rig) indexSubjects(s *Store) (subjects []string) {
	r.want(s.scan(r.ctx, s.index, s.prefix.Sys("index", ">"), start{}, 0, func(subject string, _ []byte, _ uint64) {
		subjects = append(subjects, subject)
	}), nil)
	return subjects
}

func TestASweepLeavesAllOfTheOpenSubmissionsAndNothingOfTheFinished(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
			s := r.openEmbedded()
			other := r.open()
			var ended []*Loaded
			var want []string
			for i := 0; len(ended) < roundSize; i++ {
				key, open, admitter := fmt.Sprint("k", i), random.IntN(12) == 0, s
				if open && i%2 == 0 {
					admitter = other
				}
				loaded := r.admit(admitter, key)
				subjects := []string{s.submissionSubject(key)}
				if random.IntN(3) == 0 {
					r.want(loaded.ledger("a").Save(r.ctx, []byte("{}")), nil)
					subjects = append(subjects, loaded.Handle.subject(progressRecord, "a"))
				}
				if random.IntN(5) == 0 {
					_, err := other.AddOrder(r.ctx, loaded.Submission, "b", terms.Order{Verb: terms.Poke, RequestID: key}, 0, func([]terms.Order) error { return nil })
					r.want(err, nil)
					subjects = append(subjects, loaded.Handle.subject(ordersRecord, "b"))
				}
				if open {
					want = append(want, subjects...)
				} else if ended = append(ended, loaded); random.IntN(10) == 0 {
					r.want(other.remove(r.ctx, other.index, loaded.Seq), nil) // as another daemon may
				}
			}
			r.retireTogether(s, ended)
			if got := r.indexSubjects(s); !slices.Equal(got, want) {
				t.Errorf("the index has %v, want %v", got, want)
			}
		})
	}
}

func TestTheOldestSubmissionsTakeOneRequestToRemove(t *testing.T) {
	r := newRig(t)
	s := r.openEmbedded()
	var ended []*Loaded
	for i := range roundSize {
		ended = append(ended, r.admit(s, fmt.Sprint("k", i)))
	}
	r.admit(s, "open")
	deletes := make(chan *nats.Msg, roundSize)
	_, err := r.link.Conn.ChanSubscribe("$JS.API.STREAM.MSG.DELETE.>", deletes)
	r.want(err, nil)
	r.retireTogether(s, ended)
	if got := r.indexSubjects(s); len(deletes) > 0 || !slices.Equal(got, []string{s.submissionSubject("open")}) {
		t.Errorf("after %d single deletes the index has %v", len(deletes), got)
	}
}

func TestASweepPurgesNothingFromAnIndexThatWasMadeAgain(t *testing.T) {
	r := newRig(t)
	s := r.openEmbedded()
	var ended []*retired
	for i := range minSweep {
		ended = append(ended, &retired{key: fmt.Sprint("k", i), seq: uint64(i + 1)})
	}
	for _, state := range []string{"empty", "in use"} {
		count, _, err := s.countOldest(r.ctx, ended)
		if r.want(err, nil); count > 0 {
			t.Errorf("%d submissions would be purged from a new index that is %s", count, state)
		}
		r.admit(s, state[:2])
	}
}
