package store

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"unique"

	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// Listener hears what changes in the index.
type Listener struct {
	Admitted func(*Submission)
	Ordered  func(key, name string, orders []terms.Order)
	Retired  func(key string, seq uint64)
	// Unusable hears of a record that is skipped.
	Unusable func(error)
}

// Follower reads the index as it grows. It holds no consumer between
// calls, so a restart or an election can't make it miss a record. It is not
// safe for concurrent use.
type Follower struct {
	store       *Store
	listener    Listener
	work, dones place
}

// place is how far a stream has been read, and how far the last reading went.
type place struct{ seq, advanced uint64 }

// follow scans at once if the last reading found a backlog.
func (p *place) follow(ctx context.Context, s *Store, st stream, filter string, visit visitor) error {
	from := p.seq
	defer func() { p.advanced = p.seq - from }()
	advance := func(subject string, data []byte, seq uint64) {
		p.seq = seq
		visit(subject, data, seq)
	}
	if p.advanced >= backlog {
		return s.scan(ctx, st, filter, start{after: from}, 0, advance)
	}
	return s.tail(ctx, st, filter, from, advance)
}

// indexed is the subject of a record in the index, taken apart.
type indexed struct {
	kind, key, name string
	submissionSeq   uint64
}

const submissionRecord = "work.file"

func parseIndexed(subject string) indexed {
	// PREFIX.sys.index.GROUP.KIND.KEY[.SEQ.NAME]
	tokens := strings.Split(subject, ".")
	if len(tokens) < 6 {
		return indexed{}
	}
	r := indexed{kind: tokens[3] + "." + tokens[4], key: tokens[5]}
	if len(tokens) == 8 {
		r.submissionSeq, _ = strconv.ParseUint(tokens[6], 10, 64)
		r.name = tokens[7]
	}
	return r
}

// Follow tells the listener of every open submission, and deletes the records that
// crashes and races have left behind without one. With keep, the next LoadMany
// starts from what was read.
func (s *Store) Follow(ctx context.Context, listener Listener, keep bool) (*Follower, error) {
	f := &Follower{store: s, listener: listener}
	var err error
	if f.dones.seq, err = s.lastSeq(ctx, s.keys); err != nil {
		return nil, err
	}
	open := map[uint64]bool{}
	var orphans []uint64
	kept := &bundleSet{bundles: map[string]*Bundle{}}
	err = s.scan(ctx, s.index, s.prefix.Sys("index", ">"), start{}, 0, func(subject string, data []byte, seq uint64) {
		// A submission comes before its other records.
		if r := parseIndexed(subject); r.kind == submissionRecord {
			open[seq] = true
			if submission := f.notify(r, data, seq); keep && submission != nil {
				submission.Contract = unique.Make(submission.Contract).Value() // many share a text, and all are held at once
				kept.bundles[submission.Key] = &Bundle{store: s, seq: seq, submission: submission, messages: make([]bundled, 0, 2)}
			}
		} else if r.submissionSeq != 0 && !open[r.submissionSeq] {
			orphans = append(orphans, seq)
		} else {
			kept.put(r, data, seq)
		}
		f.work.seq, kept.reached = seq, seq
	})
	if err == nil && len(kept.bundles) > 0 {
		s.prefetched.Store(kept)
	}
	if len(open) > 0 {
		// Some of them may be half retired.
		f.dones.seq -= min(f.dones.seq, maxRetiring)
	}
	for i := 0; err == nil && i < len(orphans); i++ {
		err = s.remove(ctx, s.index, orphans[i])
	}
	return f, err
}

// CatchUp tells the listener of what was stored since the last call.
func (f *Follower) CatchUp(ctx context.Context) error {
	s := f.store
	err := f.work.follow(ctx, s, s.index, s.prefix.Sys("index", "work", ">"), func(subject string, data []byte, seq uint64) {
		f.notify(parseIndexed(subject), data, seq)
	})
	if err != nil {
		return err
	}
	return f.dones.follow(ctx, s, s.keys, s.doneSubject("*"), func(_ string, data []byte, _ uint64) {
		var done finished
		if plainjson.Unmarshal(data, &done) == nil {
			f.listener.Retired(done.Key, done.Seq)
		}
	})
}

// notify passes a record to the listener, and returns it if it is a usable submission.
func (f *Follower) notify(r indexed, data []byte, seq uint64) (submission *Submission) {
	var err error
	switch r.kind {
	case submissionRecord:
		if submission, err = decodeSubmission(data, seq); err == nil {
			f.listener.Admitted(submission)
		}
	case ordersRecord:
		var orders []terms.Order
		if err = json.Unmarshal(data, &orders); err == nil {
			f.listener.Ordered(r.key, r.name, orders)
		}
	}
	if err != nil {
		f.listener.Unusable(err)
	}
	return submission
}
