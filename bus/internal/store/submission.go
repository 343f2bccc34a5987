package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/fit"
	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// Submission is an admitted contract. It is a single record, so no crash can admit a part of it.
type Submission struct {
	Format     int       `json:"v"`
	Key        string    `json:"key"`
	Digest     string    `json:"digest"`
	AdmittedAt time.Time `json:"admitted_at"`
	// Limit is when every watch of the submission must have ended.
	Limit   time.Time       `json:"limit"`
	Watches []terms.Outline `json:"watches"`

	// Run marks the submission of a run. It has no Contract: no daemon may run it.
	Run      bool                       `json:"run,omitempty"`
	Contract string                     `json:"contract,omitempty"`
	Vars     map[string]json.RawMessage `json:"vars,omitempty"`
	Paused   bool                       `json:"paused,omitempty"`
	// Caller is who submitted it. The first release ignores that.
	terms.Caller
	// Policy is the start of the digest of the policy that admitted it.
	Policy string `json:"policy,omitempty"`
	// FirstCursors is as in engine.Hosting.
	FirstCursors map[terms.Kind]string `json:"first_cursors,omitempty"`
	// Files holds the files and templates that Contract uses.
	Files map[string]string `json:"files,omitempty"`
	// Host is set if the watches must stay on the host that admitted them.
	Host string `json:"host,omitempty"`
	// Needs lists, sorted, the features that a daemon must have to run the watches.
	Needs []string `json:"needs,omitempty"`
	// NeedsContract is where Contract is stored if there are Needs. The first
	// release ignores both fields: it can list and steer the watches, but finds no
	// contract to run.
	NeedsContract string `json:"needs_contract,omitempty"`
	// Packed is where Watches is stored, compressed, in a large record.
	Packed []byte `json:"packed,omitempty"`

	// Seq is the record's place in the index.
	Seq uint64 `json:"-"`
	// size is the record's length.
	size int
	// tally is set by Recent.
	tally func() *terms.Tally
}

// IDs lists the submission's watches.
func (sub *Submission) IDs() []string {
	ids := make([]string, len(sub.Watches))
	for i, w := range sub.Watches {
		ids[i] = terms.ID{Name: w.Name, Key: sub.Key}.String()
	}
	return ids
}

// Watch finds a watch by name.
func (sub *Submission) Watch(name string) (terms.Outline, bool) {
	i := slices.IndexFunc(sub.Watches, func(w terms.Outline) bool { return w.Name == name })
	if i < 0 {
		return terms.Outline{}, false
	}
	return sub.Watches[i], true
}

// Life is the longest that the submission's watches can be open if they start at now,
// chains included.
func (sub *Submission) Life(now time.Time) time.Duration {
	var longest time.Duration
	for _, life := range terms.Lives(sub.Watches, now) {
		longest = max(longest, life)
	}
	return longest
}

// finished is what stays of a submission once its watches have ended.
type finished struct {
	Format int    `json:"v"`
	Key    string `json:"key"`
	Digest string `json:"digest"`
	Seq    uint64 `json:"seq"`
}

func (s *Store) submissionSubject(key string) string {
	return s.prefix.Sys("index", "work", "file", key)
}
func (s *Store) doneSubject(key string) string { return s.prefix.Sys("key", "done", key) }

// manyAdmissions at a time share their requests, on an embedded server.
const manyAdmissions = 4

// Admit stores a new submission, and returns sub itself with its Seq. If the key is
// taken by the same contract, it returns that submission, or nil if it has finished.
func (s *Store) Admit(ctx context.Context, sub *Submission) (*Submission, error) {
	sub.Format = format
	data, err := sub.encode()
	if err != nil {
		return nil, fmt.Errorf("encoding the submission: %w", err)
	}
	sub.size = len(data)
	if err := s.checkSubmissionSize(max(sub.size, fit.Size(sub.IDs()))); err != nil { // the reply lists those
		return nil, err
	}
	busy := s.admitting.Add(1) >= manyAdmissions && s.cfg.Embedded
	defer s.admitting.Add(-1)
	measured, unfinished := s.measureForAdmission(busy), func() bool { return false }
	if busy {
		known := s.ownKeys.lastKnown()
		unfinished = func() bool { return s.unfinishedSince(ctx, sub.Key, known) }
	}
	if done, err := s.takenBefore(ctx, sub); done || err != nil {
		return nil, cmp.Or(s.deleted(ctx, err), err)
	}
	subject := s.submissionSubject(sub.Key)
	release, err := s.claimRoom(ctx, sub, measured)
	if err != nil {
		return nil, err
	}
	admitted, err := s.storeSubmission(ctx, sub, subject, data, unfinished)
	if admitted != sub {
		release()
	}
	return admitted, cmp.Or(s.deleted(ctx, err), err)
}

