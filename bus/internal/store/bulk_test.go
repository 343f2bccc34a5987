package store

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

func (r *rig) loadMany(s *Store, keys []string) (many map[string]*Bundle) {
	r.Helper()
	r.want(Retry(r.ctx, DefaultLife, func() (err error) {
		many, err = s.LoadMany(r.ctx, keys)
		return err
	}), nil)
	return many
}

func TestLoadManyEqualsLoad(t *testing.T) {
	r := newRig(t)
	s := r.openEmbedded()
	var keys []string
	var submissions []*Loaded
	for i := range 210 {
		keys = append(keys, fmt.Sprint("k", i))
		submissions = append(submissions, r.admit(s, keys[i]))
	}
	write := func(seq int) {
		for i, loaded := range submissions {
			name := []string{"a", "b"}[i%2]
			l := loaded.Past[name].Ledger
			if seq <= i%4 {
				r.want(l.Append(r.ctx, entryOf(seq, keys[i])), nil)
				r.want(l.Save(r.ctx, fmt.Append(nil, keys[i], seq)), nil)
			}
			if i%5 == 0 {
				r.want(l.Delivered(r.ctx, int64(i+seq)), nil)
				order := terms.Order{Verb: terms.Pause, RequestID: fmt.Sprint(keys[i], seq)}
				_, err := s.AddOrder(r.ctx, loaded.Submission, name, order, 0, func([]terms.Order) error { return nil })
				r.want(err, nil)
			}
		}
	}
	write(1)
	r.want(r.admit(s, "finished").Handle.Retire(r.ctx), nil)
	half := r.admit(s, "half") // a crash cuts its retirement short
	_, err := s.putFinished(r.ctx, finished{Format: format, Key: half.Key, Digest: half.Digest, Seq: half.Seq})
	r.want(err, nil)
	_, err = s.Follow(r.ctx, Listener{Admitted: func(*Submission) {}}, true)
	r.want(err, nil)
	write(2)
	write(3)
	r.admit(s, "late")
	keys = append(keys, "late")

	for _, from := range []string{"what Follow kept", "nothing"} {
		many := r.loadMany(s, append(keys, "finished", "half"))
		for _, key := range keys {
			one, err := s.Load(r.ctx, key)
			r.want(err, nil)
			if got := many[key].Decode(); !reflect.DeepEqual(got, one) {
				t.Fatalf("%s, from %s: LoadMany gave %+v, and Load %+v", key, from, got, one)
			}
		}
		if many["finished"].Decode() != nil || many["half"].Decode() != nil {
			t.Errorf("from %s: a finished submission was loaded", from)
		}
	}
}

func TestANewerRecordOfOrdersReplacesTheOlder(t *testing.T) {
	loaded := new(Store).Fresh(submissionOf("k", "digest"))
	for _, orders := range [][]terms.Order{{{Seq: 1, Verb: terms.Extend, MaxPolls: 5}}, {{Seq: 2, Verb: terms.Extend, Timeout: time.Minute}}} {
		data, _ := json.Marshal(orders)
		if err := loaded.addRecord(loaded.ledger("a"), ordersRecord, data, 1); err != nil || !reflect.DeepEqual(loaded.Past["a"].Orders, orders) {
			t.Errorf("got %+v, %v; want %+v", loaded.Past["a"].Orders, err, orders)
		}
	}
}

// A watch resumes from its last entry, so that one is always decoded.
func TestOnlyAFollowedStartedEntryIsLeftUndecoded(t *testing.T) {
	r := newRig(t)
	s := r.open()
	started := &record.Entry{Raw: []byte(`{"type":"entry","v":1,"seq":1,"kind":"started","resume":{}}`)}
	keys := make([]string, 200)
	for i, ledger := range [][]*record.Entry{{started}, {started, entryOf(2, "last")}, {started, {Raw: []byte("junk")}}} {
		keys[i] = fmt.Sprint("k", i)
		l := r.admit(s, keys[i]).Past["a"].Ledger
		for _, entry := range ledger {
			r.want(l.Append(r.ctx, entry), nil)
		}
	}
	many := r.loadMany(s, keys)
	if alone := many["k0"].Decode().Past["a"].Entries; len(alone) != 1 || alone[0].Resume == nil {
		t.Errorf("a lone started entry gave %+v", alone)
	}
	followed := many["k1"].Decode().Past["a"]
	if len(followed.Entries) != 2 || followed.Entries[0].Resume != nil || followed.Entries[1].Message != "last" {
		t.Errorf("a followed one gave %+v", followed.Entries)
	}
	r.want(followed.Ledger.Append(r.ctx, entryOf(3, "the fence is at the last")), nil)
	if got := many["k2"].Decode(); got != nil {
		t.Errorf("one that only junk follows gave %+v, where Load is needed", got)
	}
}

func TestLoadingAndFollowingNeedNoConsumerOnTheKeys(t *testing.T) {
	r := newRigOn(t, `no_auth_user: d
authorization { users: [{user: d, password: p, permissions: {publish: {deny: "$JS.API.CONSUMER.*.WATCH_KEYS.>"}}}] }`)
	s, retirements := r.open(), 0
	follower, err := s.Follow(r.ctx, Listener{Admitted: func(*Submission) {}, Retired: func(string, uint64) { retirements++ }}, false)
	r.want(err, nil)
	for i := range 2 * backlog {
		r.want(r.admit(s, fmt.Sprint("done", i)).Handle.Retire(r.ctx), nil)
	}
	var keys []string
	for i := range 210 {
		keys = append(keys, r.admit(s, fmt.Sprint("k", i)).Key)
	}
	r.want(follower.CatchUp(r.ctx), nil)
	if loaded := len(r.loadMany(s, keys)); loaded != len(keys) || retirements != 2*backlog {
		t.Errorf("%d submissions were loaded together, and %d retirements were heard of", loaded, retirements)
	}
}

func TestAFewHundredReplicatedSubmissionsAreLoadedSingly(t *testing.T) {
	r := newRig(t)
	s := r.open()
	keys := make([]string, 500)
	for i := range keys {
		keys[i] = fmt.Sprint("k", i)
	}
	if r.loadMany(s, keys) == nil {
		t.Error("with one replica, they were not loaded together")
	}
	if s.copies.Store(3); r.loadMany(s, keys) != nil {
		t.Error("with three replicas, they were loaded together")
	}
}
