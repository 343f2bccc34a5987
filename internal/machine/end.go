package machine

import (
	"encoding/json"
	"maps"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

const (
	// maxUnmetBytes bounds the unmet clauses of a receipt.
	maxUnmetBytes = 64 << 10
	// maxResultBytes leaves room for the transitions in a message of 1 MB.
	maxResultBytes = 600 << 10
)

// end finishes the watch. The observation is the one that decided, if any did.
func (m *Machine) end(outcome record.Outcome, reason record.Reason, decider *record.Observation) {
	m.finish(m.result(outcome, reason), decider)
}

func (m *Machine) endSaying(outcome record.Outcome, reason record.Reason, summary string) {
	result := m.result(outcome, reason)
	result.Summary = summary
	m.finish(result, nil)
}

func (m *Machine) finish(result *record.Result, decider *record.Observation) {
	m.open()
	m.phase = over
	m.write(m.ending.cancel().Mark(&record.Entry{Kind: record.Terminal, Reason: result.Reason, Observation: decider, Result: result}))
	m.out.Progress, m.out.Subscribe, m.out.Drain = nil, nil, nil
	m.out.Receipt = m.receiptOf(m.out.Entries[len(m.out.Entries)-1])
}

func (m *Machine) result(outcome record.Outcome, reason record.Reason) *record.Result {
	m.dropRead()
	r := &record.Result{
		Type: "receipt", V: record.Version, ID: m.id.String(), Name: m.terms.Name, Key: m.id.Key,
		Description: m.terms.Description, Labels: map[string]string{},
		Outcome: outcome, Reason: reason, Satisfied: outcome == record.Success,
		StartedAt: m.StartedAt, EndedAt: stamp(m.now), Contract: m.contract(),
		Initial: m.first, Final: m.Latest, Unmet: []record.Unmet{}, Usage: m.usage(),
		Errors: map[record.ErrorClass]int64{}, LastError: m.LastError, Limitations: m.limitations(outcome),
		Handoff: record.Handoff{To: m.terms.Handoff.To, Next: m.terms.Handoff.Next[outcome], Authority: m.terms.Handoff.Authority},
	}
	m.addPlace(r)
	maps.Copy(r.Labels, m.terms.Labels)
	maps.Copy(r.Errors, m.Errors)
	if m.Latest != nil {
		r.Owner = m.Latest.Owner
	}
	if !r.Satisfied {
		r.Unmet = m.unmet()
	}
	if r.Handoff.Next == "" {
		r.Handoff.Next = nextStep(r, m.ending.cancel().Upstream)
	}
	r.Summary = m.summary(r)
	if m.terms.Window > 0 {
		m.addSamples(r)
	}
	return r
}

// addSamples gives the samples what room the rest of the result has left.
func (m *Machine) addSamples(r *record.Result) {
	r.Samples = []json.RawMessage{}
	for _, sample := range m.samplesWithin(min(maxSampleBytes, maxResultBytes-len(encode(r)))) {
		r.Samples = append(r.Samples, sample.shown)
	}
	if len(r.Samples) < len(m.Samples) {
		r.Limitations = append(r.Limitations, "Only the latest samples fit in this receipt.")
	}
}

// Clauses works out the success condition over the latest observation. It
// judges the real state, and shows the values of the recorded one.
func (m *Machine) Clauses() []terms.Clause { return m.clauses(terms.Conditions.Clauses) }

func (m *Machine) clauses(evaluate func(terms.Conditions, terms.Facts) []terms.Clause) []terms.Clause {
	if m.terms.Conditions == nil {
		return nil
	}
	clauses := evaluate(m.terms.Conditions, m.latestFacts(state.recorded))
	for i, judged := range evaluate(m.terms.Conditions, m.latestFacts(state.judged)) {
		if clauses[i].Met = judged.Met; judged.Error == "" {
			clauses[i].Error = ""
		}
	}
	return clauses
}

func (m *Machine) unmet() []record.Unmet {
	unmet, size := []record.Unmet{}, 0
	for _, clause := range m.Clauses() {
		if clause.Met {
			continue
		}
		values := map[string]json.RawMessage{}
		for name, value := range clause.Values {
			if size += len(name) + len(value); size <= maxUnmetBytes {
				values[name] = value
			}
		}
		unmet = append(unmet, record.Unmet{Clause: clause.Text, Values: values})
	}
	return unmet
}
