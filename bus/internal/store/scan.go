package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/link"
)

// start is where a scan begins: after a sequence, at a time, or if it is zero at
// the stream's first message.
type start struct {
	after uint64
	at    time.Time
}

type visitor func(subject string, data []byte, seq uint64)

// backlog is the number of messages from which a scan pays for its consumer.
const backlog = 64

// tail visits the messages after a sequence that match filter: the first few
// singly, and a backlog in a scan, since it may grow faster than that.
func (s *Store) tail(ctx context.Context, st stream, filter string, after uint64, visit visitor) error {
	left := backlog
	err := s.each(ctx, st, filter, after, func(msg *jetstream.RawStreamMsg) bool {
		visit(msg.Subject, msg.Data, msg.Sequence)
		after, left = msg.Sequence, left-1
		return left > 0
	})
	if err != nil || left > 0 {
		return err
	}
	return s.scan(ctx, st, filter, start{after: after}, 0, visit)
}

// scan visits the messages that match filter, from a start on,
// through a consumer: many times quicker a message than each, but slower to
// start. It reads at least those that were stored when it began. It refuses
// to read more than most, if that is not zero.
func (s *Store) scan(ctx context.Context, st stream, filter string, from start, most uint64, visit visitor) error {
	cfg := jetstream.ConsumerConfig{
		FilterSubject: filter, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 30 * time.Second,
	}
	if !from.at.IsZero() {
		cfg.DeliverPolicy, cfg.OptStartTime = jetstream.DeliverByStartTimePolicy, &from.at
	} else if from.after > 0 {
		cfg.DeliverPolicy, cfg.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from.after+1
	}
	found, err := s.fresh(ctx, st.name)
	if err != nil || found.CachedInfo().State.LastSeq == 0 {
		return err
	}
	end, patience := found.CachedInfo().State.LastSeq, callTimeout+link.CountingTime(found.CachedInfo())
	var consumer jetstream.Consumer
	err = s.callWithin(ctx, patience, "CONSUMER.CREATE."+st.name, func(ctx context.Context) (err error) {
		consumer, err = st.CreateConsumer(ctx, cfg)
		return err
	})
	// A daemon's NATS user need not be allowed a consumer on the keys.
	denied := st.name == s.keys.name && errors.Is(err, fs.ErrPermission)
	if api, ok := errors.AsType[*jetstream.APIError](err); denied || ok && api.ErrorCode == jetstream.JSErrCodeMaximumConsumersLimit {
		if most > 0 || !from.at.IsZero() {
			return errTooLong
		}
		return s.eachUpTo(ctx, st, filter, from.after, end, visit)
	} else if err != nil {
		return fmt.Errorf("scanning %s: %w", st.name, err)
	}
	info := consumer.CachedInfo()
	defer func() { // it expires anyway
		_ = s.call(ctx, "CONSUMER.DELETE."+st.name, func(ctx context.Context) error { return st.DeleteConsumer(ctx, info.Name) })
	}()
	if most > 0 && info.NumPending > most {
		return errTooLong
	}
	reached, stalled := max(info.Delivered.Stream, from.after), false
	if info.NumPending > 0 {
		began := reached
		if err := s.consume(ctx, st, consumer, end, patience, func(subject string, data []byte, seq uint64) {
			reached = seq
			visit(subject, data, seq)
		}); err != nil && !errors.Is(err, errNothingSent) {
			return fmt.Errorf("scanning %s: %w", st.name, err)
		} else if err != nil {
			stalled = reached > began
		}
	}
	if reached >= end {
		return nil
	} else if stalled { // the server was busy, and too much may be left to read singly
		return s.scan(ctx, st, filter, start{after: reached}, 0, visit)
	}
	// The consumer may be on a replica that lags, or the server may have refused
	// its subscription at a limit. The leader has the rest.
	return s.eachUpTo(ctx, st, filter, reached, end, visit)
}

// eachUpTo is the slow way to scan, which needs no consumer.
func (s *Store) eachUpTo(ctx context.Context, st stream, filter string, after, end uint64, visit visitor) error {
	return s.each(ctx, st, filter, after, func(msg *jetstream.RawStreamMsg) bool {
		visit(msg.Subject, msg.Data, msg.Sequence)
		return msg.Sequence < end
	})
}

// consume visits a consumer's messages up to end. No visit outlasts it.
func (s *Store) consume(ctx context.Context, st stream, consumer jetstream.Consumer, end uint64, patience time.Duration, visit visitor) error {
	var count atomic.Uint64
	var visiting sync.Mutex
	over, result := false, make(chan error, 1)
	messages, err := consumer.Consume(func(msg jetstream.Msg) {
		visiting.Lock()
		defer visiting.Unlock()
		if over {
			return
		}
		meta, err := msg.Metadata()
		if err == nil && meta.Sequence.Consumer != count.Add(1) {
			err = errors.New("a message was lost on its way")
		} else if err == nil {
			visit(msg.Subject(), msg.Data(), meta.Sequence.Stream)
		}
		if over = err != nil || meta.NumPending == 0 || meta.Sequence.Stream >= end; over {
			result <- err
		}
	}, jetstream.PullMaxBytes(4<<20))
	if err != nil {
		return err
	}
	defer func() {
		messages.Stop()
		visiting.Lock()
		defer visiting.Unlock()
		over = true
	}()
	for seen := uint64(0); ; seen = count.Load() {
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
		if count.Load() > seen {
			continue
		}
		// The rest may have been deleted under us.
		var info *jetstream.ConsumerInfo
		err = s.callWithin(ctx, patience, "CONSUMER.INFO."+st.name, func(ctx context.Context) (err error) {
			info, err = consumer.Info(ctx)
			return err
		})
		if err != nil || info.NumPending == 0 && info.Delivered.Consumer == count.Load() {
			return err
		} else if count.Load() == seen {
			return errNothingSent
		}
	}
}
