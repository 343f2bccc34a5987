package store

import (
	"context"
	"sync"
)

// ownKeys remembers the latest keys that this process has recorded as finished. While
// no other writes to their stream, its last sequence shows that a key is still free.
// One request for that serves many admissions.
type ownKeys struct {
	mu     sync.Mutex
	recent [2048]ownKey
	// reached is a sequence that the stream has had.
	reached uint64
	// next is the request that is to be sent next, if any.
	next       *seqRequest
	requesting bool
}

type ownKey struct {
	seq uint64
	key string
}

type seqRequest struct {
	done chan struct{}
	seq  uint64
	err  error
}

func (k *ownKeys) add(seq uint64, key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.recent[seq%uint64(len(k.recent))], k.reached = ownKey{seq, key}, max(k.reached, seq)
}

func (k *ownKeys) lastKnown() uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.reached
}

// unfinishedSince reports whether it is certain that a key's record was not written
// between a sequence and this call.
func (s *Store) unfinishedSince(ctx context.Context, key string, after uint64) bool {
	k := s.ownKeys
	k.mu.Lock()
	if k.next == nil {
		k.next = &seqRequest{done: make(chan struct{})}
	}
	q := k.next
	if !k.requesting {
		k.requesting = true
		go s.requestLastKeys()
	}
	k.mu.Unlock()
	select {
	case <-q.done:
	case <-ctx.Done():
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for seq := after + 1; seq <= q.seq; seq++ {
		if own := k.recent[seq%uint64(len(k.recent))]; own.seq != seq || own.key == key {
			return false
		}
	}
	return q.err == nil && q.seq >= after
}

func (s *Store) requestLastKeys() {
	k := s.ownKeys
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.next != nil {
		q := k.next
		k.next = nil
		k.mu.Unlock()
		q.seq, q.err = s.lastSeq(context.Background(), s.keys)
		k.mu.Lock()
		k.reached = max(k.reached, q.seq)
		close(q.done)
	}
	k.requesting = false
}
