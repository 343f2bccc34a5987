package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/record"
)

// The records that the index holds for each watch of an open submission.
const (
	ordersRecord    = "work.orders"
	progressRecord  = "own.progress"
	deliveredRecord = "own.delivered"
)

// Handle lets a process write to an open submission. It has the fences of its ledgers.
type Handle struct {
	store       *Store
	key, digest string
	traceparent string
	run         bool
	// warm is guarded by the lock of the store's ledgerEnds.
	warm    bool
	seq     uint64
	ledgers []ledger
}

// Loaded is a submission with everything that is stored of its watches.
type Loaded struct {
	*Submission
	Handle *Handle
	Past   map[string]engine.Past
}

// subject holds the submission's Seq, so that a leftover never reaches a later submission
// with the same key.
func (h *Handle) subject(kind, name string) string {
	return h.store.prefix.Sys("index", kind, h.key, strconv.FormatUint(h.seq, 10), name)
}

// Fresh is Load for a submission that was admitted just now. If that is wrong, the
// first write is fenced.
func (s *Store) Fresh(sub *Submission) *Loaded {
	handle := &Handle{store: s, key: sub.Key, digest: sub.Digest, traceparent: sub.Traceparent, run: sub.Run, seq: sub.Seq, ledgers: make([]ledger, len(sub.Watches))}
	loaded := &Loaded{Submission: sub, Handle: handle, Past: make(map[string]engine.Past, len(sub.Watches))}
	for i, w := range sub.Watches {
		handle.ledgers[i].handle, handle.ledgers[i].name = handle, w.Name
		loaded.Past[w.Name] = engine.Past{Ledger: &handle.ledgers[i]}
	}
	return loaded
}

// Load reads the open submission of a key, and its watches. A submission that has finished
// is ErrFinished.
func (s *Store) Load(ctx context.Context, key string) (*Loaded, error) {
	sub, err := s.Submission(ctx, key)
	if errors.Is(err, ErrNotFound) {
		_, err = s.finishedKey(ctx, key)
		return nil, cmp.Or(err, ErrFinished)
	}
	if err != nil {
		return nil, err
	}
	loaded, err := s.LoadNew(ctx, sub)
	if err != nil {
		return nil, err
	}
	var filling sync.Mutex
	return loaded, loaded.Handle.eachLedger(ctx, func(ctx context.Context, l *ledger) error {
		past, err := s.loadWatch(ctx, l)
		filling.Lock()
		defer filling.Unlock()
		loaded.Past[l.name] = past
		return err
	})
}

// eachLedger works on several at a time, since a distant server would otherwise
// cost a thousand watches a thousand round trips. It stops at the first error.
func (h *Handle) eachLedger(ctx context.Context, work func(context.Context, *ledger) error) error {
	const atOnce = 32
	if len(h.ledgers) == 1 {
		return work(ctx, &h.ledgers[0])
	}
	working, ctx := errgroup.WithContext(ctx)
	working.SetLimit(atOnce)
	for i := range h.ledgers {
		working.Go(func() error { return work(ctx, &h.ledgers[i]) })
	}
	return working.Wait()
}

// LoadNew is Fresh for a submission that another process has admitted just now, which
// may yet turn out to have come too late. That is ErrFinished.
func (s *Store) LoadNew(ctx context.Context, sub *Submission) (*Loaded, error) {
	done, err := s.finishedKey(ctx, sub.Key)
	if errors.Is(err, ErrNotFound) {
		return s.Fresh(sub), nil
	} else if err != nil {
		return nil, err
	}
	// The key has finished: before this submission came, or with its retirement cut short.
	return nil, cmp.Or(s.removeLate(ctx, done, sub.Seq), ErrFinished)
}

// Past reads what is stored of one watch of an open submission.
func (s *Store) Past(ctx context.Context, sub *Submission, name string) (engine.Past, error) {
	l := s.Fresh(sub).ledger(name)
	if l == nil {
		return engine.Past{}, ErrNotFound
	}
	return s.loadWatch(ctx, l)
}

