package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The server keeps a stream in blocks of 8 MB, and drops a block's table of
// subjects after two idle minutes. A fence on an entry there then has the block
// read again, which holds up every write to the stream for tens of milliseconds.
const (
	// WarmPeriod is how often Warm must be called.
	WarmPeriod = 90 * time.Second
	// span is a run of messages that, at their usual sizes, lies in two blocks at most.
	span = 1024
	// maxTouches bounds the requests, and the tables that the server keeps for us.
	maxTouches = 2000
	// A touch that takes longer than this has found its block cold.
	coldAfter = 5 * time.Millisecond
)

// ledgerEnds has the places in the stream where the ledgers end that are kept warm.
type ledgerEnds struct {
	mu    sync.Mutex
	spans map[uint64]ends
}

// ends counts those in one span. None is before first or after last.
type ends struct {
	first, last uint64
	count       int
}

// count adds an end, or with -1 takes one away. It needs the lock.
func (e *ledgerEnds) count(seq uint64, change int) {
	switch was := e.spans[seq/span]; {
	case seq == 0: // the watch has not started
	case was.count+change == 0:
		delete(e.spans, seq/span)
	default:
		e.spans[seq/span] = ends{min(cmp.Or(was.first, seq), seq), max(was.last, seq), was.count + change}
	}
}

// KeepWarm says whether Warm is to cover the submission's ledgers.
func (h *Handle) KeepWarm(on bool) {
	e, change := &h.store.ends, -1
	if on {
		change = 1
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := 0; i < len(h.ledgers) && h.warm != on; i++ {
		e.count(h.ledgers[i].entry.Load(), change)
	}
	h.warm = on
}

// moveEnd takes note of a stored entry.
func (l *ledger) moveEnd(seq uint64) {
	e := &l.handle.store.ends
	e.mu.Lock()
	defer e.mu.Unlock()
	if was := l.entry.Swap(seq); l.handle.warm {
		e.count(was, -1)
		e.count(seq, 1)
	}
}

// touches gives a sequence in each block that has an end, the newest first.
func (e *ledgerEnds) touches() (seqs []uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(e.spans))) {
		// No block fits between two touches that are little more than a span apart.
		in := e.spans[key]
		if in.last != in.first && (len(seqs) == 0 || seqs[len(seqs)-1]-in.first > span+span/4) {
			seqs = append(seqs, in.last)
		}
		seqs = append(seqs, in.first)
	}
	return seqs[:min(len(seqs), maxTouches)]
}

// Warm keeps the tables of those blocks in the server's memory. It searches each
// for a subject that no record has, which reads no message.
func (s *Store) Warm(ctx context.Context) error {
	nothing := s.prefix.Sys("nothing")
	for _, seq := range s.ends.touches() {
		began := time.Now()
		_, err := s.get(ctx, s.records, nothing, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return s.records.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(nothing))
		})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if time.Since(began) > coldAfter {
			time.Sleep(4 * coldAfter) // for the writes that it held up
		}
	}
	return nil
}
