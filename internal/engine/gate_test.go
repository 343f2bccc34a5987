package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// gate takes its members as words.
func gate(name, of string, settings ...string) string {
	return fmt.Sprintf("gate %q {\nof = [\"%s\"]\n%s\n}\n", name, strings.ReplaceAll(of, " ", `", "`), strings.Join(settings, "\n"))
}

func (r *rig) wantSummary(name, part string) {
	if r.t.Helper(); !strings.Contains(r.receiptOf(name).Summary, part) {
		r.t.Errorf("the summary of %s lacks %q: %s", name, part, r.receiptOf(name).Summary)
	}
}

// wantGate is wantEnd that also checks what the receipt lists against the members' own.
func (r *rig) wantGate(name, verdict, outcomes string) {
	r.t.Helper()
	var got []string
	for _, m := range r.wantEnd(name, verdict).Members {
		if member, _, _ := strings.Cut(m.ID, "."); m.Outcome == "" {
			got = append(got, "open")
		} else if got = append(got, string(m.Outcome)); m.Verify(r.receiptOf(member)) != nil {
			r.t.Error(m.Verify(r.receiptOf(member)))
		}
	}
	want(r, "the members of "+name, strings.Join(got, " "), outcomes)
}

func (r *rig) dropAndWait() {
	r.Drop()
	if err := <-r.done; err == nil {
		r.t.Fatal("the group finished before it was dropped")
	}
}

func (r *rig) crash(hosting engine.Hosting) {
	r.dropAndWait()
	r.start(hosting)
}

func (r *rig) phases(names string) string {
	var phases []string
	for name := range strings.FieldsSeq(names) {
		phases = append(phases, string(r.phase(name)))
	}
	return strings.Join(phases, " ")
}

func TestAQuorumCancelsTheRestAndDeliversOnce(t *testing.T) {
	text := polled("a") + polled("b") + polled("c") + polled("d", `after = ["c"]`) + polled("e", `after = ["g"]`) +
		gate("g", "a b c d", "need = 2", sink("out", "null"), `handoff { to = "me" }`)
	withRig(t, text, func(r *rig) {
		r.serve("a", "ok")
		r.serve("e", "ok")
		r.start(engine.Hosting{})
		status, _ := r.Status("g")
		want(r, "the detail", status.Detail, "1 of 4 have succeeded, with 2 needed; waits for b and c and d")
		status, _ = r.Status("d")
		want(r, "d's place", fmt.Sprint(status.After, status.Gates), "[c] [g]")
		r.serve("b", "ok")
		r.wantDone(nil)
		r.wantGate("g", "success/condition", "success success cancelled cancelled")
		r.wantSummary("c", "since the gate g no longer needs it")
		r.wantSummary("d", "Nothing was read, since the gate g")
		r.wantEnd("e", "success/condition")
		want(r, "delivered", r.deliveredTo("out"), "success")
		want(r, "the handoff", r.receiptOf("g").Handoff.To, "me")
	})
}

func TestAMemberOutlivesItsGateWhileSomethingWaitsForIt(t *testing.T) {
	text := pushed("a") + pushed("b") + pushed("shared") + pushed("awaited") + polled("later", `after = ["awaited"]`) +
		gate("first", "a shared awaited", "need = 1") + gate("second", "b shared", "need = 1")
	withRig(t, text, func(r *rig) {
		r.start(engine.Hosting{})
		r.feed("a").Offer(event("ok"))
		pass(time.Second)
		r.wantGate("first", "success/condition", "success open open")
		r.feed("b").Offer(event("ok"))
		pass(time.Second)
		r.wantSummary("shared", "the gate second")
		want(r, "awaited", r.phase("awaited"), record.Running)
		r.order("later", terms.Order{Verb: terms.Cancel})
		r.wantDone(nil)
		r.wantSummary("awaited", "the gate first")
	})
}

