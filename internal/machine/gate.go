package machine

import (
	"encoding/json"
	"fmt"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// countSteps bounds the entries in which a gate counts its members' endings.
const countSteps = 10

// Counted tells a gate of a member's stored receipt, and of the counts with it.
type Counted struct {
	Member *terms.Ending
	terms.Counts
}

// Decided ends a gate.
type Decided struct{ terms.Verdict }

func (Counted) input() {}
func (Decided) input() {}

// stepGate is all of a gate's step. A gate only keeps its ledger: terms.Tally
// decides it, and takes its orders to its members. Its deadline ends nothing.
func (m *Machine) stepGate(in Input) {
	m.Inexact = false // it spends nothing that a crash could hide
	m.open()
	switch in := in.(type) {
	case Counted:
		m.count(in)
	case Decided:
		m.endGate(in.Verdict)
	case Steered:
		m.pauseGate(in.Order)
	case Refused:
		m.countError(&terms.Source{}, in.Failure.Class, in.Failure.Message)
		m.end(record.AccessLost, record.Reason(in.Failure.Class), nil)
	case Suspend:
		m.phase = over
	}
}

func (m *Machine) pauseGate(order terms.Order) {
	switch {
	case order.Verb == terms.Pause && !m.paused():
		m.PausedAt = m.now
		m.orderNotice(order, record.ReasonPaused, "its members read nothing until they are resumed; their deadlines stand")
	case order.Verb == terms.Resume && m.paused():
		m.unpause()
		m.orderNotice(order, record.ReasonResumed, "")
	}
}

// count writes an entry each time that another of the steps is reached. A
// successor hears of every ending again, and passes over those in the ledger.
func (m *Machine) count(in Counted) {
	if m.Latest != nil && in.Open >= countsOf(m.Latest).Open {
		return
	}
	m.observeGate(in.Counts, in.Member, record.ClassPending)
	entry := &record.Entry{Kind: record.Initial, Observation: m.Latest}
	if m.first != nil {
		members, before := len(m.terms.Gate.Of), countsOf(m.transitions[len(m.transitions)-1].Observation)
		if (members-in.Open)*countSteps/members == (members-before.Open)*countSteps/members {
			return
		}
		entry.Kind, entry.Changed = record.Transition, []string{"open"}
		if in.Succeeded != before.Succeeded {
			entry.Changed = append(entry.Changed, "succeeded")
		}
		if in.Unsuccessful != before.Unsuccessful {
			entry.Changed = append(entry.Changed, "unsuccessful")
		}
	}
	m.write(entry)
}

func countsOf(seen *record.Observation) (counts terms.Counts) {
	_ = json.Unmarshal(seen.State, &counts) // observeGate wrote it
	return counts
}

// observeGate sets the latest observation, whose evidence is a member's ledger.
func (m *Machine) observeGate(counts terms.Counts, member *terms.Ending, class record.Class) {
	text := encode(&counts)
	m.latest = storedState(text)
	m.Latest = &record.Observation{
		Source: member.Name, At: stamp(m.now), State: text, Class: class, Fingerprint: hash(text),
		Evidence: record.Evidence{Ref: terms.ID{Name: member.Name, Key: m.id.Key}.String(), SHA256: member.Head},
	}
}

func (m *Machine) endGate(v terms.Verdict) {
	var last *terms.Ending
	for _, e := range v.Members {
		if e != nil && (last == nil || e.At.After(last.At)) {
			last = e
		}
	}
	var decider *record.Observation
	switch {
	case v.Outcome == record.Success || v.Outcome == record.Failure:
		m.observeGate(v.Counts, last, record.Class(v.Outcome)) // these classes are named after their outcomes
		decider = m.Latest
	case last != nil:
		m.observeGate(v.Counts, last, record.ClassPending)
	}
	if v.Cancel != nil {
		m.ending.cancelledBy = new(*v.Cancel)
	}
	m.ending.verdict = &v
	m.end(v.Outcome, v.Reason, decider)
}

// addPlace adds what only the records of a contract with gates have. The first
// release runs no such contract, and so never derives a receipt without them.
func (m *Machine) addPlace(r *record.Result) {
	if m.place == nil {
		return
	}
	if r.ByGate = m.ending.cancel().Gate; m.ending.cancel().Upstream != nil {
		r.Upstream = m.ending.cancel().Upstream.Name
	}
	if m.terms.Gate == nil {
		return
	}
	r.Members = make([]record.Member, len(m.terms.Gate.Of))
	for i, name := range m.terms.Gate.Of {
		r.Members[i].ID = terms.ID{Name: name, Key: m.id.Key}.String()
		if v := m.ending.verdict; v != nil && v.Members[i] != nil {
			r.Members[i].Outcome, r.Members[i].Head = v.Members[i].Outcome, v.Members[i].Head
		}
	}
}

// describeGate words a gate's rule as conditions, for readers that know only watches.
func describeGate(w *terms.Watch) record.Contract {
	need := fmt.Sprintf("%d of %s", w.Gate.Need, counted(int64(len(w.Gate.Of)), "member"))
	return record.Contract{
		SHA256: w.Digest, Success: need + " succeeded", Failure: "a member failed, and " + need + " can no longer succeed",
		Poll: record.Poll{Interval: "0s", FallbackAfter: "never", MinGap: "0s"}, Sources: []record.Source{}, Need: w.Gate.Need,
	}
}
