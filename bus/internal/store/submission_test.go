package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

func TestAKeyIsTakenWhileOpenAndAfterwards(t *testing.T) {
	r := newRig(t)
	s := r.open()
	r.want(s.Taken(r.ctx, submissionOf("k", "digest")), ErrNotFound)
	loaded := r.admit(s, "k")
	r.want(loaded.Past["a"].Ledger.Save(r.ctx, []byte("progress")), nil)
	for _, open := range []bool{true, false} {
		again, err := s.Admit(r.ctx, submissionOf("k", "digest"))
		if r.want(err, nil); open != (again != nil) || open && again.Seq != loaded.Seq {
			t.Errorf("open %t: admitting it again gave %+v", open, again)
		}
		r.want(s.Taken(r.ctx, submissionOf("k", "digest")), nil)
		_, err = s.Admit(r.ctx, submissionOf("k", "other"))
		r.want(err, ErrConflict)
		r.want(s.Taken(r.ctx, submissionOf("k", "other")), ErrConflict)
		r.want(loaded.Handle.Retire(r.ctx), nil)
	}
	if left := r.stream("WATCH_INDEX").State.Msgs; left != 0 {
		t.Errorf("%d records are left in the index", left)
	}
}

// Each winner retires its submission at once, so others race with that too.
func TestRacingAdmissionsHaveOneWinner(t *testing.T) {
	r := newRig(t)
	s := r.open()
	for round := range 30 {
		var mu sync.Mutex
		var racing sync.WaitGroup
		winners, accepted := 0, map[string]int{}
		for i := range 8 {
			racing.Go(func() {
				f := submissionOf(fmt.Sprint("k", round), fmt.Sprint("digest", i%2))
				var stored *Submission
				err := Retry(r.ctx, DefaultLife, func() (err error) {
					stored, err = s.Admit(r.ctx, f)
					return err
				})
				if stored == f {
					err = s.Fresh(f).Handle.Retire(r.ctx)
				}
				mu.Lock()
				defer mu.Unlock()
				if stored == f {
					winners++
				}
				if err == nil {
					accepted[f.Digest]++
				} else if !errors.Is(err, ErrConflict) {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		if winners != 1 || accepted["digest0"]*accepted["digest1"] != 0 || accepted["digest0"]+accepted["digest1"] != 4 {
			t.Fatalf("round %d: %d winners, and accepted were %v", round, winners, accepted)
		}
	}
	if left := r.stream("WATCH_INDEX").State.Msgs; left != 0 {
		t.Errorf("%d records are left in the index", left)
	}
}

func TestAFollowerKnowsTheOpenSubmissions(t *testing.T) {
	r := newRig(t)
	s := r.open()
	// A crash cuts this one's retirement short.
	half := r.admit(s, "half")
	_, err := s.putFinished(r.ctx, finished{Format: format, Key: "half", Digest: half.Digest, Seq: half.Seq})
	r.want(err, nil)

	open := map[string]bool{}
	follower, err := s.Follow(r.ctx, Listener{
		Admitted: func(f *Submission) { open[f.Key] = true },
		Retired:  func(key string, _ uint64) { delete(open, key) },
	}, false)
	r.want(err, nil)
	catchUp := func(want int) {
		t.Helper()
		r.want(Retry(r.ctx, DefaultLife, func() error { return follower.CatchUp(r.ctx) }), nil)
		if len(open) != want {
			t.Fatalf("it knows %d submissions, want %d", len(open), want)
		}
	}
	var backlog []*Loaded
	for i := range 150 {
		backlog = append(backlog, r.admit(s, fmt.Sprint("k", i)))
	}
	catchUp(150)
	for _, loaded := range backlog[:100] {
		r.want(loaded.Handle.Retire(r.ctx), nil)
	}
	catchUp(50)

	_, err = s.Load(r.ctx, "half")
	r.want(err, ErrNotFound)
	if left := r.stream("WATCH_INDEX").State.Msgs; left != 50 {
		t.Errorf("%d records are in the index, want 50", left)
	}
}
