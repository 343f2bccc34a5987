package store

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/watcherctl/watcherctl/bus/internal/layout"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/internal/trace"
	"github.com/watcherctl/watcherctl/record"
)

// ledger is the engine.Ledger of one watch. It is fenced: each write expects
// the last one that this value made or was loaded with.
type ledger struct {
	handle *Handle
	name   string
	// The sequences of the last entry, progress and delivery mark.
	entry, progress, delivered atomic.Uint64
	// unsure is true if the last progress got no answer, and so may be stored under another sequence.
	unsure atomic.Bool
}

func (l *ledger) id() string { return terms.ID{Name: l.name, Key: l.handle.key}.String() }

func (l *ledger) Append(ctx context.Context, entry *record.Entry) error {
	_, err := l.append(ctx, entry)
	return err
}

// Finish is part of engine.Finisher.
func (l *ledger) Finish(ctx context.Context, terminal *record.Entry, receipt *record.Receipt) (bool, error) {
	if err := l.sign(receipt); err != nil {
		return false, err
	}
	return l.append(ctx, terminal, fenced(l.receiptMessage(receipt), 0))
}

// append is as putWith about the messages that follow the entry.
func (l *ledger) append(ctx context.Context, entry *record.Entry, following ...*nats.Msg) (all bool, err error) {
	s, expect := l.handle.store, l.entry.Load()
	msg := fenced(&nats.Msg{Subject: s.prefix.Sys("put", "ledger", l.id()), Data: entry.Raw}, expect)
	seq, all, err := s.putWith(ctx, s.records, append([]*nats.Msg{msg}, following...)...)
	seq, _, err = s.settle(ctx, s.records, s.prefix.Ledger(l.id()), msg, expect, seq, err)
	return all, advance(l.moveEnd, seq, err)
}

// sign leaves the receipt of a run as it is: no daemon judged its watch, under no policy.
func (l *ledger) sign(receipt *record.Receipt) error {
	s := l.handle.store
	if s.cfg.SigningKey == nil || l.handle.run || receipt.Signature != nil {
		return nil
	}
	signed, err := receipt.Signed(s.cfg.SigningKey, string(s.prefix))
	if err == nil {
		receipt.Signature, receipt.Raw = signed.Signature, signed.Raw
	}
	return err
}

func (l *ledger) receiptMessage(receipt *record.Receipt) *nats.Msg {
	msg := &nats.Msg{
		Subject: l.handle.store.prefix.Sys("put", "receipt", l.id()), Data: receipt.Raw,
		Header: nats.Header{layout.OutcomeHeader: {string(receipt.Outcome)}},
	}
	if parent := l.handle.traceparent; parent != "" {
		msg.Header.Set(trace.Header, parent)
	}
	return msg
}

// Save marks its write: progress reserves polls, and two processes that resume
// from one past reserve the same ones with the same bytes.
func (l *ledger) Save(ctx context.Context, progress []byte) error {
	s, subject := l.handle.store, l.handle.subject(progressRecord, l.name)
	seq, _, err := s.swap(ctx, s.index, subject, s.signed(subject, progress), l.progress.Load())
	l.unsure.Store(err != nil)
	return advance(l.progress.Store, seq, err)
}

func (l *ledger) removeProgress(ctx context.Context) error {
	s := l.handle.store
	if l.unsure.Load() {
		return s.removeLast(ctx, s.index, l.handle.subject(progressRecord, l.name))
	}
	return s.remove(ctx, s.index, l.progress.Load())
}

func advance(moveFence func(uint64), seq uint64, err error) error {
	if errors.Is(err, errLostRace) {
		return engine.ErrFenced
	} else if err == nil {
		moveFence(seq)
	}
	return err
}

// Publish takes any receipt that is there for this one: both follow from the
// one terminal entry. They may differ in their signatures, so the sinks get the
// stored one. Something there that is no receipt must not block it.
func (l *ledger) Publish(ctx context.Context, receipt *record.Receipt) error {
	s := l.handle.store
	if err := l.sign(receipt); err != nil {
		return err
	}
	for expect := uint64(0); ; {
		_, rival, err := s.swap(ctx, s.records, s.prefix.Receipt(l.id()), l.receiptMessage(receipt), expect)
		if rival == nil {
			return err
		}
		if stored, err := record.ParseReceipt(rival.Data); err == nil {
			if stored.Ledger == receipt.Ledger {
				receipt.Signature, receipt.Raw = stored.Signature, stored.Raw
			}
			return nil
		}
		expect = rival.Sequence
	}
}

func (l *ledger) Delivered(ctx context.Context, seq int64) error {
	stored, err := l.handle.store.put(ctx, l.handle.store.index, &nats.Msg{
		Subject: l.handle.subject(deliveredRecord, l.name), Data: strconv.AppendInt(nil, seq, 10),
	})
	if err == nil {
		l.delivered.Store(stored)
	}
	return err
}
