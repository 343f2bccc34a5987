// Package store keeps watches in JetStream, in four streams:
//
//	WATCH        ledgers, receipts and rejections; ages out
//	WATCH_INDEX  open submissions, with their orders and progress; never ages out
//	WATCH_KEYS   the keys of finished submissions, and the leases of runs; ages with WATCH
//	WATCH_NODES  the daemons' heartbeats
//
// Every write that two processes could race for names the sequence that it
// expects on its subject, and every read is answered by the stream's leader.
package store

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/bus/internal/layout"
	"github.com/watcherctl/watcherctl/internal/link"
)

const (
	// format is the version of the streams' layout and of the records in them.
	format = 1

	formatKey = "watcherctl.format"
	lifeKey   = "watcherctl.max_life"

	// DefaultLife and DefaultRetention are what a run makes the streams for.
	DefaultLife      = 30 * 24 * time.Hour
	DefaultRetention = 30 * 24 * time.Hour
	// slack keeps a ledger that is at its life's end from ageing out under a writer.
	slack = time.Hour
	// maxWrites bounds the writes in flight, so that they queue here and don't
	// time out in the server.
	maxWrites = 256
)

// Config says what the streams are made for.
type Config struct {
	Prefix layout.Prefix
	// Life is the longest that a watch may be open. A stream's is never lowered,
	// since an open ledger that ages out breaks the fence.
	Life time.Duration
	// Retention is the least time that a finished watch is kept.
	Retention time.Duration
	// Replicas is 1 for new streams, and unchanged for others, when zero.
	Replicas int
	// SigningKey, if set, signs the receipts that this process stores, other than a run's.
	SigningKey ed25519.PrivateKey
	// MaxBytes, if set, is shared among the streams as their limits.
	MaxBytes int64
	// Account, if set, is shared with the process's other stores in the same NATS account.
	Account *Account
	// Embedded says that the server is this process's own, which syncs every write.
	// Writes that come together then go as a batch.
	Embedded bool
}

// Store is one installation's streams. It is safe for concurrent use.
type Store struct {
	link     *link.Link
	prefix   layout.Prefix
	cfg      Config
	life     time.Duration
	replicas int
	writes   chan struct{}
	deletes  chan struct{}
	// writer tells this Store's writes from another's with the same bytes.
	writer string
	// prefetched is what Follow has kept for the next LoadMany, if anything.
	prefetched atomic.Pointer[bundleSet]
	// copies is replicas, for readers that may run beside Manage.
	copies   atomic.Int32
	space    space
	measurer measurer
	ends     ledgerEnds
	// admitting counts the calls of Admit under way.
	admitting atomic.Int32
	// These are nil unless the server is embedded.
	sweeper *sweeper
	ownKeys *ownKeys

	records, index, keys, nodes stream
}

type stream struct {
	jetstream.Stream
	name string
	// batcher is nil unless writes go in batches.
	batcher *batcher
}

// Open makes the streams that are missing, and changes none that exists. It
// touches nothing if one of them is not ours, or was made by a newer release.
// It refuses servers that are too old for the fence.
func Open(ctx context.Context, l *link.Link, cfg Config) (*Store, error) {
	s := &Store{link: l, prefix: cfg.Prefix, cfg: cfg, writes: make(chan struct{}, maxWrites), writer: rand.Text()}
	s.space.claims, s.measurer.lastSeq, s.measurer.gone = map[string]claim{}, map[string]uint64{}, map[string]error{}
	s.ends.spans = map[uint64]ends{}
	base := cfg.Prefix.Stream()
	s.records.name, s.index.name, s.keys.name, s.nodes.name = base, base+"_INDEX", base+"_KEYS", base+"_NODES"
	s.deletes = make(chan struct{}, maxWrites)
	if cfg.Embedded {
		// The server answers its API from a worker for each core, and a delete holds one until it has synced.
		s.deletes = make(chan struct{}, 1)
		s.records.batcher = &batcher{store: s, announces: true}
		s.index.batcher = &batcher{store: s}
		s.keys.batcher = &batcher{store: s, pause: keysPause}
		s.sweeper, s.ownKeys = &sweeper{store: s}, &ownKeys{}
	}
	for _, st := range s.streams() {
		if err := s.find(ctx, st); err != nil {
			return nil, err
		}
	}
	s.life, s.replicas = cfg.Life, cmp.Or(cfg.Replicas, 1)
	maxAge := s.life + cfg.Retention + slack
	if s.records.Stream != nil {
		have := s.records.CachedInfo().Config
		s.life, _ = time.ParseDuration(have.Metadata[lifeKey])
		s.replicas, maxAge = have.Replicas, have.MaxAge
	}
	if err := s.checkServers(); err != nil {
		return nil, err
	}
	s.copies.Store(int32(s.replicas))
	for i, want := range s.configs(maxAge) {
		if err := s.create(ctx, s.streams()[i], want); err != nil {
			return nil, fmt.Errorf("making the stream %s: %w", want.Name, err)
		}
	}
	if err := s.checkServers(); err != nil { // new streams have leaders too
		return nil, err
	}
	for i := range s.space.gauges {
		s.space.gauges[i].fill = fillOf(s.streams()[i].CachedInfo())
	}
	return s, nil
}

