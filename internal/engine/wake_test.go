package engine_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// behindABurst gives a parked watch whose event comes after three seconds' worth of
// others, since the store takes nothing until reopen is called.
func (k *keeper) behindABurst(settings, state string) (w *keptWatch, reopen func()) {
	others := streamed(k.t, "")
	for i := range 3 * 256 {
		k.keep(others, strconv.Itoa(i), true, false)
	}
	w = k.keep(streamed(k.t, settings), "k", true, false)
	pass(time.Minute)
	gate := make(chan struct{})
	k.gate.Store(&gate)
	k.stream.each(func() {}, func(f *streamFeed) {
		if f.Feed != k.stream.latest {
			f.Offer(event("a"))
		}
	})
	k.stream.latest.Offer(event(state))
	synctest.Wait()
	return w, func() { close(gate) }
}

func TestNothingOvertakesAnEventThatWaitedForAWaker(t *testing.T) {
	for name, act := range map[string]func(*keptWatch){
		"a handover":     (*keptWatch).Suspend,
		"a pause":        func(w *keptWatch) { w.order(terms.Order{Verb: terms.Pause}) },
		"a cancellation": func(w *keptWatch) { w.order(terms.Order{Verb: terms.Cancel}) },
	} {
		t.Run(name, func(t *testing.T) {
			withKeeper(t, nil, func(k *keeper) {
				w, reopen := k.behindABurst("", "bad")
				pass(1500 * time.Millisecond)
				act(w)
				reopen()
				w.wantEnd("failure/condition")
			})
		})
	}
}

func TestAFreezeBeforeTheWakingIsNoPartOfAHold(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		withKeeper(t, nil, func(k *keeper) {
			w := k.keep(streamed(t, "hold {\nsuccess = \"20s\"\n}"), "k", true, false)
			w.rebindTime = 3 * time.Second
			pass(time.Minute)
			k.stream.latest.Offer(event("ok"))
			sent, want := time.Now(), 20*time.Second
			if frozen {
				k.engine.MissFreezeChecks()
				want += 3 * time.Second
			}
			if took := w.wantEnd("success/condition").EndedAt.Sub(sent); took != want {
				t.Errorf("with a freeze %v, it ended after %s, want %s", frozen, took, want)
			}
		})
	}
}

func TestAParkedWatchIsWokenWhenTheWallClockReachesItsDeadline(t *testing.T) {
	withKeeper(t, nil, func(k *keeper) {
		w := k.keep(streamed(t, ""), "k", true, false)
		pass(time.Minute)
		k.engine.SkipWallTime(time.Hour)
		if pass(3 * time.Second); w.rebinds.Load() != 1 {
			t.Errorf("it was woken %d times", w.rebinds.Load())
		}
	})
}

func TestSlowExpressionsAreNotWorkedOutAtEachWaking(t *testing.T) {
	const slow = "length([for i in range(1000) : [for j in range(%s) : i * j]])"
	// The contract is loaded in real time.
	c := streamed(t, "}\nvariable \"n\" {\ndefault = 100\n}\nlocals {\n"+fmt.Sprintf("parsed = "+slow+"\nbound = "+slow, "100", "var.n"))
	bound, diagnostics := c.Bind(contract.Vars{})
	if bound == nil {
		t.Fatal(diagnostics)
	}
	withKeeper(t, nil, func(k *keeper) {
		w := k.keepBound(bound)
		pass(time.Minute)
		k.wantParked(1)
		k.stream.publish("ok")
		w.wantEnd("success/condition") // with no contract, it could not be bound again
	})
	withKeeper(t, nil, func(k *keeper) {
		quick, _ := c.Bind(contract.Vars{}) // no time passes here
		parsed := weak.Make(c)
		k.keepBound(quick)
		c, bound = nil, nil
		pass(time.Minute)
		k.wantParked(1)
		if runtime.GC(); parsed.Value() == nil {
			t.Error("the parsed contract was let go")
		}
	})
}

// keepBound starts a watch whose origin has no contract.
func (k *keeper) keepBound(bound *contract.Bound) *keptWatch {
	w := &keptWatch{keeper: k, key: "k", done: make(chan error, 1)}
	hosting := w.Hosting()
	hosting.Past = map[string]engine.Past{"w": k.pastOf("k")}
	w.Kept = k.engine.Keep(bound, hosting, w)
	k.kept = append(k.kept, w)
	return w
}

func TestABurstDoesNotKeepAHoldFromDeciding(t *testing.T) {
	for _, c := range []struct{ class, held, next string }{{"failure", "bad", "ok"}, {"success", "ok", "bad"}} {
		withKeeper(t, nil, func(k *keeper) {
			w, reopen := k.behindABurst("hold {\n"+c.class+" = \"1s\"\n}", c.held)
			pass(2500 * time.Millisecond)
			k.stream.latest.Offer(event(c.next))
			pass(2 * time.Second)
			reopen()
			w.wantEnd(c.class + "/condition")
		})
	}
}

func TestAPolicyCheckThatHangsHoldsUpNoEvent(t *testing.T) {
	withKeeper(t, nil, func(k *keeper) {
		w := k.keep(streamed(t, ""), "k", true, false)
		pass(time.Minute)
		w.Readmit(func(*terms.Watch) error {
			k.stream.publish("ok")
			w.wantEnd("success/condition")
			return nil
		})
	})
}
