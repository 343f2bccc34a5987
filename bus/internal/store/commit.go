package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errNoBatch says that nothing was stored, and that each write must find out by itself why.
var errNoBatch = errors.New("the batch was not taken")

// commit stores first and the rest in a row or none of them, and gives the last one's sequence.
func (b *batcher) commit(ctx context.Context, first *nats.Msg, rest func() []*nats.Msg) (uint64, error) {
	if b.captured && b.isCaptured(ctx) {
		return 0, errNoBatch
	}
	nc, id := b.store.link.Conn, rand.Text()
	captured := make(chan bool, 1)
	go func() { captured <- b.isCaptured(ctx) }()
	reply, err := nc.RequestMsgWithContext(ctx, inBatch(first, id, 1))
	if <-captured || err == nil && len(reply.Data) > 0 { // only a refusal has a body
		return 0, errNoBatch
	}
	if err == nil {
		messages := rest()
		for i := 0; i < len(messages) && err == nil; i++ {
			if msg := inBatch(messages[i], id, i+2); i < len(messages)-1 {
				err = nc.PublishMsg(msg)
			} else {
				msg.Header.Set("Nats-Batch-Commit", "1")
				reply, err = nc.RequestMsgWithContext(ctx, msg)
			}
		}
	}
	if errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrNoResponders) {
		return 0, errNoBatch
	} else if err != nil {
		return 0, err
	}
	var ack struct {
		Seq   uint64              `json:"seq"`
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return 0, fmt.Errorf("reading the answer to a batch: %w", err)
	} else if ack.Error != nil {
		return 0, errNoBatch // as for one stale fence
	}
	return ack.Seq, nil
}

func inBatch(original *nats.Msg, id string, place int) *nats.Msg {
	msg := &nats.Msg{Subject: original.Subject, Data: original.Data, Header: nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(place)}}}
	maps.Copy(msg.Header, original.Header)
	return msg
}

// isCaptured reports whether a user's stream may store the announced receipts. It
// would refuse those of a batch, since announcements keep the batch's headers.
func (b *batcher) isCaptured(ctx context.Context) bool {
	if b.announces {
		_, err := b.store.link.JS.StreamNameBySubject(ctx, b.store.prefix.Receipt("*.*"))
		b.captured = !errors.Is(err, jetstream.ErrStreamNotFound)
	}
	return b.captured
}