func TestNestedGatesPassOnTheOutcomeAndItsCause(t *testing.T) {
	text := polled("a") + polled("b") + polled("c") + gate("inner", "a b") + gate("other", "c") + gate("outer", "inner other")
	withRig(t, strings.Replace(text, `"1m"`, `"10s"`, 1), func(r *rig) {
		r.start(engine.Hosting{})
		r.wantDone(nil)
		r.wantGate("inner", "timeout/deadline", "timeout cancelled")
		r.wantGate("other", "cancelled/upstream", "cancelled")
		r.wantGate("outer", "timeout/deadline", "timeout cancelled")
		r.wantSummary("outer", "a (timeout): Still wait after 10s")
		r.wantSummary("inner", "Not finished by then, and cancelled: b.")
		r.wantSummary("other", "the gate outer")
		r.wantSummary("c", "the gate other")
	})
}

func TestAGateWaitsForReceiptsToBeStored(t *testing.T) {
	withRig(t, pushed("a")+pushed("b")+gate("g", "a b", "need = 1"), func(r *rig) {
		r.start(engine.Hosting{})
		r.failStore(errors.New("the bus is away"))
		r.feed("a").Offer(event("ok"))
		pass(5 * time.Second)
		want(r, "b and g", r.phases("b g"), "running running")
		r.dropAndWait()
		r.failStore(nil)
		r.start(engine.Hosting{})
		r.wantDone(nil)
		r.wantGate("g", "timeout/deadline", "timeout timeout")
	})
}

// cutOff fails the writes of one ledger.
type cutOff struct{ engine.Ledger }

func (cutOff) Append(context.Context, *record.Entry) error { return errors.New("it is cut off") }

func TestASuccessorDecidesBeforeItReads(t *testing.T) {
	text := strings.Replace(polled("a"), `"1m"`, `"10s"`, 1) + polled("b") + gate("g", "a b")
	withRig(t, text, func(r *rig) {
		past := map[string]engine.Past{"a": r.pastOf("a"), "b": {Ledger: cutOff{r.pastOf("b").Ledger}}, "g": r.pastOf("g")}
		r.done = make(chan error, 1)
		r.Group = engine.New(engine.Config(r.cfg)).Start(r.bound, engine.Hosting{Key: "k", Past: past, OnDone: func(err error) { r.done <- err }})
		pass(20 * time.Second)
		r.serve("b", "bad")
		r.crash(engine.Hosting{})
		r.wantDone(nil)
		r.wantGate("g", "timeout/deadline", "timeout cancelled")
		want(r, "the ledger", r.history("g"), "started initial transition terminal")
	})
}

func TestPausesReachMembersAndOutliveACrash(t *testing.T) {
	text := polled("a") + polled("b", afterA) + polled("c", afterA) + polled("d") + gate("inner", "a b c") + gate("outer", "inner")
	withRig(t, text, func(r *rig) {
		r.start(engine.Hosting{})
		r.order("c", terms.Order{Verb: terms.Resume, Stamp: 1})
		r.order("outer", terms.Order{Verb: terms.Pause, Stamp: 2})
		r.order("b", terms.Order{Verb: terms.Resume, Stamp: 3})
		want(r, "Sync", r.Sync(context.Background(), "outer"), nil)
		const all = "a b c d inner outer"
		for range 2 {
			want(r, "the phases", r.phases(all), "paused waiting paused running paused paused")
			r.crash(engine.Hosting{})
		}
		// Stored while no process has the watches.
		r.Drop()
		r.order("outer", terms.Order{Verb: terms.Resume, Stamp: 4})
		r.crash(engine.Hosting{})
		want(r, "the phases", r.phases(all), "running waiting waiting running running running")
		want(r, "a's ledger", r.history("a"), "started initial paused resumed")
		want(r, "the gate's ledger", r.history("outer"), "started paused resumed")
	})
}

