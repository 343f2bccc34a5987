package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// A gate's summary quotes the summaries of its first members at fault, names
// some more, and counts the rest.
const (
	quotedMembers = 3
	namedMembers  = 20
	maxQuote      = 400
)

// gateSummary says how the need fared, and which members are at fault and why.
func (m *Machine) gateSummary(r *record.Result, v *terms.Verdict) string {
	after := "after " + usageText(r.Usage)
	var lead string
	switch {
	case v.Outcome == record.Success:
		lead = "Succeeded " + after
	case v.Outcome == record.Failure:
		lead = "Failed " + after
	case v.Cancel == nil:
		lead = fmt.Sprintf("Out of reach %s, since %s ended as %s", after, v.Decider.Name, v.Outcome)
	case v.Reason == record.ReasonSignal:
		lead = "Stopped by a signal " + after
	case v.Reason == record.ReasonUpstream:
		lead = fmt.Sprintf("Stopped %s, since %s", after, m.upstreamCause())
	default:
		lead = m.cancelledOnRequest() + " " + after
	}
	return fmt.Sprintf("%s: %d of %s succeeded, with %d needed.%s%s",
		lead, v.Succeeded, counted(int64(len(v.Members)), "member"), m.terms.Gate.Need, faults(atFault(v)), undecidedMembers(v))
}

// atFault lists the members that did not succeed, less those that were cancelled
// along with the gate or after it. Failures come first, and cancellations last.
func atFault(v *terms.Verdict) []*terms.Ending {
	members := slices.DeleteFunc(slices.Clone(v.Members), func(e *terms.Ending) bool {
		return e == nil || e.Outcome == record.Success || e != v.Decider && e.Unneeded() || v.Cancel != nil && e.Outcome == record.Cancelled
	})
	rank := func(e *terms.Ending) int {
		switch {
		case e.Outcome == record.Failure:
			return 0
		case e == v.Decider:
			return 1
		case e.Outcome != record.Cancelled:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(members, func(a, b *terms.Ending) int { return rank(a) - rank(b) })
	return members
}

func faults(members []*terms.Ending) string {
	text := ""
	var named []string
	for i, e := range members[:min(len(members), namedMembers)] {
		if i < quotedMembers {
			text += fmt.Sprintf(" %s (%s): %s", e.Name, e.Outcome, sentence(oneLine(e.Summary, maxQuote)))
		} else {
			named = append(named, fmt.Sprintf("%s (%s)", e.Name, e.Outcome))
		}
	}
	if len(members) > namedMembers {
		named = append(named, fmt.Sprintf("and %d more", len(members)-namedMembers))
	}
	if len(named) > 0 {
		text += " Also " + strings.Join(named, ", ") + "."
	}
	return text
}

// undecidedMembers names those that a gate without success had not heard from
// when it decided. Often they were moments from the same timeout.
func undecidedMembers(v *terms.Verdict) string {
	var names []string
	for _, e := range v.Members {
		if v.Decider != nil && e != nil && e != v.Decider && e.Unneeded() {
			names = append(names, e.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	if len(names) > namedMembers {
		names = append(names[:namedMembers], fmt.Sprintf("and %d more", len(names)-namedMembers))
	}
	return " Not finished by then, and cancelled: " + strings.Join(names, ", ") + "."
}

// upstreamCause says why another watch or a gate has cancelled this one.
func (m *Machine) upstreamCause() string {
	switch order := m.ending.cancel(); {
	case order.Gate != "":
		return fmt.Sprintf("the gate %s no longer needs it", order.Gate)
	case order.Upstream == nil:
		return "another watch of this file did not succeed"
	case order.Upstream.IsGate:
		return fmt.Sprintf("the gate %s ended as %s", order.Upstream.Name, order.Upstream.Outcome)
	default:
		return fmt.Sprintf("the watch %s ended as %s", order.Upstream.Name, order.Upstream.Outcome)
	}
}

func (m *Machine) cancelledOnRequest() string {
	if gate := m.ending.cancel().Gate; gate != "" {
		return "Cancelled on request with the gate " + gate + ","
	}
	return "Cancelled on request"
}
