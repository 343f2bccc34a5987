package machine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// maxClauses bounds the clauses that a summary quotes.
const maxClauses = 600

// ending is what a receipt says of the watch's last moments.
type ending struct {
	// unattended: no process was running the watch at its deadline.
	unattended bool
	// frozen: a hold started over, since the process was frozen.
	frozen bool
	// withheld names a value that was too incomplete for a verdict.
	withheld string
	// skippedOld: events from before the watch were only counted.
	skippedOld bool
	// unfinishedRead is how long the read that the deadline cut short had run.
	unfinishedRead time.Duration
	// cancelledBy is the order that ends the watch, and verdict what ends a gate.
	cancelledBy *terms.Order
	verdict     *terms.Verdict
}

// cancel is the zero order unless one ends the watch.
func (e *ending) cancel() terms.Order {
	if e.cancelledBy == nil {
		return terms.Order{}
	}
	return *e.cancelledBy
}

// summary says why the watch ended and, with no verdict, what it saw.
func (m *Machine) summary(r *record.Result) string {
	if m.ending.verdict != nil {
		return m.gateSummary(r, m.ending.verdict)
	}
	after, seen := "after "+usageText(r.Usage), m.seen()
	switch r.Reason {
	case record.ReasonCondition:
		if r.Satisfied {
			return fmt.Sprintf("Succeeded %s: %s.", after, m.shortState())
		}
		return fmt.Sprintf("Failed %s: %s.%s", after, m.shortState(), m.heldClause())
	case record.ReasonAmbiguous:
		return fmt.Sprintf("Failed %s: %s meets both the success and the failure condition.%s", after, m.shortState(), m.heldClause())
	case record.ReasonDeadline:
		return m.timeRanOut(after) + m.whyUndecided()
	case record.ReasonStalled:
		return fmt.Sprintf("Stalled: no change for %s, %s; %s.%s", record.FormatDuration(m.terms.Stall.After), after, seen, m.whyUndecided())
	case record.ReasonAbandoned:
		return fmt.Sprintf("Abandoned: the process that ran this watch went away and did not return before the deadline; %s.", m.seenWithAge())
	case record.ReasonMaxPolls, record.ReasonMaxCost, record.ReasonMaxTransitions:
		return fmt.Sprintf("The %s budget ran out %s; %s.%s", r.Reason, after, seen, m.whyUndecided())
	case record.ReasonClosed:
		return fmt.Sprintf("Every source ended %s with no verdict; %s.%s", after, seen, m.whyUndecided())
	case record.ReasonSignal:
		return fmt.Sprintf("Stopped by a signal %s; %s.%s", after, seen, m.lastRead())
	case record.ReasonRequested:
		return fmt.Sprintf("%s %s; %s.%s", m.cancelledOnRequest(), after, seen, m.lastRead())
	case record.ReasonUpstream:
		cause := m.upstreamCause()
		if r.Usage.Polls == 0 && r.Final == nil {
			return fmt.Sprintf("Nothing was read, since %s.", cause)
		}
		return fmt.Sprintf("Stopped %s, since %s; %s.", after, cause, seen)
	}
	cause := ""
	if r.LastError != nil {
		cause = ": " + oneLine(r.LastError.Message, 200)
	}
	return fmt.Sprintf("Could not see the watched thing %s (%s)%s", after, r.Reason, cause)
}

// timeRanOut says "still" only of a state that was watched up to the deadline.
func (m *Machine) timeRanOut(after string) string {
	switch {
	case m.paused():
		return fmt.Sprintf("Time ran out %s, while the watch was paused; %s.", after, m.seenWithAge())
	case m.ending.unattended:
		return fmt.Sprintf("Time ran out %s, while no process was running the watch; %s.", after, m.seenWithAge())
	case !m.latestIsCurrent():
		return fmt.Sprintf("Time ran out %s; %s.", after, m.seenWithAge())
	case m.Latest.Class == record.ClassSuccess || m.Latest.Class == record.ClassFailure:
		return fmt.Sprintf("Time ran out %s, before %s had held for long enough; %s.", after, m.Latest.Class, m.seen())
	}
	return fmt.Sprintf("Still %s %s.", m.shortState(), after)
}

// latestIsCurrent reports whether nothing suggests that the state has moved on unseen.
func (m *Machine) latestIsCurrent() bool {
	if m.Latest == nil || m.MissedEvents || m.merge.unordered != "" || m.waitsForDrain() || m.reads.waiting || m.reads.unconfirmed {
		return false
	}
	return m.terms.Authority == nil || m.Failing.Count == 0 && !m.reads.ended.IsZero() && m.NotBefore.Before(m.Deadline)
}

func (m *Machine) seen() string {
	switch {
	case m.Latest != nil:
		return "last seen: " + m.shortState()
	case m.waitsForDrain():
		return "a success could not be confirmed"
	case m.merge.unordered != "":
		return "no event is known to have come in time"
	case m.ending.skippedOld && !m.FirstReadDone:
		return "the first read did not end, so the events from before the watch were not judged"
	case m.Ignored > 0:
		return "the source's where left out " + counted(m.Ignored, "answer") + ", and no other was good"
	case m.terms.Authority == nil && m.Events == 0:
		return "no event was seen"
	case m.Failing.Count > 0 || m.Events > 0:
		return "there was no good answer"
	}
	return "no answer came"
}

