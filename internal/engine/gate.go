package engine

import (
	"context"
	"slices"
	"time"

	"github.com/watcherctl/watcherctl/internal/machine"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// gates is what a group needs only if its contract has gates. The group's lock guards it.
type gates struct {
	*terms.Tally
	// unstored counts the members that had ended before the group was started,
	// and whose receipts are not known to be stored. The others wait for them, so
	// that a gate first decides on what an earlier process left.
	unstored int
	// orders are the gates' orders that came meanwhile.
	orders []terms.Dispatch
	// cancelled are the members that those orders had already cancelled. They are counted
	// after the orders, or their gates would let the remaining members go as unneeded.
	cancelled []*member
	// toggles has, by member, the Stamp of the latest pause or resume among those
	// that were stored before the start.
	toggles map[*member]uint64
}

// gateMember is what only a gate has. A gate's machine writes its ledger, and knows nothing of its orders' numbers.
type gateMember struct {
	terms *terms.Gate
	// deadline is the latest that its members can end, if all goes by the contract.
	deadline  time.Time
	lastOrder int64
	// inputs wait for the machine.
	inputs []machine.Input
}

// addGates comes before the members take their stored orders.
func (g *Group) addGates() {
	if !slices.ContainsFunc(g.members, func(m *member) bool { return m.pending.terms.Gate != nil }) {
		return
	}
	outlines := make([]terms.Outline, len(g.members))
	for i, m := range g.members {
		outlines[i] = Outline(m.pending.terms, false)
	}
	g.gates = &gates{Tally: terms.NewTally(outlines), toggles: map[*member]uint64{}}
	now := time.Now()
	lives := terms.Lives(outlines, now)
	for _, m := range g.members {
		if m.place = g.gates.Place(m.name); m.hadEnded {
			g.gates.unstored++
		}
		if gate := m.pending.terms.Gate; gate != nil {
			m.gate = &gateMember{terms: gate, deadline: now.Add(lives[m.name]).Truncate(time.Millisecond)}
		}
	}
}

// recovering reports whether the members that are open must wait for those that had ended.
func (g *Group) recovering() bool { return g.gates != nil && g.gates.unstored > 0 }

// restoreGateOrders applies the orders that were stored for gates before the start.
// Members don't store what they inherit, so each gets the latest pause or resume
// of its gates again, unless it has a later one of its own.
func (g *Group) restoreGateOrders() {
	for _, d := range g.gates.orders {
		if d.Order.Verb == terms.Cancel {
			g.gates.Steer(d.Name, d.Order)
		}
	}
	for _, m := range g.gates.cancelled {
		g.countEnding(m)
	}
	toggles := slices.DeleteFunc(g.gates.orders, func(d terms.Dispatch) bool { return !d.Order.Toggles() })
	latest := map[*member]terms.Order{}
	for _, d := range toggles {
		for _, name := range append(g.gates.Reached(d.Name, d.Order.Verb), d.Name) {
			if m := g.member(name); d.Order.Stamp >= g.gates.toggles[m] {
				g.gates.toggles[m], latest[m] = d.Order.Stamp, d.Order
			}
		}
	}
	for m, order := range latest {
		g.pass(m, terms.Order{Verb: order.Verb, Caller: order.Caller})
	}
	g.gates.orders, g.gates.cancelled, g.gates.toggles = nil, nil, nil
}

// steerGate takes a gate's own order.
func (g *Group) steerGate(m *member, order terms.Order) {
	if order.Seq != 0 && order.Seq <= m.gate.lastOrder {
		return
	}
	m.gate.lastOrder = max(m.gate.lastOrder, order.Seq)
	switch {
	case order.Verb == terms.Extend:
	case g.gates.toggles != nil:
		g.gates.orders = append(g.gates.orders, terms.Dispatch{Name: m.name, Order: order})
	default:
		g.gates.Steer(m.name, order)
		g.pass(m, order)
	}
}

// tell gives a gate's machine an input, and starts it if need be.
func (g *Group) tell(m *member, in machine.Input) {
	if m.watch != nil {
		m.watch.post(in)
		return
	}
	m.gate.inputs = append(m.gate.inputs, in)
	g.wake(m)
}

// count takes a member's stored receipt to its gates.
func (g *Group) count(m *member) {
	if m.hadEnded && m.ending.ByGate != "" && !m.ending.Unneeded() {
		g.gates.cancelled = append(g.gates.cancelled, m)
	} else {
		g.countEnding(m)
	}
	if m.hadEnded {
		if g.gates.unstored--; g.gates.unstored == 0 {
			g.wake(g.members...)
		}
	}
}

func (g *Group) countEnding(m *member) {
	g.gates.End(m.ending)
	for _, name := range m.place.Gates {
		g.tell(g.member(name), machine.Counted{Member: m.ending, Counts: g.gates.Counts(name)})
	}
}

// openGates starts the gates of a member that has started. Only those of a
// paused submission have not, and they are paused no longer.
func (g *Group) openGates(m *member) {
	if m.place == nil {
		return
	}
	for _, name := range m.place.Gates {
		if gate := g.member(name); gate.pending != nil && gate.pending.paused {
			gate.pending.paused = false
			g.wake(gate)
		}
	}
}

// applyGates passes on the orders and the verdicts that are due.
func (g *Group) applyGates() {
	if g.gates == nil || g.recovering() {
		return
	}
	if g.gates.toggles != nil {
		g.restoreGateOrders()
	}
	orders, decisions := g.gates.Due()
	for _, d := range orders {
		g.pass(g.member(d.Name), d.Order)
	}
	for _, d := range decisions {
		g.tell(g.member(d.Name), machine.Decided{Verdict: d.Verdict})
	}
}

// syncMembers is Sync for those that a gate's orders reach.
func (g *Group) syncMembers(ctx context.Context, gate string) error {
	g.mu.Lock()
	names := g.gates.Reached(gate, terms.Resume)
	g.mu.Unlock()
	for _, name := range names {
		if err := g.syncOne(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
