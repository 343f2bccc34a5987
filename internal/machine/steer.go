package machine

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

func (m *Machine) paused() bool { return !m.PausedAt.IsZero() }

// LastOrder is the Seq of the last stored order that was applied.
func (m *Machine) LastOrder() int64 { return m.Applied }

// steer applies an order. The entry that it causes carries its Seq, so a
// successor repeats only orders that changed nothing. One with no verb only
// marks the orders up to its Seq as applied.
func (m *Machine) steer(order terms.Order) {
	if order.Seq != 0 && order.Seq <= m.Applied || m.phase == closing && order.Verb != terms.Cancel {
		return
	}
	if m.Seq == 0 && order.Verb != terms.Cancel {
		m.orders = append(m.orders, order)
		return
	}
	m.Applied, m.dirty = max(m.Applied, order.Seq), true
	switch order.Verb {
	case terms.Cancel:
		if order.Reason == "" {
			order.Reason = record.ReasonRequested
		}
		m.ending.cancelledBy = new(order)
		m.end(record.Cancelled, order.Reason, nil)
	case terms.Pause:
		m.pause(order)
	case terms.Resume:
		m.resume(order)
	case terms.Poke:
		m.reads.now = true
	case terms.Extend:
		m.extend(order)
	}
}

func (m *Machine) applyOrders() {
	orders := m.orders
	m.orders = nil
	for _, order := range orders {
		m.steer(order)
	}
}

func (m *Machine) pause(order terms.Order) {
	if m.paused() {
		return
	}
	m.PausedAt = m.now
	if m.phase != notBegun {
		m.phase = watching
		m.unsubscribe()
	}
	m.orderNotice(order, record.ReasonPaused, "nothing is read until the watch is resumed; its deadline stands")
}

func (m *Machine) resume(order terms.Order) {
	if !m.paused() {
		return
	}
	m.unpause()
	m.hold, m.Failing, m.Unknowns = hold{}, streak{}, 0
	for i := range m.Pushes {
		m.Pushes[i].Failing = streak{}
	}
	m.reads.now, m.reads.delay, m.merge.replaying = true, 0, true
	if m.phase != notBegun {
		m.subscribe(resumeWait)
	}
	m.orderNotice(order, record.ReasonResumed, "")
}

func (m *Machine) orderNotice(order terms.Order, reason record.Reason, message string) {
	m.write(order.Mark(&record.Entry{Kind: record.Notice, Reason: reason, Message: message}))
}

func (m *Machine) unpause() {
	m.PausedFor += m.now.Sub(m.PausedAt)
	m.PausedAt, m.ChangedAt = time.Time{}, m.now
}

// extend adds to the bounds that the contract has. It makes no new one.
func (m *Machine) extend(order terms.Order) {
	var added []string
	if order.Timeout > 0 {
		before := m.Deadline
		m.Deadline = later(before, earliest(before.Add(order.Timeout), m.lastDeadline()))
		added = append(added, "timeout +"+record.FormatDuration(m.Deadline.Sub(before)))
	}
	if order.MaxPolls > 0 && m.Budget.MaxPolls > 0 {
		m.Budget.MaxPolls += min(order.MaxPolls, math.MaxInt64-m.Budget.MaxPolls)
		added = append(added, fmt.Sprintf("max_polls +%d", order.MaxPolls))
	}
	if order.MaxCost > 0 && m.Budget.MaxCost > 0 {
		m.Budget.MaxCost = rounded(min(m.Budget.MaxCost+order.MaxCost, math.MaxFloat64))
		added = append(added, fmt.Sprintf("max_cost +%g", order.MaxCost))
	}
	contract := m.contract()
	m.write(order.Mark(&record.Entry{Kind: record.Notice, Reason: record.ReasonExtended, Message: strings.Join(added, ", "), Contract: &contract}))
}

// Status is the watch as it stands at now.
func (m *Machine) Status(now time.Time) record.Status {
	view := *m
	view.now = later(m.now, now.Round(0).UTC())
	if view.StartedAt.IsZero() {
		view.startClock()
	}
	s := record.Status{
		ID: m.id.String(), Status: record.Running, Labels: m.terms.Labels, Usage: view.usage(), Budget: m.Budget,
		Observation: m.Latest, StartedAt: view.StartedAt, Deadline: view.Deadline, NextPollAt: stamp(view.nextRead().at),
	}
	s.Errors, s.LastError = maps.Clone(m.Errors), m.LastError
	if m.paused() {
		s.Status = record.Paused
		return s
	}
	if s.Hold = m.holdStatus(); m.reads.reading {
		s.ReadingSince = stamp(m.reads.began)
	}
	failing := m.Failing.Count > 0
	for i, source := range m.terms.Pushes {
		if s.Push == nil {
			s.Push = map[string]bool{}
		}
		s.Push[source.Name] = m.Pushes[i].up
		failing = failing || m.Pushes[i].Failing.Count > 0
	}
	if failing {
		s.Error = m.LastError
	}
	return s
}
