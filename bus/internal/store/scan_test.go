package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestAScanNeedsNoSubscription(t *testing.T) {
	const limit = 10
	r := newRigOn(t, fmt.Sprint("max_subscriptions: ", limit))
	s := r.open()
	for n := range 3 {
		r.admit(s, fmt.Sprint("k", n))
	}
	for r.link.Conn.NumSubscriptions() < limit {
		_, err := r.link.Conn.SubscribeSync("taken")
		r.want(err, nil)
	}
	visits := 0
	r.want(s.scan(r.ctx, s.index, s.prefix.Sys("index", ">"), start{}, 0, func(string, []byte, uint64) { visits++ }), nil)
	if visits != 3 {
		t.Errorf("visited %d of 3", visits)
	}
}

func TestAStalledScanCarriesOnWithANewConsumer(t *testing.T) {
	const count = 40
	r := newRig(t)
	s := r.open()
	for n := range count { // more than one pull's worth
		_, err := s.put(r.ctx, s.index, &nats.Msg{Subject: s.submissionSubject(fmt.Sprint("k", n)), Data: make([]byte, 300<<10)})
		r.want(err, nil)
	}
	gets := make(chan *nats.Msg, count)
	_, err := r.link.Conn.ChanSubscribe("$JS.API.STREAM.MSG.GET.>", gets)
	r.want(err, nil)
	var last uint64
	r.want(s.scan(r.ctx, s.index, s.prefix.Sys("index", ">"), start{}, 0, func(_ string, _ []byte, seq uint64) {
		if last++; seq != last {
			t.Errorf("visited %d in place of %d", seq, last)
		} else if seq == 1 {
			if _, err := s.index.PauseConsumer(r.ctx, <-s.index.ConsumerNames(r.ctx).Name(), time.Now().Add(time.Hour)); err != nil {
				t.Error(err)
			}
		}
	}), nil)
	if last != count || len(gets) > 0 {
		t.Errorf("visited %d of %d, and %d of them singly", last, count, len(gets))
	}
}
