package store

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/fit"
)

// A stream with a limit refuses what doesn't fit, and so drops nothing. To keep
// it from refusing a receipt, each open watch has a claim on the room that is
// left. The rest is spare. New work needs spare room, and as that runs out,
// records are cut down to what their watches have claimed.
const (
	// leastRecord and leastProgress are the sizes that a full stream still allows.
	leastRecord, leastProgress = 8 << 10, 4 << 10
	// keyBytes covers a key's record and its lease.
	keyBytes = 1 << 10
	// maxMargin bounds the spare room that is kept from new work.
	maxMargin = 64 << 20
	// overhead covers a message's subject and headers.
	overhead = 512
	// signatureBytes covers a receipt's signature, which any successor may add.
	signatureBytes = 256
)

// The gauges, in the order of Store.streams.
const (
	recordsGauge = iota
	indexGauge
	keysGauge
	gauges
)

// fill is how full a stream is. Its size is zero if it has no limit.
type fill struct {
	// limit names what sets the size.
	limit      string
	size, free int64
	// perMessage is the least that a message counts for, under a limit on their number.
	perMessage int64
	// maxMessage is the stream's max_msg_size, if it has one.
	maxMessage int64
}

func fillOf(info *jetstream.StreamInfo) fill {
	cfg, state := info.Config, info.State
	f := fill{maxMessage: int64(cfg.MaxMsgSize)}
	if cfg.MaxBytes > 0 {
		f = f.within(fill{limit: "max_bytes of the stream " + cfg.Name, size: cfg.MaxBytes, free: cfg.MaxBytes - int64(state.Bytes)})
	}
	if most := min(cfg.MaxMsgs, math.MaxInt64/leastRecord); most > 0 {
		f = f.within(fill{
			limit: "max_msgs of the stream " + cfg.Name, size: most * leastRecord, free: (most - int64(state.Msgs)) * leastRecord, perMessage: leastRecord,
		})
	}
	return f
}

// within gives the tighter of two limits.
func (f fill) within(other fill) fill {
	if other.size == 0 || f.size > 0 && f.free <= other.free {
		return f
	}
	other.maxMessage = f.maxMessage
	return other
}

// gauge is a stream's last measurement, and what this process knows since.
type gauge struct {
	fill
	// queued is the bytes that wait to be written. stored counts all that have
	// left the queue, and counted those of them that the measurement includes.
	queued, stored, counted int64
	claimed                 int64
}

func (g *gauge) spare() int64 {
	if g.size == 0 {
		return math.MaxInt32
	}
	return g.free - g.queued - (g.stored - g.counted) - g.claimed
}

// margin is the spare room that is for the open watches' transitions.
func (g *gauge) margin() int64 { return min(g.size/8, maxMargin) }

// allows gives the size for the next record. It is a part of the spare room,
// since other watches and other processes write at the same time.
func (g *gauge) allows(least, payload int64) int {
	if g.maxMessage > 0 {
		payload = min(payload, g.maxMessage-overhead)
	}
	return int(min(payload, least-overhead+max(g.spare(), 0)/4))
}

// space is what is known of the streams' room.
type space struct {
	mu         sync.Mutex
	gauges     [gauges]gauge
	claims     map[string]claim
	missing    error
	measuredAt time.Time
	measuring  bool
	// next is closed at the end of the measurement that is to begin next, if any.
	next chan struct{}
	// last is the same for the one that began last, at lastAt.
	last   chan struct{}
	lastAt time.Time
}

func (sp *space) isLimited() bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.gauges[recordsGauge].size+sp.gauges[indexGauge].size+sp.gauges[keysGauge].size > 0
}

func (sp *space) olderThan(age time.Duration) bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return time.Since(sp.measuredAt) > age
}

// keepMeasuring shows an idle process what the others write.
func (s *Store) keepMeasuring() {
	if s.space.isLimited() && s.space.olderThan(idlePeriod) {
		s.measureSoon()
	}
}

// Room gives the sizes that records may have now.
func (s *Store) Room() fit.Room {
	payload := MaxRecord(s.link.Conn.MaxPayload())
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	records := &s.space.gauges[recordsGauge]
	return fit.Room{
		Record: records.allows(leastRecord, payload) - signatureBytes, Progress: s.space.gauges[indexGauge].allows(leastProgress, payload),
		Scarce: records.spare() < records.margin()/4,
	}
}

// Room is part of engine.Space.
func (l *ledger) Room() fit.Room { return l.handle.store.Room() }

// Queued is part of engine.Space.
func (l *ledger) Queued(size int, progress bool) (left func()) {
	return l.handle.store.queued(size, progress)
}

func (s *Store) queued(size int, progress bool) (left func()) {
	g := &s.space.gauges[recordsGauge]
	if progress {
		g = &s.space.gauges[indexGauge]
	}
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	bytes := max(int64(size)+overhead, g.perMessage)
	g.queued += bytes
	return func() {
		s.space.mu.Lock()
		defer s.space.mu.Unlock()
		g.queued, g.stored = g.queued-bytes, g.stored+bytes
		if !s.space.measuring && (g.stored-g.counted > g.spare()/8 && g.size > 0 || time.Since(s.space.measuredAt) > measurePeriod) {
			s.measureSoonLocked()
		}
	}
}

// claimRoom claims what a new submission may need, unless a stream is missing or too
// full. Its caller passes a measurement, and calls release unless it stores the submission.
func (s *Store) claimRoom(ctx context.Context, sub *Submission, measured <-chan struct{}) (release func(), err error) {
	s.awaitMeasurement(ctx, measured, 2*time.Second)
	sp, limited := &s.space, s.space.isLimited()
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if _, claimed := sp.claims[sub.Key]; sp.missing != nil || claimed || !limited {
		return func() {}, sp.missing
	}
	want := claimOf(sub)
	for i := range sp.gauges {
		if g := &sp.gauges[i]; g.size > 0 && g.spare()-g.margin() < want.bytes[i] {
			return nil, Full(fmt.Sprintf("%s leaves %d bytes for new watches, and these need %d", g.limit, max(g.spare()-g.margin(), 0), want.bytes[i]))
		}
	}
	sp.setClaim(sub.Key, want)
	return func() {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		if sp.claims[sub.Key].seq == 0 {
			sp.setClaim(sub.Key, claim{})
		}
	}, nil
}
