package kv

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/eventually"
	"github.com/watcherctl/watcherctl/internal/natstest"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/internal/feedtest"
)

// fixture is a bucket that leaves no markers.
type fixture struct {
	*testing.T
	js     jetstream.JetStream
	bucket jetstream.KeyValue
	stream jetstream.Stream
	start  func(bucket, key, cursor string) *feedtest.Watch
}

func newFixture(t *testing.T, pairs ...string) *fixture {
	t.Parallel()
	l := feedtest.Link(t, natstest.Start(t, "").Connect(t))
	r := &fixture{T: t, js: l.JS}
	r.bucket, r.start = setUpOn(t, l, jetstream.KeyValueConfig{Bucket: "jobs"}, pairs...)
	r.stream = feedtest.Must(l.JS.Stream(t.Context(), "KV_jobs"))(t)
	return r
}

func (r *fixture) watch(key, cursor string) *feedtest.Watch { return r.start("jobs", key, cursor) }

func (r *fixture) put(key, value string) {
	feedtest.Must(r.bucket.PutString(r.Context(), key, value))(r)
}

func (r *fixture) purge(key string) {
	feedtest.Check(r, r.stream.Purge(r.Context(), jetstream.WithPurgeSubject("$KV.jobs."+key)))
}

const life = 100 * time.Millisecond

// expire gives the bucket a time to live, and waits until a key has run out.
func (r *fixture) expire(key string) {
	feedtest.Must(r.js.UpdateKeyValue(r.Context(), jetstream.KeyValueConfig{Bucket: "jobs", TTL: life}))(r)
	eventually.True(r, "the key to expire", func() bool {
		_, err := r.bucket.Get(r.Context(), key)
		return errors.Is(err, jetstream.ErrKeyNotFound)
	})
}

// wantGone drains a watch, which must report just these keys as deleted.
func (r *fixture) wantGone(w *feedtest.Watch, keys string) (last *kind.Answer) {
	r.Helper()
	w.Drain()
	for _, key := range strings.Fields(keys) {
		signal := w.Next()
		if last = signal.Answer; last == nil || last.Values["deleted"] != kind.Bool(true) || last.Values["key"] != kind.Text(key) {
			r.Fatalf("got %+v with %+v, want %s deleted", signal, last, key)
		}
	}
	w.Expect("drained")
	return last
}

func TestADrainFindsAnExpiry(t *testing.T) {
	r := newFixture(t, "lease", "held")
	w := r.watch("lease", "")
	stored := w.Expect("up held").Answer.At
	held := w.Cursor
	w.Quiet()
	r.expire("lease")
	resumed := r.watch("lease", held)
	resumed.Expect("up")
	for _, w := range []*feedtest.Watch{w, resumed} {
		if a := r.wantGone(w, "lease"); !a.At.Equal(stored.Add(life)) || a.Values["revision"] != kind.Int(1) {
			t.Errorf("got %+v for a value stored at %v", a, stored)
		}
		w.Quiet()
	}
	again := r.watch("lease", w.Cursor)
	again.Expect("up")
	again.Quiet()
}

func TestAKeySetAgainAfterItExpiredIsAGap(t *testing.T) {
	r := newFixture(t, "lease", "held")
	w := r.watch("lease", "")
	w.Expect("up held")
	r.expire("lease")
	w.Close()
	w = r.watch("lease", w.Cursor)
	w.Expect("up")
	r.put("lease", "again")
	w.Expect("gap")
}

func TestWatchesThatResumeInOnePassHearThatTheKeyExpired(t *testing.T) {
	r := newFixture(t, "lease", "held")
	first := r.watch("lease", "")
	stored := first.Expect("up held").Answer.At
	first.Close()
	r.expire("lease")
	const longer = 3 * time.Second // for which the new value stays
	time.Sleep(time.Until(stored.Add(longer + life)))
	feedtest.Must(r.js.UpdateKeyValue(r.Context(), jetstream.KeyValueConfig{Bucket: "jobs", TTL: longer}))(r)
	r.put("lease", "again")
	watches := make([]*feedtest.Watch, 20)
	for i := range watches {
		watches[i] = r.watch("lease", first.Cursor)
	}
	for _, w := range watches {
		w.Expect("up gap")
	}
}

func TestADrainFindsPurgedKeys(t *testing.T) {
	r := newFixture(t, "k.a", "a", "k.b", "b", "k.c", "c", "k.d", "d")
	w := r.watch("k.*", "")
	w.Expect("up a b c d")
	feedtest.Check(t, r.bucket.Delete(t.Context(), "k.d"))
	w.Next()
	r.purge("k.b")
	r.purge("k.d")
	if a := r.wantGone(w, "k.b"); !a.At.IsZero() {
		t.Errorf("a purge has the time %v", a.At)
	}
	feedtest.Check(t, r.stream.Purge(t.Context()))
	resumed := r.watch("k.*", w.Cursor)
	resumed.Expect("up")
	r.wantGone(resumed, "k.a k.c")
	r.wantGone(w, "k.a k.c")
}

func TestAResumeRecallsTheKeysThatItsCursorDoesNotName(t *testing.T) {
	r := newFixture(t)
	w := r.watch("k.>", "")
	w.Expect("up")
	for i := range 100 {
		r.put(fmt.Sprint("k.", i), "v")
		w.Expect("v")
	}
	if len(w.Cursor) > 600 {
		t.Errorf("the cursor has %d bytes", len(w.Cursor))
	}
	r.purge("k.99")
	resumed := r.watch("k.>", w.Cursor)
	resumed.Expect("up")
	r.wantGone(resumed, "k.99")
	released := r.watch("k.>", strings.Join(strings.Fields(w.Cursor)[:3], " "))
	released.Expect("up")
	released.Quiet()
	r.purge("k.3")
	r.wantGone(resumed, "k.3")
	r.wantGone(released, "k.3")
	r.wantGone(w, "k.3 k.99")
}

func TestABusyNeighbourIsNeitherAGapNorADelete(t *testing.T) {
	r := newFixture(t, "a", "1")
	w, unset := r.watch("a", ""), r.watch("unset", "")
	w.Expect("up 1")
	unset.Expect("up")
	w.Quiet()
	for range 20 {
		r.put("other", "x")
		r.put("other", "y")
		r.put("a", "2")
		w.Expect("2")
		w.Quiet()
		unset.Quiet()
	}
}