func TestAGateOfAPausedSubmissionStartsItsMembers(t *testing.T) {
	withRig(t, polled("a")+polled("b")+gate("g", "a")+gate("h", "b"), func(r *rig) {
		r.start(engine.Hosting{Paused: true})
		r.order("g", terms.Order{Verb: terms.Resume, Stamp: 1})
		pass(time.Second)
		want(r, "the phases", r.phases("a b g h"), "running paused running paused")
		r.order("b", terms.Order{Verb: terms.Resume, Stamp: 2})
		pass(time.Second)
		want(r, "the phases", r.phases("b h"), "running running")
	})
}

func TestCancellingAGateCancelsItsMembers(t *testing.T) {
	text := polled("a") + polled("b") + polled("c", `after = ["b"]`) + gate("inner", "a b c", "need = 1") + gate("outer", "inner")
	for _, unattended := range []bool{false, true} {
		withRig(t, text, func(r *rig) {
			r.serve("a", "bad")
			if r.start(engine.Hosting{}); unattended {
				r.Drop()
			}
			if r.order("outer", terms.Order{Verb: terms.Cancel}); unattended {
				r.crash(engine.Hosting{})
			} else {
				want(r, "Sync", r.Sync(context.Background(), "outer"), nil)
			}
			r.wantGate("inner", "cancelled/requested", "failure cancelled cancelled")
			r.wantGate("outer", "cancelled/requested", "cancelled")
			r.wantSummary("c", "Cancelled on request with the gate outer")
			r.wantDone(nil)
		})
	}
}

func TestASuccessorFinishesCancellingAGate(t *testing.T) {
	withRig(t, polled("a")+polled("b", afterA)+gate("g", "a b"), func(r *rig) {
		past := map[string]engine.Past{"a": r.pastOf("a"), "b": {Ledger: cutOff{r.pastOf("b").Ledger}}, "g": r.pastOf("g")}
		r.done = make(chan error, 1)
		r.Group = engine.New(engine.Config(r.cfg)).Start(r.bound, engine.Hosting{Key: "k", Past: past, OnDone: func(err error) { r.done <- err }})
		r.order("g", terms.Order{Verb: terms.Cancel})
		pass(time.Second)
		r.wantEnd("a", "cancelled/requested")
		r.crash(engine.Hosting{})
		r.wantDone(nil)
		r.wantEnd("b", "cancelled/requested")
		r.wantGate("g", "cancelled/requested", "cancelled cancelled")
	})
}

func TestFailFastLeavesMembersToTheirGate(t *testing.T) {
	withRig(t, pushed("a")+pushed("b")+pushed("c")+pushed("d")+gate("g", "a b", "need = 1")+gate("h", "d"), func(r *rig) {
		r.cfg.FailFast = true
		r.start(engine.Hosting{})
		r.feed("a").Offer(event("bad"))
		pass(time.Second)
		want(r, "the others", r.phases("b c d"), "running running running")
		r.feed("b").Offer(event("bad"))
		r.wantDone(nil)
		r.wantSummary("c", "the gate g ended as failure")
		r.wantGate("h", "cancelled/upstream", "cancelled")
	})
}

func TestAGateThatThePolicyRefusesEndsWithItsMembers(t *testing.T) {
	withRig(t, polled("a")+gate("g", "a"), func(r *rig) {
		r.start(engine.Hosting{Admit: func(w *terms.Watch) error {
			if w.Gate != nil {
				return errors.New("no grant")
			}
			return nil
		}})
		r.wantDone(nil)
		r.wantGate("g", "access_lost/denied", "open")
		r.wantEnd("a", "cancelled/upstream")
	})
}

func TestALargeGateKeepsAShortLedger(t *testing.T) {
	withRig(t, polled("w", "for_each = [for i in range(300) : tostring(i)]")+gate("g", "w", "need = 1"), func(r *rig) {
		r.serve("w", "bad")
		r.start(engine.Hosting{})
		r.wantDone(nil)
		receipt := r.wantEnd("g", "failure/condition")
		want(r, "entries", receipt.Ledger.Entries, 13)
		r.wantSummary("g", "and 280 more")
	})
}