// storeSubmission reads the key's record again, unless unfinished is sure that there is none.
func (s *Store) storeSubmission(ctx context.Context, sub *Submission, subject string, data []byte, unfinished func() bool) (*Submission, error) {
	seq, rival, err := s.swap(ctx, s.index, subject, &nats.Msg{Subject: subject, Data: data}, 0)
	if rival != nil {
		return s.compareStored(ctx, rival, sub)
	} else if err != nil {
		return nil, err
	}
	// The key's holder may have finished between the first look and the write.
	done, err := finished{}, ErrNotFound
	if !unfinished() {
		done, err = s.finishedKey(ctx, sub.Key)
	}
	if errors.Is(err, ErrNotFound) {
		sub.Seq = seq
		return sub, nil
	} else if err != nil {
		return nil, err
	}
	return nil, errors.Join(done.differs(sub), s.removeLate(ctx, done, seq))
}

// removeLate takes a submission out of the index whose key has finished. Daemons
// may have seen it, and forget it only if the key's record names its sequence.
func (s *Store) removeLate(ctx context.Context, done finished, seq uint64) error {
	if done.Seq != seq {
		done.Seq = seq
		if _, err := s.putFinished(ctx, done); err != nil {
			return err
		}
	}
	return s.remove(ctx, s.index, seq)
}

// putFinished reports whether the record went in a batch with others.
func (s *Store) putFinished(ctx context.Context, done finished) (batched bool, err error) {
	data, err := json.Marshal(done)
	if err != nil {
		return false, fmt.Errorf("encoding the record of the key %s: %w", done.Key, err)
	}
	seq, batched, err := s.putWith(ctx, s.keys, &nats.Msg{Subject: s.doneSubject(done.Key), Data: data})
	if err == nil && s.ownKeys != nil {
		s.ownKeys.add(seq, done.Key)
	}
	return batched, err
}

// Taken is Admit without the write: it gives ErrNotFound for a free key.
func (s *Store) Taken(ctx context.Context, sub *Submission) error {
	msg, err := s.last(ctx, s.index, s.submissionSubject(sub.Key))
	if err == nil {
		_, err = s.compareStored(ctx, msg, sub)
	} else if errors.Is(err, ErrNotFound) {
		if done, doneErr := s.takenBefore(ctx, sub); done || doneErr != nil {
			return doneErr
		}
	}
	return err
}

// compareStored compares sub with the record of its key in the index, unless that came
// after the key had finished, and is about to be removed.
func (s *Store) compareStored(ctx context.Context, msg *jetstream.RawStreamMsg, sub *Submission) (*Submission, error) {
	if done, err := s.takenBefore(ctx, sub); done || err != nil {
		return nil, err
	}
	stored, err := decodeSubmission(msg.Data, msg.Sequence)
	if err == nil && stored.Digest != sub.Digest {
		return nil, ErrConflict
	}
	return stored, err
}

// takenBefore reports whether the key belongs to a finished submission like sub.
func (s *Store) takenBefore(ctx context.Context, sub *Submission) (bool, error) {
	done, err := s.finishedKey(ctx, sub.Key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	} else if err == nil {
		err = done.differs(sub)
	}
	return err == nil, err
}

func (done finished) differs(sub *Submission) error {
	if done.Digest != sub.Digest {
		return ErrConflict
	}
	return nil
}

func (s *Store) finishedKey(ctx context.Context, key string) (done finished, err error) {
	msg, err := s.last(ctx, s.keys, s.doneSubject(key))
	if err != nil {
		return done, err
	}
	if err := json.Unmarshal(msg.Data, &done); err != nil {
		return done, fmt.Errorf("decoding the record of the key %s: %w", key, err)
	}
	return done, nil
}

// Submission gives the open submission of a key.
func (s *Store) Submission(ctx context.Context, key string) (*Submission, error) {
	msg, err := s.last(ctx, s.index, s.submissionSubject(key))
	if err != nil {
		return nil, err
	}
	return decodeSubmission(msg.Data, msg.Sequence)
}

func decodeSubmission(data []byte, seq uint64) (*Submission, error) {
	// Left to itself, the decoder makes room for dozens of each.
	sub := &Submission{Seq: seq, size: len(data), Watches: make([]terms.Outline, 0, 1), Vars: map[string]json.RawMessage{}}
	err := plainjson.Unmarshal(data, sub)
	if err == nil {
		err = sub.unpack()
	}
	if err != nil {
		return nil, Unusable(fmt.Sprintf("record %d of the index is not a submission: %v", seq, err))
	}
	if len(sub.Needs) > 0 {
		sub.Contract, sub.NeedsContract = sub.NeedsContract, ""
	}
	for i, w := range sub.Watches {
		if w.Labels != nil { // every daemon keeps these while the submission is open
			sub.Watches[i].Labels = maps.Collect(maps.All(w.Labels))
		}
	}
	if sub.Format != format {
		return nil, Unusable(fmt.Sprintf("the submission %.64q has format %d, which this release can't read", sub.Key, sub.Format))
	}
	return sub, nil
}

// Reject stores the refusal of a published contract.
func (s *Store) Reject(ctx context.Context, key string, rejection []byte) error {
	if room := s.Room(); room.Scarce {
		return Full("the stream " + s.records.name + " has room only for the endings of its open watches")
	} else if len(rejection) > room.Record {
		return nats.ErrMaxPayload
	}
	defer s.queued(len(rejection), false)()
	_, err := s.put(ctx, s.records, &nats.Msg{Subject: s.prefix.Sys("put", "rejected", "contract", key), Data: rejection})
	return err
}