func (m *Machine) seenWithAge() string {
	if m.Latest == nil {
		return m.seen()
	}
	return fmt.Sprintf("the last reading is %s old: %s", roughly(m.now.Sub(m.Latest.At)), m.shortState())
}

// whyUndecided gives the sentences that spare a reader a second run.
func (m *Machine) whyUndecided() string {
	var unmet []string
	if m.Latest != nil && m.Latest.Class != record.ClassFailure {
		for _, clause := range m.Clauses() {
			if !clause.Met {
				unmet = append(unmet, withValues(clause))
			}
		}
	}
	if len(unmet) == 0 {
		return m.lastRead()
	}
	return m.lastRead() + " Not met: " + m.quoteClauses(unmet)
}

// lastRead names the last status or exit code, and an error that still stands.
func (m *Machine) lastRead() string {
	e := m.LastError
	stands := e != nil && e.Class != record.Unknown && (m.Failing.Count > 0 || m.Latest == nil || e.At.After(m.Latest.At))
	text := ""
	if m.LastCode != "" && (!stands || !strings.Contains(oneLine(e.Message, 300), m.LastCode)) {
		text = " The last answer had " + m.LastCode + "."
	}
	if stands {
		text += fmt.Sprintf(" The last error (%s): %s", e.Class, sentence(oneLine(e.Message, 300)))
	}
	return text
}

// heldClause names the first || clause of the failure condition that holds.
func (m *Machine) heldClause() string {
	for _, clause := range m.clauses(terms.Conditions.FailureClauses) {
		if clause.Met {
			return " This held: " + m.quoteClauses([]string{withValues(clause)})
		}
	}
	return ""
}

func (m *Machine) quoteClauses(clauses []string) string {
	return sentence(m.forRecord(strings.Join(clauses, "; "), maxClauses))
}

// withValues writes a clause with the values of its names.
func withValues(clause terms.Clause) string {
	var details []string
	for _, name := range slices.Sorted(maps.Keys(clause.Values)) {
		details = append(details, name+" is "+clip(string(clause.Values[name]), 300))
	}
	if clause.Error != "" {
		details = append(details, "it could not be worked out: "+oneLine(clause.Error, 200))
	}
	if len(details) == 0 {
		return oneLine(clause.Text, 200)
	}
	return oneLine(clause.Text, 200) + " (" + strings.Join(details, ", ") + ")"
}

func oneLine(text string, limit int) string {
	return clip(strings.Join(strings.Fields(text), " "), limit)
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

// nextStep is the default handoff. It never suggests that the watch goes on.
func nextStep(r *record.Result, upstream *terms.Ending) string {
	const again = "run the contract again with a new key."
	target := "the source"
	if len(r.Contract.Sources) > 0 && r.Contract.Sources[0].Target != "" {
		target = clip(r.Contract.Sources[0].Target, 120)
	}
	switch {
	case r.Satisfied:
		return ""
	case r.Contract.Need > 0:
		return "This gate has ended. Read the receipts of the members that did not succeed; to check after a retry, " + again
	case r.ByGate != "" && r.Reason == record.ReasonUpstream:
		return "This watch has ended, and nothing is watching now. The receipt of the gate " + r.ByGate + " has the verdict."
	case upstream != nil && r.Usage.Polls == 0 && r.Final == nil:
		return "This watch has ended, and nothing is watching now. Read the receipt of " + upstream.Name + "; to check after a retry, " + again
	case r.Outcome == record.Failure:
		return "This watch has ended. Look into the failure at " + target + "; to check after a retry, " + again
	case r.Outcome == record.AccessLost:
		return "This watch has ended without knowing the result. Check " + target + " yourself, or mend the cause and " + again
	}
	return "This watch has ended, and nothing is watching now. Check " + target + " yourself, or " + again
}

// shortState puts the latest state into a few words.
func (m *Machine) shortState() string {
	fields := fieldsOf(m.latest.shown, m.terms.Meaningful)
	if len(fields) == 0 {
		fields = fieldsOf(m.latest.shown, nil)
	}
	words := make([]string, len(fields))
	for i, f := range fields {
		value := gjson.Parse(f.raw)
		if value.Type != gjson.String || value.Str == "" {
			words[i] = f.name + "=" + f.raw
		} else if words[i] = value.Str; len(fields) > 1 {
			words[i] = f.name + "=" + value.Str
		}
	}
	return oneLine(secret.HidePasswords(strings.Join(words, ", ")), 160)
}

// roughly writes a duration with no more digits than a reader needs.
func roughly(d time.Duration) string {
	switch {
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return record.FormatDuration(d.Round(time.Millisecond))
}

func usageText(u record.Usage) string {
	text := roughly(time.Duration(u.ElapsedMS) * time.Millisecond)
	switch {
	case u.Polls > 0 && u.Events > 0:
		return text + ", " + counted(u.Polls, "poll") + " and " + counted(u.Events, "event")
	case u.Polls > 0:
		return text + " and " + counted(u.Polls, "poll")
	case u.Events > 0:
		return text + " and " + counted(u.Events, "event")
	}
	return text
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
