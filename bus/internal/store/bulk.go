package store

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// Bundle is a submission's records as they were read. Decoding them is most of the
// work of loading, so it is left to callers that can do it side by side.
type Bundle struct {
	store *Store
	seq   uint64
	// The submission's own record is either decoded already, or still raw.
	submission *Submission
	raw        []byte
	// messages end with the ledgers' entries.
	messages []bundled
}

type bundled struct {
	kind, name string
	data       []byte
	seq        uint64
}

const (
	entryRecord = "entry"
	// startedRecord stands for a started entry that another follows, and has no data.
	startedRecord = "started"
)

// addEntry lets go of a started entry that the new one follows. It is the largest
// record of a quiet watch, and carrying on needs nothing from it.
func (b *Bundle) addEntry(name string, data []byte, seq uint64) {
	if len(b.messages) > 0 {
		if last := &b.messages[len(b.messages)-1]; last.kind == entryRecord && last.name == name && isStarted(last.data) {
			last.kind, last.data = startedRecord, nil
		}
	}
	b.messages = append(b.messages, bundled{entryRecord, name, data, seq})
}

// bundleSet is the result of reading the index up to the sequence reached.
type bundleSet struct {
	bundles map[string]*Bundle
	reached uint64
}

// put adds a record to its submission's bundle, which must be in the set. A submission
// comes before its other records.
func (set *bundleSet) put(r indexed, data []byte, seq uint64) {
	switch b := set.bundles[r.key]; {
	case b == nil:
	case r.kind == submissionRecord:
		*b = Bundle{store: b.store, seq: seq, raw: data, messages: make([]bundled, 0, 2)}
	case r.submissionSeq != 0 && r.submissionSeq == b.seq:
		b.messages = append(b.messages, bundled{r.kind, r.name, data, seq})
	}
}

// LoadMany reads many open submissions in a pass over each of two streams. It gives
// none if the passes would cost more than a Load for each. On an embedded server, a
// third pass leaves out those whose keys have finished.
func (s *Store) LoadMany(ctx context.Context, keys []string) (map[string]*Bundle, error) {
	// A Load costs about as much as this many scanned messages.
	const breakEven = 40
	set, fewest := s.prefetched.Swap(nil), 200
	if s.copies.Load() > 1 {
		fewest = 1000 // after a server's fault, a cluster's consumers can stall for seconds while single reads work
	}
	if len(keys) < fewest {
		return nil, nil
	} else if set == nil {
		set = &bundleSet{bundles: make(map[string]*Bundle, len(keys))}
	}
	for _, key := range keys {
		if set.bundles[key] == nil {
			set.bundles[key] = &Bundle{store: s}
		}
	}
	most := uint64(len(keys)) * breakEven
	err := s.scan(ctx, s.index, s.prefix.Sys("index", ">"), start{after: set.reached}, most, func(subject string, data []byte, seq uint64) {
		set.put(parseIndexed(subject), data, seq)
	})
	oldest := start{at: set.oldest().Add(-time.Minute)}
	if err == nil && s.cfg.Embedded {
		// A crash can bring purged records back, and only an embedded server's are purged.
		err = s.scan(ctx, s.keys, s.doneSubject("*"), oldest, most, func(subject string, _ []byte, _ uint64) {
			delete(set.bundles, subject[strings.LastIndexByte(subject, '.')+1:])
		})
	}
	if err == nil {
		// If clocks differ by more than the margin, a ledger is seen without its
		// start, which Decode catches, or not at all, which the fence catches.
		ledgers := s.prefix.Ledger("")
		err = s.scan(ctx, s.records, ledgers+">", oldest, most, func(subject string, data []byte, seq uint64) {
			id, _ := terms.ParseID(strings.TrimPrefix(subject, ledgers)) // a bad one has no bundle
			if b := set.bundles[id.Key]; b != nil && b.seq != 0 {
				b.addEntry(id.Name, data, seq)
			}
		})
	}
	if errors.Is(err, errTooLong) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return set.bundles, nil
}

// oldest is when the first of the submissions was admitted.
func (set *bundleSet) oldest() time.Time {
	oldest := time.Now()
	for _, b := range set.bundles {
		admitted := oldest
		if b.submission != nil {
			admitted = b.submission.AdmittedAt
		} else if b.raw != nil {
			admitted = gjson.GetBytes(b.raw, "admitted_at").Time()
		}
		if admitted.Before(oldest) {
			oldest = admitted
		}
	}
	return oldest
}

// Decode empties the bundle. It gives nil for a nil one, and wherever only Load
// can tell what is stored. Its result is for carrying watches on: a started
// entry that others follow is left empty.
func (b *Bundle) Decode() *Loaded {
	if b == nil || b.seq == 0 {
		return nil
	}
	s, submission, messages := b.store, b.submission, b.messages
	var err error
	if submission == nil {
		submission, err = decodeSubmission(b.raw, b.seq)
	}
	*b = Bundle{}
	// Past its limit, a submission may be a leftover whose ledgers have aged out.
	if err != nil || !time.Now().Before(submission.Limit) {
		return nil
	}
	loaded := s.Fresh(submission)
	for _, msg := range messages {
		switch l := loaded.ledger(msg.name); {
		case l == nil:
		case msg.kind == startedRecord:
			if l.entry.Swap(msg.seq) != 0 {
				return nil
			}
			loaded.addDecoded(l, &record.Entry{Seq: 1, Kind: record.Started})
		case msg.kind != entryRecord:
			if loaded.addRecord(l, msg.kind, msg.data, msg.seq) != nil {
				return nil
			}
		case loaded.addEntry(l, msg.data, msg.seq) != nil || !loaded.whole(msg.name):
			return nil
		}
	}
	return loaded
}

func isStarted(entry []byte) bool {
	return bytes.HasPrefix(entry, []byte(`{"type":"entry","v":1,`)) && gjson.GetBytes(entry, "kind").Str == string(record.Started)
}

// whole reports whether a ledger has every entry so far, and the last one decoded.
func (l *Loaded) whole(name string) bool {
	entries := l.Past[name].Entries
	return len(entries) > 0 && entries[len(entries)-1].Seq == int64(len(entries)) && entries[len(entries)-1].Type != ""
}