func (l *Loaded) ledger(name string) *ledger {
	for i := range l.Handle.ledgers {
		if l.Handle.ledgers[i].name == name {
			return &l.Handle.ledgers[i]
		}
	}
	return nil
}

// loadWatch reads the progress before the ledger, so that it is never ahead of it.
func (s *Store) loadWatch(ctx context.Context, l *ledger) (engine.Past, error) {
	loaded := &Loaded{Past: map[string]engine.Past{l.name: {Ledger: l}}}
	var recordErr error
	if err := s.each(ctx, s.index, l.handle.subject("*.*", l.name), l.handle.seq, func(msg *jetstream.RawStreamMsg) bool {
		recordErr = loaded.addRecord(l, parseIndexed(msg.Subject).kind, msg.Data, msg.Sequence)
		return recordErr == nil
	}); err != nil || recordErr != nil {
		return engine.Past{}, errors.Join(err, recordErr)
	}
	var entryErr error
	err := s.each(ctx, s.records, s.prefix.Ledger(l.id()), 0, func(msg *jetstream.RawStreamMsg) bool {
		entryErr = loaded.addEntry(l, msg.Data, msg.Sequence)
		return entryErr == nil
	})
	return loaded.Past[l.name], errors.Join(err, entryErr)
}

func (l *Loaded) addRecord(to *ledger, kind string, data []byte, seq uint64) (err error) {
	past := l.Past[to.name]
	switch kind {
	case progressRecord:
		past.Progress = data
		to.progress.Store(seq)
	case deliveredRecord:
		past.Delivered, err = strconv.ParseInt(string(data), 10, 64)
		to.delivered.Store(seq)
	case ordersRecord:
		past.Orders = nil // or an order would keep fields of an earlier version's
		err = json.Unmarshal(data, &past.Orders)
	}
	l.Past[to.name] = past
	if err != nil {
		return Unusable(fmt.Sprintf("record %d of the index can't be read: %v", seq, err))
	}
	return nil
}

// addEntry moves the fence past a message that is no entry, which a stray
// publish may have left, so that it can't stop the watch for good.
func (l *Loaded) addEntry(to *ledger, data []byte, seq uint64) error {
	to.entry.Store(seq)
	entry := &record.Entry{Raw: data}
	if plainjson.Unmarshal(data, entry) != nil || entry.Type != "entry" {
		return nil //nolint:nilerr // see above
	}
	if entry.V > record.Version {
		return Unusable(fmt.Sprintf("the ledger of %s was written by a newer release", to.id()))
	}
	l.addDecoded(to, entry)
	return nil
}

func (l *Loaded) addDecoded(to *ledger, entry *record.Entry) {
	past := l.Past[to.name]
	past.Entries = append(past.Entries, entry)
	l.Past[to.name] = past
}

// Retire takes a submission whose receipts are all stored and delivered out of the
// index. Its key is recorded first, so it is taken at every moment.
func (h *Handle) Retire(ctx context.Context) error {
	s := h.store
	batched, err := s.putFinished(ctx, finished{Format: format, Key: h.key, Digest: h.digest, Seq: h.seq})
	if err != nil {
		return err
	}
	var done swept
	if batched {
		done = s.sweeper.sweep(ctx, h.key, h.seq)
	}
	if !done.removed {
		err = s.remove(ctx, s.index, h.seq)
	}
	return errors.Join(err, h.eachLedger(ctx, func(ctx context.Context, l *ledger) (err error) {
		if !done.hasNoOrders {
			err = s.removeLast(ctx, s.index, h.subject(ordersRecord, l.name))
		}
		return errors.Join(err, l.removeProgress(ctx), s.remove(ctx, s.index, l.delivered.Load()))
	}))
}