// Manage brings the streams into line with the config. It must not run beside
// Life or Replicas.
func (s *Store) Manage(ctx context.Context) error {
	s.life, s.replicas = max(s.life, s.cfg.Life), cmp.Or(s.cfg.Replicas, s.replicas)
	for _, want := range s.configs(s.life + s.cfg.Retention + slack) {
		found, err := s.fresh(ctx, want.Name)
		if err != nil {
			return err
		}
		have := found.CachedInfo().Config
		next, err := s.resized(found.CachedInfo())
		if err != nil {
			return err
		}
		next.MaxAge, next.Replicas, next.Metadata = want.MaxAge, want.Replicas, maps.Clone(have.Metadata)
		next.AllowAtomicPublish = have.AllowAtomicPublish || want.AllowAtomicPublish
		maps.Copy(next.Metadata, want.Metadata)
		if reflect.DeepEqual(next, have) {
			continue
		} else if err := s.update(ctx, next); err != nil {
			return err
		}
	}
	s.copies.Store(int32(s.replicas))
	s.awaitMeasurement(ctx, s.measureSoon(), callTimeout) // before any watch is resumed
	return nil
}

func (s *Store) streams() []*stream { return []*stream{&s.records, &s.index, &s.keys, &s.nodes} }

// Life is the longest that a watch may be open.
func (s *Store) Life() time.Duration { return s.life }

// Replicas is the number of copies that each stream has.
func (s *Store) Replicas() int { return s.replicas }

// find leaves a stream that doesn't exist nil.
func (s *Store) find(ctx context.Context, st *stream) error {
	found, err := s.fresh(ctx, st.name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return ErrNoJetStream
	case err != nil:
		return err
	}
	version, err := strconv.Atoi(found.CachedInfo().Config.Metadata[formatKey])
	if err != nil {
		return Unusable(fmt.Sprintf("the stream %s was not made by watcherctl: choose another --prefix", st.name))
	}
	if version > format {
		return Unusable(fmt.Sprintf("the stream %s has format %d, from a newer release; this one reads format %d and has changed nothing", st.name, version, format))
	}
	st.Stream = found
	return nil
}

func (s *Store) create(ctx context.Context, st *stream, want jetstream.StreamConfig) error {
	if st.Stream != nil {
		return nil
	}
	made, err := s.createSized(ctx, want)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return errMakingToo
	} else if err == nil {
		st.Stream = made
	}
	return err
}

// configs is in the order of streams.
func (s *Store) configs(maxAge time.Duration) []jetstream.StreamConfig {
	p := string(s.prefix)
	configs := []jetstream.StreamConfig{{
		Name: s.records.name, Description: "watcherctl: ledgers, receipts and rejections", MaxAge: maxAge,
		// A plain subscriber hears every publish, even one that the fence refuses.
		// So writers use a private subject, and the stream announces what it stored.
		Subjects:         []string{s.prefix.Sys("put", ">")},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: s.prefix.Sys("put", ">"), Destination: p + ".>"},
		RePublish:        &jetstream.RePublish{Source: p + ".*.*.*", Destination: p + ".{{wildcard(1)}}.{{wildcard(2)}}.{{wildcard(3)}}"},
	}, {
		Name: s.index.name, Description: "watcherctl: open watches", MaxMsgsPerSubject: 1,
		Subjects: []string{s.prefix.Sys("index", ">")},
	}, {
		Name: s.keys.name, Description: "watcherctl: taken keys", MaxMsgsPerSubject: 1, MaxAge: maxAge,
		Subjects: []string{s.prefix.Sys("key", ">")},
	}, {
		Name: s.nodes.name, Description: "watcherctl: heartbeats", MaxMsgsPerSubject: 1, MaxAge: BeatLife,
		Subjects:  []string{s.prefix.Sys("beat", "*")},
		RePublish: &jetstream.RePublish{Source: s.prefix.Sys("beat", "*"), Destination: s.prefix.Sys("alive", "{{wildcard(1)}}")},
	}}
	for i := range configs {
		configs[i].Replicas, configs[i].Duplicates, configs[i].Discard = s.replicas, time.Second, jetstream.DiscardNew
		configs[i].AllowAtomicPublish = s.streams()[i].batcher != nil
		configs[i].Metadata = map[string]string{formatKey: strconv.Itoa(format)}
	}
	configs[0].Metadata[lifeKey] = s.life.String()
	return configs
}
