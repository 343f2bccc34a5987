package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// callTimeout bounds one request. One that was sent to a leader which has just
// died is never answered.
const callTimeout = 3 * time.Second

// call makes one request, naming a permission denial on a subject that holds part.
func (s *Store) call(ctx context.Context, part string, request func(context.Context) error) error {
	return s.callWithin(ctx, callTimeout, part, request)
}

func (s *Store) callWithin(ctx context.Context, timeout time.Duration, part string, request func(context.Context) error) error {
	if !s.link.Conn.IsConnected() {
		return errors.New("the connection to NATS is down")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.link.Do(ctx, part, request)
}

// fresh gives a handle with the stream's current info.
func (s *Store) fresh(ctx context.Context, name string) (found jetstream.Stream, err error) {
	err = s.call(ctx, "STREAM.INFO."+name, func(ctx context.Context) error {
		found, err = s.link.JS.Stream(ctx, name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("looking up the stream %s: %w", name, err)
	}
	return found, nil
}

func (s *Store) lastSeq(ctx context.Context, st stream) (uint64, error) {
	found, err := s.fresh(ctx, st.name)
	if err != nil {
		return 0, err
	}
	return found.CachedInfo().State.LastSeq, nil
}

func (s *Store) get(ctx context.Context, st stream, subject string, read func(context.Context) (*jetstream.RawStreamMsg, error)) (msg *jetstream.RawStreamMsg, err error) {
	err = s.call(ctx, "MSG.GET."+st.name, func(ctx context.Context) error {
		msg, err = read(ctx)
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", subject, err)
	}
	return msg, nil
}

// last gives the latest message on a subject.
func (s *Store) last(ctx context.Context, st stream, subject string) (*jetstream.RawStreamMsg, error) {
	return s.get(ctx, st, subject, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return st.GetLastMsgForSubject(ctx, subject)
	})
}

// each visits the messages after a sequence that match filter, until visit
// returns false or none is left. It makes a request for each.
func (s *Store) each(ctx context.Context, st stream, filter string, after uint64, visit func(*jetstream.RawStreamMsg) bool) error {
	for {
		msg, err := s.get(ctx, st, filter, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return st.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(filter))
		})
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil || !visit(msg) {
			return err
		}
		after = msg.Sequence
	}
}

// put stores a message, and gives its sequence.
func (s *Store) put(ctx context.Context, st stream, msg *nats.Msg) (uint64, error) {
	seq, _, err := s.putWith(ctx, st, msg)
	return seq, err
}

// putWith stores the first of the messages. It stores the others with it if that
// saves a sync, and then gives true.
func (s *Store) putWith(ctx context.Context, st stream, messages ...*nats.Msg) (seq uint64, all bool, err error) {
	if st.batcher != nil {
		return st.batcher.put(ctx, messages)
	}
	seq, err = s.putAlone(ctx, messages[0])
	return seq, false, err
}

func (s *Store) putAlone(ctx context.Context, msg *nats.Msg) (uint64, error) {
	select {
	case s.writes <- struct{}{}:
		defer func() { <-s.writes }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return s.putNow(ctx, msg)
}

// putNow does not queue behind other writes.
func (s *Store) putNow(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (seq uint64, err error) {
	err = s.call(ctx, msg.Subject, func(ctx context.Context) error {
		ack, err := s.link.JS.PublishMsg(ctx, msg, opts...)
		if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("storing %s: %w", msg.Subject, err)
	}
	return seq, nil
}

// writerHeader marks a write that only one of two rivals may take for its own,
// even if both wrote the same bytes.
const writerHeader = "Watch-Writer"

func (s *Store) signed(subject string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{writerHeader: {s.writer}}}
}

// swap stores msg if expect is still the last sequence on storedAs, the subject
// that the stream stores it under. It may be repeated after any error: finding
// its own bytes there is success. With errLostRace it gives the rival's message,
// or nil if there is none at all.
func (s *Store) swap(ctx context.Context, st stream, storedAs string, msg *nats.Msg, expect uint64) (uint64, *jetstream.RawStreamMsg, error) {
	seq, err := s.put(ctx, st, fenced(msg, expect))
	return s.settle(ctx, st, storedAs, msg, expect, seq, err)
}

// fenced makes msg expect a last sequence on its subject.
func fenced(msg *nats.Msg, expect uint64) *nats.Msg {
	if msg.Header == nil {
		msg.Header = nats.Header{}
	}
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expect, 10))
	return msg
}

// settle turns the result of a fenced write into that of swap.
func (s *Store) settle(ctx context.Context, st stream, storedAs string, msg *nats.Msg, expect, seq uint64, err error) (uint64, *jetstream.RawStreamMsg, error) {
	if api, ok := errors.AsType[*jetstream.APIError](err); !ok || api.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence {
		return seq, nil, err
	}
	rival, readErr := s.last(ctx, st, storedAs)
	switch {
	case errors.Is(readErr, ErrNotFound):
		return 0, nil, errLostRace
	case readErr != nil:
		return 0, nil, readErr
	case rival.Sequence > expect && bytes.Equal(rival.Data, msg.Data) && rival.Header.Get(writerHeader) == msg.Header.Get(writerHeader):
		return rival.Sequence, nil, nil
	case rival.Sequence == expect: // a write that was in flight has come to nothing, or the answer is stale
		return 0, nil, s.explainRefusal(ctx, st, err)
	}
	return 0, rival, errLostRace
}

// remove deletes a message, unless it is gone.
func (s *Store) remove(ctx context.Context, st stream, seq uint64) error {
	if seq == 0 {
		return nil
	}
	select {
	case s.deletes <- struct{}{}:
		defer func() { <-s.deletes }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.call(ctx, "MSG.DELETE."+st.name, func(ctx context.Context) error { return st.DeleteMsg(ctx, seq) })
	if err == nil {
		return nil
	}
	// The server has several ways of saying that there is no such message.
	_, readErr := s.get(ctx, st, "a deleted message", func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return st.GetMsg(ctx, seq) })
	if errors.Is(readErr, ErrNotFound) {
		return nil
	}
	return fmt.Errorf("deleting message %d of %s: %w", seq, st.name, err)
}

// removeLast deletes a subject's message, if there is one.
func (s *Store) removeLast(ctx context.Context, st stream, subject string) error {
	msg, err := s.last(ctx, st, subject)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return s.remove(ctx, st, msg.Sequence)
}
