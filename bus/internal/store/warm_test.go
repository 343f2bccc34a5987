package store

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestWarmTouchesTheBlocksOfOpenLedgersAndStoresNothing(t *testing.T) {
	r := newRig(t)
	s := r.open()
	var handles []*Handle
	for _, seq := range []uint64{20_000, 30_000, 0, 7, 900, 3, 5000, 8200, 9000, 9220, 10_000} { // 0 is a watch that has not started
		handle := s.Fresh(submissionOf("k", "digest")).Handle
		handle.ledgers[1].entry.Store(seq)
		handle.KeepWarm(true)
		handles = append(handles, handle)
	}
	handles[0].KeepWarm(false)
	handles[0].ledgers[1].moveEnd(50_000)
	handles[1].ledgers[1].moveEnd(40_000)
	requests, err := r.link.Conn.SubscribeSync("$JS.API.STREAM.MSG.GET.WATCH")
	r.want(err, nil)
	r.want(s.Warm(r.ctx), nil)
	r.want(r.link.Conn.Flush(), nil)

	var touched []uint64
	for pending, _, _ := requests.Pending(); pending > 0; pending-- {
		msg, err := requests.NextMsgWithContext(r.ctx)
		r.want(err, nil)
		var request struct{ Seq uint64 }
		r.want(json.Unmarshal(msg.Data, &request), nil)
		touched = append(touched, request.Seq)
	}
	if want := []uint64{40_000, 10_000, 9220, 8200, 5000, 900, 3}; !slices.Equal(touched, want) || r.stream("WATCH").State.LastSeq != 0 {
		t.Errorf("it touched %v, want %v and no write", touched, want)
	}
}
