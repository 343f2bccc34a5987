package store

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/eventually"
)

const roundSize = 2 * minBatch

// ending is what came of one watch's Finish.
type ending struct {
	ledger    *ledger
	published bool
	err       error
}

// batchingStore has roundSize submissions, with the keys k0, k1 and so on.
func (r *rig) batchingStore() (*Store, []*ending) {
	s := r.openEmbedded()
	endings := make([]*ending, roundSize)
	for i := range endings {
		endings[i] = &ending{ledger: r.admit(s, fmt.Sprint("k", i)).ledger("a")}
	}
	return s, endings
}

// finishTogether ends all the watches in one round.
func (r *rig) finishTogether(s *Store, endings []*ending) {
	b := s.records.batcher
	b.enqueue(nil) // a round is under way
	var finishing sync.WaitGroup
	for _, e := range endings {
		finishing.Go(func() {
			e.published, e.err = e.ledger.Finish(r.ctx, entryOf(1, e.ledger.id()), receiptOf(e.ledger.id()))
		})
	}
	eventually.True(r.T, "all writes wait", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return len(b.queue) == len(endings)
	})
	b.sent()
	finishing.Wait()
}

func TestABatchStoresAndAnnouncesEachEndingOnce(t *testing.T) {
	r := newRig(t)
	s, endings := r.batchingStore()
	heard, err := r.link.Conn.SubscribeSync("watch.*.a.*")
	r.want(err, nil)
	r.finishTogether(s, endings)
	for range endings {
		entry, err := heard.NextMsgWithContext(r.ctx)
		r.want(err, nil)
		receipt, err := heard.NextMsgWithContext(r.ctx)
		r.want(err, nil)
		id := entry.Subject[len("watch.ledger."):]
		if string(entry.Data) != string(entryOf(1, id).Raw) || string(receipt.Data) != string(receiptOf(id).Raw) || receipt.Subject != "watch.receipt."+id {
			t.Errorf("heard %s on %s, and then %s on %s", entry.Data, entry.Subject, receipt.Data, receipt.Subject)
		}
	}
	for _, e := range endings {
		if r.want(e.err, nil); !e.published {
			t.Errorf("the receipt of %s was left for a second write", e.ledger.id())
		}
		// Each writer has the sequence of its own entry.
		r.want(e.ledger.Append(r.ctx, entryOf(2, "")), nil)
	}
	if stored := r.stream("WATCH").State.Msgs; stored != 3*roundSize {
		t.Errorf("%d messages are stored, want %d", stored, 3*roundSize)
	}
}

func TestAStaleFenceInABatchStopsOnlyItsWriter(t *testing.T) {
	r := newRig(t)
	s, endings := r.batchingStore()
	r.want(r.ledger(r.open(), "k0").Append(r.ctx, entryOf(1, "a rival's")), nil)
	r.finishTogether(s, endings)
	r.want(endings[0].err, engine.ErrFenced)
	for _, e := range endings[1:] {
		r.want(e.err, nil)
	}
	_, err := s.Receipt(r.ctx, "a.k0")
	r.want(err, ErrNotFound)
	if stored := r.stream("WATCH").State.Msgs; stored != roundSize {
		t.Errorf("%d messages are stored, want an entry for each of %d watches", stored, roundSize)
	}
}

func TestABatchWhoseAnswerWasLostIsStoredOnce(t *testing.T) {
	r := newRig(t)
	s, endings := r.batchingStore()
	r.finishTogether(s, endings)
	for _, e := range endings {
		e.ledger.entry.Store(0)
	}
	r.finishTogether(s, endings)
	for _, e := range endings {
		r.want(e.err, nil)
		r.want(e.ledger.Publish(r.ctx, receiptOf(e.ledger.id())), nil)
	}
	if stored := r.stream("WATCH").State.Msgs; stored != 2*roundSize {
		t.Errorf("%d messages are stored, want %d", stored, 2*roundSize)
	}
}

func TestAUsersStreamOfReceiptsGetsThemAllUnderLoad(t *testing.T) {
	r := newRig(t)
	s, endings := r.batchingStore()
	_, err := r.link.JS.CreateStream(r.ctx, jetstream.StreamConfig{Name: "MINE", Subjects: []string{"watch.receipt.a.*"}})
	r.want(err, nil)
	r.finishTogether(s, endings)
	for _, e := range endings {
		if r.want(e.err, nil); !e.published {
			r.want(e.ledger.Publish(r.ctx, receiptOf(e.ledger.id())), nil)
		}
	}
	eventually.True(t, "the stream has every receipt", func() bool { return r.stream("MINE").State.Msgs == roundSize })
}

func TestWritesThatComeWhileABatchBeginsJoinIt(t *testing.T) {
	r := newRig(t)
	b := r.openEmbedded().records.batcher
	b.enqueue(nil) // stands for the batch
	writes := make([]*write, roundSize)
	for i := range writes {
		writes[i] = b.enqueue([]*nats.Msg{{Subject: fmt.Sprint("watch.sys.put.ledger.a.k", i)}})
	}
	b.queue = b.queue[minBatch:]
	b.sendBatch(slices.Clone(writes[:minBatch]))
	for i, w := range writes {
		result := <-w.result
		r.want(result.err, nil)
		stored, err := b.store.last(r.ctx, b.store.records, fmt.Sprint("watch.ledger.a.k", i))
		r.want(err, nil)
		if place := stored.Header.Get("Nats-Batch-Sequence"); stored.Sequence != result.seq || place != strconv.Itoa(i+1) {
			t.Errorf("write %d was told %d, and is stored at %d as message %q of its batch", i, result.seq, stored.Sequence, place)
		}
	}
}
