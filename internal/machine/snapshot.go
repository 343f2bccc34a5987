package machine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

const (
	// format is the version of the snapshots that this build writes.
	format = 1
	// maxSampleBytes bounds the samples of a record.
	maxSampleBytes = 192 << 10
)

// snapshot is the stored form of a watch's progress. Every entry but the terminal
// one carries it as resume, and it is saved by itself between entries. Any one is
// a safe point to resume from: a cursor moves in the same snapshot as what its
// event caused.
//
// Older daemons read it too, and skip the fields that they don't know. A change
// of a field's meaning needs a new format, and a step in upgrade.
type snapshot struct {
	Format int   `json:"v"`
	Seq    int64 `json:"seq"`
	Copy   int64 `json:"copy"`

	StartedAt time.Time     `json:"started_at"`
	Deadline  time.Time     `json:"deadline"`
	Budget    record.Budget `json:"budget"`
	PausedAt  time.Time     `json:"paused_at,omitzero"`
	PausedFor time.Duration `json:"paused_for,omitempty"`
	Applied   int64         `json:"applied,omitempty"`

	Polls       int64   `json:"polls,omitempty"`
	Reserved    int64   `json:"reserved,omitempty"`
	Cost        float64 `json:"cost,omitempty"`
	LastCost    float64 `json:"last_cost,omitempty"`
	Events      int64   `json:"events,omitempty"`
	Ignored     int64   `json:"ignored,omitempty"`
	Truncated   int64   `json:"truncated,omitempty"`
	Transitions int64   `json:"transitions,omitempty"`
	Notices     int64   `json:"notices,omitempty"`
	Gaps        int64   `json:"gaps,omitempty"`
	Inexact     bool    `json:"inexact,omitempty"`
	Unrecorded  int64   `json:"unrecorded,omitempty"`

	Errors        map[record.ErrorClass]int64 `json:"errors,omitempty"`
	LastError     *record.ReadError           `json:"last_error,omitempty"`
	LastCode      string                      `json:"last_code,omitempty"`
	Caveat        string                      `json:"caveat,omitempty"`
	Failing       streak                      `json:"failing,omitzero"`
	Unknowns      int                         `json:"unknowns,omitempty"`
	FirstReadDone bool                        `json:"primed,omitempty"`
	Reached       bool                        `json:"reached,omitempty"`
	NotBefore     time.Time                   `json:"not_before,omitzero"`
	Paced         time.Time                   `json:"paced,omitzero"`

	Latest       *record.Observation `json:"latest,omitempty"`
	Proxy        string              `json:"proxy,omitempty"`
	Previous     state               `json:"previous,omitzero"`
	Samples      []state             `json:"samples,omitempty"`
	Views        views               `json:"views,omitzero"`
	Missing      missing             `json:"missing,omitzero"`
	Version      *terms.Version      `json:"version,omitempty"`
	Identity     *identity           `json:"identity,omitempty"`
	MissedEvents bool                `json:"blind,omitempty"`
	ChangedAt    time.Time           `json:"changed_at"`
	Stalled      bool                `json:"stalled,omitempty"`

	Pushes []pushProgress `json:"pushes,omitempty"`
}

