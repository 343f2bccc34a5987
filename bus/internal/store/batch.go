package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A server that syncs every write syncs an atomic batch once, and checks each
// message's own fence. It acknowledges and announces them only after that sync.
const (
	// minBatch is the fewest messages that repay the files in which the server stages a batch.
	minBatch = 12
	// A batch takes no further write once it has maxBatch messages or maxBatchBytes.
	maxBatch      = 512
	maxBatchBytes = 4 << 20
	// keysPause lets the records of finished keys gather. No client waits for those.
	keysPause = 150 * time.Millisecond
)

// batcher sends one stream's writes in rounds. A write that finds the stream idle
// goes at once. Those that come during a round make up the next: a batch if they
// are many, and otherwise each by itself.
type batcher struct {
	store *Store
	// announces is true for the stream that republishes what it stores.
	announces bool
	// pause is the time between a round and the next.
	pause time.Duration
	// captured is the last answer of isCaptured. Only the batch under way uses it.
	captured bool

	mu    sync.Mutex
	queue []*write
	// sending counts the writes or the batch of the round under way.
	sending int
}

// write is a message, and perhaps a second one that may be stored only with it.
type write struct {
	messages []*nats.Msg
	result   chan writeResult
}

// writeResult has the first message's sequence or an error, or neither if the write must go by itself.
type writeResult struct {
	seq uint64
	err error
}

// put stores the first of the messages. all is true if the second was stored too.
func (b *batcher) put(ctx context.Context, messages []*nats.Msg) (seq uint64, all bool, err error) {
	if w := b.enqueue(messages); w != nil {
		var r writeResult
		select {
		case r = <-w.result:
		case <-ctx.Done():
			if b.dequeue(w) {
				return 0, false, ctx.Err()
			}
			r = <-w.result
		}
		if r != (writeResult{}) {
			return r.seq, r.err == nil, r.err
		}
	}
	defer b.sent()
	seq, err = b.store.putAlone(ctx, messages[0])
	return seq, false, err
}

// enqueue gives nil if the write may go at once.
func (b *batcher) enqueue(messages []*nats.Msg) *write {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sending == 0 {
		b.sending++
		return nil
	}
	w := &write{messages, make(chan writeResult, 1)}
	b.queue = append(b.queue, w)
	return w
}

// dequeue reports whether the write was still waiting for its round.
func (b *batcher) dequeue(w *write) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.queue, w)
	if i >= 0 {
		b.queue = slices.Delete(b.queue, i, i+1)
	}
	return i >= 0
}

// sent starts the next round, once all of this one is answered.
func (b *batcher) sent() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sending == 1 && b.pause > 0 {
		time.AfterFunc(b.pause, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.startRound()
		})
	} else if b.sending--; b.sending == 0 {
		b.startRound()
	}
}

// startRound needs the lock.
func (b *batcher) startRound() {
	b.sending = 0
	round := b.fill(nil)
	if len(messagesOf(round)) < minBatch {
		b.releaseSingly(round)
		return
	}
	b.sending++
	go b.sendBatch(round)
}

// fill moves writes from the queue to a round until that is full. It needs the lock.
func (b *batcher) fill(round []*write) []*write {
	var count, size int
	tally := func(w *write) {
		for _, msg := range w.messages {
			count, size = count+1, size+len(msg.Data)
		}
	}
	for _, w := range round {
		tally(w)
	}
	taken := 0
	for ; taken < len(b.queue) && count < maxBatch && size < maxBatchBytes; taken++ {
		tally(b.queue[taken])
	}
	round = append(round, b.queue[:taken]...)
	b.queue = slices.Delete(b.queue, 0, taken)
	return round
}

func messagesOf(round []*write) (messages []*nats.Msg) {
	for _, w := range round {
		messages = append(messages, w.messages...)
	}
	return messages
}

// releaseSingly needs the lock.
func (b *batcher) releaseSingly(round []*write) {
	b.sending += len(round)
	for _, w := range round {
		w.result <- writeResult{}
	}
}

func (b *batcher) sendBatch(round []*write) {
	defer b.sent()
	var last uint64
	err := b.store.call(context.Background(), round[0].messages[0].Subject, func(ctx context.Context) (err error) {
		// The server takes about as long to begin a batch as to store it. Writes that come meanwhile join it.
		last, err = b.commit(ctx, round[0].messages[0], func() []*nats.Msg {
			b.mu.Lock()
			defer b.mu.Unlock()
			round = b.fill(round)
			return messagesOf(round)[1:]
		})
		return err
	})
	if errors.Is(err, errNoBatch) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.releaseSingly(round)
		return
	}
	seq := last - uint64(len(messagesOf(round))) + 1
	for _, w := range round {
		if err != nil {
			w.result <- writeResult{err: fmt.Errorf("storing %s: %w", w.messages[0].Subject, err)}
		} else {
			w.result <- writeResult{seq: seq}
		}
		seq += uint64(len(w.messages))
	}
}
