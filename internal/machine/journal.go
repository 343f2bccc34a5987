package machine

import (
	"time"

	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// keptTransitions is how many a receipt can show.
const keptTransitions = 50

// journal is what the machine keeps of its own ledger.
type journal struct {
	head        string
	savedAt     time.Time
	first       *record.Observation
	transitions []*record.Entry
	// initial and latest are the states of first and progress.Latest.
	initial, latest state
	// described stands in for the terms of an outlined watch.
	described *record.Contract
}

// write seals an entry into the chain and hands it to the driver.
func (m *Machine) write(e *record.Entry) {
	if m.leavesOut(e) {
		return
	}
	m.Seq++
	e.Type, e.V, e.ID, e.Seq, e.At, e.Prev = "entry", record.Version, m.id.String(), m.Seq, stamp(m.now), m.head
	if e.Kind != record.Terminal {
		e.NextPollAt = stamp(m.nextRead().at)
		e.Resume = m.save(e.Observation != nil)
	}
	e.Raw = encode(e)
	m.cutEntry(e)
	m.head = e.Hash()
	m.remember(e)
	m.out.Entries = append(m.out.Entries, e)
}

// remember keeps what the receipt will need of an entry.
func (m *Machine) remember(e *record.Entry) {
	if e.Kind != record.Initial && e.Kind != record.Transition || e.Observation == nil {
		return
	}
	if m.first == nil {
		m.first, m.initial = e.Observation, storedState(e.Observation.State)
	}
	short := *e
	short.Raw, short.Resume = nil, nil
	if e.Kind == record.Transition {
		observation := *e.Observation
		observation.Evidence.Excerpt = ""
		short.Observation = &observation
	}
	if len(m.transitions) == keptTransitions {
		m.transitions = append(m.transitions[:0], m.transitions[1:]...)
	}
	m.transitions = append(m.transitions, &short)
}

// open writes the started entry, unless the ledger has it.
func (m *Machine) open() {
	if m.Seq > 0 {
		return
	}
	contract := m.contract()
	for i, p := range m.Pushes {
		contract.Sources[len(contract.Sources)-len(m.Pushes)+i].Start = p.Cursor
	}
	if m.terms.Gate != nil {
		contract.Of = m.terms.Gate.Of
	} else if m.place == nil {
		contract.After = m.terms.After // the first release would drop it from a receipt, but keeps an entry's bytes
	}
	m.reads.afterStored = true
	started := &record.Entry{Kind: record.Started, Contract: &contract}
	if m.submitter != nil {
		m.submitter.Mark(started)
	}
	m.write(started)
}

func (m *Machine) notice(reason record.Reason, source, message string) {
	m.write(&record.Entry{Kind: record.Notice, Reason: reason, Source: source, Message: message})
}

// healthNotice is a notice about errors or push health, of which a flapping
// source could write no end.
func (m *Machine) healthNotice(reason record.Reason, source *terms.Source, message string) {
	m.dirty = true
	if m.Notices++; m.Notices <= terms.MaxHealthNotices {
		m.notice(reason, source.Name, message)
	}
}

// Describe puts a watch's terms into the form that records carry.
func Describe(w *terms.Watch) record.Contract {
	if w.Gate != nil {
		return describeGate(w)
	}
	c := record.Contract{
		SHA256: w.Digest, Success: w.Success, Failure: w.Failure, Pending: w.Pending,
		Deadline: w.Deadline, Budget: w.Budget,
		Poll: record.Poll{
			Interval: record.FormatDuration(w.Poll.Interval), Multiplier: w.Poll.Multiplier, Jitter: w.Poll.Jitter,
			FallbackAfter: "never", MinGap: record.FormatDuration(w.Poll.MinGap),
		},
	}
	if w.Poll.MaxInterval > 0 {
		c.Poll.MaxInterval = record.FormatDuration(w.Poll.MaxInterval)
	}
	if w.Poll.FallbackAfter != terms.Never {
		c.Poll.FallbackAfter = record.FormatDuration(w.Poll.FallbackAfter)
	}
	add := func(s *terms.Source, role string) {
		described := record.Source{Name: s.Name, Kind: string(s.Kind), Role: role}
		if s.Shown != nil {
			described.Target = clip(secret.HidePasswords(s.Shown.Ref()), maxRef)
		}
		c.Sources = append(c.Sources, described)
	}
	if w.Authority != nil {
		add(w.Authority, "authority")
	}
	for _, s := range w.Pushes {
		if s.Wake {
			add(s, "wake")
		} else {
			add(s, "push")
		}
	}
	return c
}

// encode gives compact JSON that leaves <, > and & readable. The machine
// builds its records from checked parts only, so a failure here is a bug.
func encode[T record.Entry | record.Result | record.Receipt | snapshot | terms.Counts | string](value *T) []byte {
	text, err := plainjson.Marshal(value)
	if err != nil {
		panic("machine: encoding a record: " + err.Error())
	}
	return text
}
