package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// measurePeriod is how old a measurement of all streams may be when they are in use.
	measurePeriod = time.Second
	// idlePeriod is the same for streams with limits that this process doesn't write to.
	idlePeriod = 5 * time.Second
	// busyPeriod is how old a measurement may be for one of many admissions.
	busyPeriod = 50 * time.Millisecond
	// accountPeriod is how often an account without a limit is asked whether it has one now.
	accountPeriod = time.Minute
)

// measurer is what one measurement leaves to the next. Only one runs at a time.
type measurer struct {
	accountAt      time.Time
	accountLimited bool
	accountDenied  bool
	// lastSeq is by stream name, and gone has the streams that were found missing.
	lastSeq map[string]uint64
	gone    map[string]error
	claims  claimReader
}

// Missing says which stream has been deleted, or gives nil. It waits a moment
// at most for the server.
func (s *Store) Missing() error {
	if s.space.olderThan(measurePeriod) {
		s.awaitMeasurement(context.Background(), s.measureSoon(), 250*time.Millisecond)
	}
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	return s.space.missing
}

// deleted gives the cause of an error if that is a missing stream, and else nil.
func (s *Store) deleted(ctx context.Context, err error) error {
	if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrNoStreamResponse) {
		return nil
	}
	s.space.mu.Lock()
	s.space.measuredAt = time.Time{}
	s.space.mu.Unlock()
	s.awaitMeasurement(ctx, s.measureSoon(), time.Second)
	return s.Missing()
}

// awaitMeasurement gives up quietly: the last measurement then stands.
func (s *Store) awaitMeasurement(ctx context.Context, done <-chan struct{}, patience time.Duration) {
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(patience):
	}
}

// measureSoon asks for a measurement that begins after this call, and gives a
// channel that is closed at its end. Callers that come together share one.
func (s *Store) measureSoon() <-chan struct{} {
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	return s.measureSoonLocked()
}

// measureForAdmission is measureSoon, but a busy store without limits takes the
// last measurement if that began only just now.
func (s *Store) measureForAdmission(busy bool) <-chan struct{} {
	sp, limited := &s.space, s.space.isLimited()
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if busy && !limited && time.Since(sp.lastAt) < busyPeriod {
		return sp.last
	}
	return s.measureSoonLocked()
}

func (s *Store) measureSoonLocked() <-chan struct{} {
	sp := &s.space
	if sp.next == nil {
		sp.next = make(chan struct{})
	}
	if !sp.measuring {
		sp.measuring = true
		go s.measureAll()
	}
	return sp.next
}

func (s *Store) measureAll() {
	sp := &s.space
	for {
		sp.mu.Lock()
		done := sp.next
		if sp.next, sp.measuring = nil, done != nil; done != nil {
			sp.last, sp.lastAt = done, time.Now()
		}
		sp.mu.Unlock()
		if done == nil {
			return
		}
		// A limit that is news needs the claims too.
		if was := sp.isLimited(); s.measure(context.Background(), was) && !was {
			s.measure(context.Background(), true)
		}
		close(done)
	}
}

// measure reads the claims before the sizes, so that a watch which ends in
// between is counted twice and never not at all. What can't be read stays as
// it was. It reports whether there are limits.
func (s *Store) measure(ctx context.Context, limited bool) bool {
	m, sp, began := &s.measurer, &s.space, time.Now()
	streams := s.streams()
	all := limited || len(m.gone) > 0 || sp.olderThan(measurePeriod)
	if !all {
		streams = streams[:1] // admitting reads the others anyway
	}
	if limited {
		s.readClaims(ctx)
	}
	sp.mu.Lock()
	before := sp.gauges
	sp.mu.Unlock()
	account, known := s.accountFill(ctx)
	var missing error
	for i, st := range streams {
		info := s.inspect(ctx, st.name)
		if missing == nil {
			missing = m.gone[st.name]
		}
		if info != nil && known && i < len(before) {
			sp.mu.Lock()
			sp.gauges[i].fill, sp.gauges[i].counted = fillOf(info).within(account), before[i].stored
			sp.mu.Unlock()
		}
	}
	sp.mu.Lock()
	if sp.missing = missing; all {
		sp.measuredAt = began
	}
	sp.mu.Unlock()
	return sp.isLimited()
}

// inspect gives a stream's info, or nil. It notes a stream that is gone, and
// keeps one with a limit from dropping what it holds.
func (s *Store) inspect(ctx context.Context, name string) *jetstream.StreamInfo {
	m := &s.measurer
	found, err := s.fresh(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		m.gone[name] = fmt.Errorf("the stream %s has been deleted: restore it, or restart the daemons to make it again", name)
	}
	if err != nil {
		return nil
	}
	info := found.CachedInfo()
	if m.gone[name] != nil && info.State.LastSeq < m.lastSeq[name] && (name == s.index.name || name == s.keys.name) {
		// This process follows these two by sequence, and would pass over their new records.
		m.gone[name] = fmt.Errorf("the stream %s has been deleted and made again: restart this daemon", name)
		return nil
	}
	delete(m.gone, name)
	m.lastSeq[name] = info.State.LastSeq
	if want := info.Config; fillOf(info).size > 0 && want.Discard != jetstream.DiscardNew {
		want.Discard = jetstream.DiscardNew
		_ = s.update(ctx, want) // the next measurement tries again
	}
	return info
}

// accountFill gives what the account leaves to each copy of a stream, and false
// if that is not known at the moment.
func (s *Store) accountFill(ctx context.Context) (f fill, known bool) {
	m := &s.measurer
	if m.accountDenied || !m.accountLimited && time.Since(m.accountAt) < accountPeriod {
		return fill{}, true
	}
	others := s.cfg.Account.claimedBesides(s)
	tier, copies, err := s.account(ctx)
	if err != nil {
		m.accountDenied = errors.Is(err, fs.ErrPermission) // each denial is in the server's log
		return fill{}, !m.accountLimited
	}
	m.accountAt, m.accountLimited = time.Now(), tier.Limits.MaxStore > 0
	if !m.accountLimited {
		return fill{}, true
	}
	size := tier.Limits.MaxStore / copies
	return fill{limit: "the account's limit on storage", size: size, free: size - int64(tier.Store)/int64(s.copies.Load()) - others}, true
}

// account gives the account's limits for these streams, and how many times a
// stream's bytes count against them.
func (s *Store) account(ctx context.Context) (tier jetstream.Tier, copies int64, err error) {
	var info *jetstream.AccountInfo
	err = s.call(ctx, "API.INFO", func(ctx context.Context) (err error) {
		info, err = s.link.JS.AccountInfo(ctx)
		return err
	})
	if err != nil {
		return tier, 1, err
	}
	copies = int64(s.copies.Load())
	if tier, tiered := info.Tiers[fmt.Sprintf("R%d", copies)]; tiered {
		return tier, 1, nil
	}
	return info.Tier, copies, nil
}