// pushProgress is what is stored of one push source.
type pushProgress struct {
	// Cursor is after the last event that was judged.
	Cursor  string `json:"cursor,omitempty"`
	Reached bool   `json:"reached,omitempty"`
	// Lost: push_down is the last notice of this source in the ledger.
	Lost    bool   `json:"lost,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
	Failing streak `json:"failing,omitzero"`
}

func (p *progress) snapshot() snapshot {
	return snapshot{
		Format: format,
		Seq:    p.Seq, Copy: p.Copy, StartedAt: p.StartedAt, Deadline: p.Deadline, Budget: p.Budget, PausedAt: p.PausedAt,
		PausedFor: p.PausedFor, Applied: p.Applied, Polls: p.Polls, Reserved: p.Reserved, Cost: p.Cost, LastCost: p.LastCost,
		Events: p.Events, Ignored: p.Ignored, Truncated: p.Truncated, Transitions: p.Transitions, Notices: p.Notices, Gaps: p.Gaps,
		Inexact: p.Inexact, Errors: p.Errors, LastError: p.LastError, LastCode: p.LastCode, Caveat: p.Caveat, Failing: p.Failing,
		Unknowns: p.Unknowns, FirstReadDone: p.FirstReadDone, Reached: p.Reached, NotBefore: p.NotBefore, Paced: p.Paced, Latest: p.Latest,
		Proxy: p.Proxy, Previous: p.Previous, Samples: p.Samples, Version: p.Version, Identity: p.Identity, MissedEvents: p.MissedEvents,
		ChangedAt: p.ChangedAt, Stalled: p.Stalled, Views: p.Views, Unrecorded: p.Unrecorded, Missing: p.Missing,
	}
}

func (s *snapshot) progress() progress {
	return progress{
		Seq: s.Seq, Copy: s.Copy, StartedAt: s.StartedAt, Deadline: s.Deadline, Budget: s.Budget, PausedAt: s.PausedAt,
		PausedFor: s.PausedFor, Applied: s.Applied, Polls: s.Polls, Reserved: s.Reserved, Cost: s.Cost, LastCost: s.LastCost,
		Events: s.Events, Ignored: s.Ignored, Truncated: s.Truncated, Transitions: s.Transitions, Notices: s.Notices, Gaps: s.Gaps,
		Inexact: s.Inexact, Errors: s.Errors, LastError: s.LastError, LastCode: s.LastCode, Caveat: s.Caveat, Failing: s.Failing,
		Unknowns: s.Unknowns, FirstReadDone: s.FirstReadDone, Reached: s.Reached, NotBefore: s.NotBefore, Paced: s.Paced, Latest: s.Latest,
		Proxy: s.Proxy, Previous: s.Previous, Samples: s.Samples, Version: s.Version, Identity: s.Identity, MissedEvents: s.MissedEvents,
		ChangedAt: s.ChangedAt, Stalled: s.Stalled, Views: s.Views, Unrecorded: s.Unrecorded, Missing: s.Missing,
	}
}

// upgrade brings a snapshot of any earlier format to the present one.
func (s *snapshot) upgrade() error {
	switch s.Format {
	case format:
		return nil
	default:
		return errors.New("its progress was written by a newer release")
	}
}

func decodeSnapshot(text []byte) (snapshot, error) {
	s := snapshot{Pushes: make([]pushProgress, 0, 1)} // or the decoder makes room for ten
	if err := plainjson.Unmarshal(text, &s); err != nil {
		return s, fmt.Errorf("decoding its progress: %w", err)
	}
	return s, s.upgrade()
}

// PrepareEncoders has encoding/json inspect the types of records ahead of their
// first use. That takes longer than the rest of a short watch's steps.
func PrepareEncoders() {
	encode(&snapshot{})
	encode(&record.Entry{})
	encode(&record.Receipt{})
}

// save encodes a snapshot. An entry that holds the latest observation needn't repeat it.
func (m *Machine) save(besideLatest bool) []byte {
	m.Copy++
	m.dirty, m.urgent, m.savedAt = false, false, m.now
	stored := m.snapshot()
	for i := range m.Pushes {
		stored.Pushes = append(stored.Pushes, m.Pushes[i].pushProgress)
	}
	stored.Samples = m.samplesWithin(maxSampleBytes)
	stored.Missing.Samples = len(stored.Samples) < len(m.Samples) || m.Missing.Samples && len(m.Samples) < m.terms.Window
	if m.reads.reading {
		// Only a crash leaves this copy as the last, and then the read is never priced.
		stored.Cost = rounded(m.Cost + m.LastCost)
	}
	if besideLatest {
		stored.Latest = nil
	}
	return encode(&stored)
}

// samplesWithin is the latest samples that fit in limit bytes.
func (m *Machine) samplesWithin(limit int) []state {
	size := 0
	for i, sample := range slices.Backward(m.Samples) {
		if size += len(sample.shown); size > limit {
			return m.Samples[i+1:]
		}
	}
	return m.Samples
}
