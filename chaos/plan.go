package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/watcherctl/watcherctl/chaos/internal/check"
)

const (
	canaries = 36
	// longTimeout is a timeout that no run reaches.
	longTimeout = "timeout = \"2h\"\n"
)

// plan makes the canaries' scenarios, and then others until there are enough watches.
func plan(r *rig, random *rand.Rand, size runSize, faultsOver <-chan struct{}) (scenarios []*scenario) {
	for i := range canaries {
		s := &scenario{rig: r, key: fmt.Sprintf("canary-%d", i)}
		s.canary(faultsOver)
		scenarios = append(scenarios, s)
	}
	patterns := []struct {
		name   string
		weight int
		write  func(*scenario)
	}{
		{"http", 10, (*scenario).polled}, {"sink", 10, (*scenario).withSink}, {"stream", 18, (*scenario).streamed},
		{"kv", 12, (*scenario).inBucket}, {"wake", 12, (*scenario).woken}, {"tail", 6, (*scenario).logged},
		{"exec", 1, (*scenario).executed}, {"chain", 6, (*scenario).chained}, {"budget", 8, (*scenario).budgeted},
		{"timeout", 6, (*scenario).timedOut}, {"hold", 4, (*scenario).withHold}, {"flap", 3, (*scenario).flapping}, {"cancel", 4, (*scenario).cancelled},
		{"signal", 8, (*scenario).signalled}, {"signal-first", 4, (*scenario).signalledFirst},
		{"quorum", 3, (*scenario).quorum}, {"gate-timeout", 2, (*scenario).gateTimedOut}, {"gate-steered", 3, (*scenario).gateSteered},
	}
	var weighted []int
	for i, pattern := range patterns {
		for range pattern.weight {
			weighted = append(weighted, i)
		}
	}
	for len(r.mock.jobs) < size.watches {
		pattern := patterns[weighted[random.IntN(len(weighted))]]
		s := &scenario{
			rig: r, key: fmt.Sprintf("%s-%d", pattern.name, len(scenarios)), ending: []string{"done", "done", "failed"}[random.IntN(3)],
			life:      time.Duration(random.Int64N(int64(size.life))),
			published: random.IntN(3) == 0, twice: random.IntN(10) == 0,
		}
		if random.IntN(5) == 0 { // some live through many faults
			s.life = max(s.life, min(4*s.life, size.gap*time.Duration(size.watches-len(r.mock.jobs))))
		}
		pattern.write(s)
		scenarios = append(scenarios, s)
	}
	return scenarios
}

// http is a source that reads the named watch's job.
func (s *scenario) http(name, poll string) string {
	return fmt.Sprintf(`source "http" "api" {
  url     = "http://%s/jobs/%s.${var.key}"
  headers = { X-Reader = secret("READER") }
  state   = { status = json.status }
}
poll {
%s
}
`, s.mock.address, name, poll)
}

const slowPoll = `interval = "5s"`

func (s *scenario) canary(faultsOver <-chan struct{}) {
	t := s.watch("w", s.http("w", `interval = "500ms"`)+longTimeout, verdict("done"))
	s.mock.canaries = append(s.mock.canaries, t)
	s.then(0, func(ctx context.Context) error {
		select {
		case <-faultsOver:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	s.decide(0, t, "done", 0)
}

func (s *scenario) polled() {
	s.decide(s.life, s.watch("w", s.http("w", slowPoll)+longTimeout, verdict(s.ending)), s.ending, 0)
}

// withSink has a webhook that fails at first, so that faults find deliveries pending.
func (s *scenario) withSink() {
	sink := fmt.Sprintf("sink \"webhook\" \"hook\" {\n url = \"http://%s/hooks/w.${var.key}\"\n}", s.mock.address)
	t := s.watch("w", s.http("w", slowPoll)+longTimeout+sink, verdict(s.ending))
	t.Sink, t.refusals = true, 3
	s.decide(s.life, t, s.ending, 0)
}

// withEvents has every status recorded once and in order. The opposite ending follows
// the real one at once, so skipping an event gives the wrong outcome.
func (s *scenario) withEvents(source string, emit func(after time.Duration, status string)) {
	t := s.watch("w", source+"\n  from = \"start\"\n  state = { status = json.status }\n}\n"+longTimeout, verdict(s.ending))
	t.Steps = []string{"queued", "running", s.ending}
	emit(0, "queued")
	emit(s.life/2, "running")
	s.decide(s.life/2, t, s.ending, 0)
	emit(0, s.ending)
	emit(0, opposite(s.ending))
}

func (s *scenario) streamed() {
	s.withEvents("source \"jetstream\" \"events\" {\n  subject = \"events.${var.key}\"", func(after time.Duration, status string) {
		s.publish(after, "events."+s.key, status)
	})
}

func (s *scenario) logged() {
	s.withEvents(fmt.Sprintf("source \"tail\" \"log\" {\n  path = \"%s/${var.key}\"", s.mock.dir), s.log)
}

func (s *scenario) inBucket() {
	t := s.watch("w", `source "kv" "value" {
  bucket = "jobs"
  key    = var.key
  state  = { status = json.status }
}
`+longTimeout, verdict(s.ending))
	s.decide(s.life, t, s.ending, 0)
	s.publish(0, "$KV.jobs."+s.key, s.ending)
}

// woken never polls while its subscription is up, so a lost wake is a lost receipt.
func (s *scenario) woken() {
	t := s.watch("w", s.http("w", slowPoll+"\nfallback_after = \"never\"")+`source "jetstream" "hooks" {
  subject = "events.${var.key}"
  wake    = true
}
`+longTimeout, verdict(s.ending))
	s.decide(s.life, t, s.ending, 0)
	s.publish(0, "events."+s.key, "changed")
}

func (s *scenario) executed() {
	t := s.watch("w", fmt.Sprintf(`source "exec" "cat" {
  command = ["cat", "%s/${var.key}"]
  accept  = [1]
  state   = { status = try(json.status, "pending") }
}
poll {
%s
}
`, s.mock.dir, slowPoll)+longTimeout, verdict(s.ending))
	s.decide(s.life, t, s.ending, 0)
	s.log(0, s.ending)
}

func (s *scenario) chained() {
	first := s.watch("first", s.http("first", slowPoll)+longTimeout, verdict(s.ending))
	s.decide(s.life/2, first, s.ending, 0)
	body := s.http("second", slowPoll) + longTimeout + `after = ["first"]`
	if s.ending == "done" {
		s.decide(s.life/2, s.watch("second", body, verdict("done")), "done", 0)
	} else {
		s.watch("second", body, check.Want{Outcome: "cancelled", Reason: "upstream", Budgeted: true})
	}
}

func (s *scenario) budgeted() {
	polls := 2 + int(s.life/time.Second)
	s.watch("w", s.http("w", `interval = "1s"`)+longTimeout+fmt.Sprintf("budget {\n max_polls = %d\n}", polls),
		check.Want{Outcome: "budget_exhausted", Reason: "max_polls", Budgeted: true, MaxReads: polls})
}

func (s *scenario) timedOut() {
	timeout := s.life.Truncate(time.Second) + time.Second
	s.watch("w", s.http("w", slowPoll)+fmt.Sprintf("timeout = %q\ngive_up {\n unreachable = \"never\"\n}", timeout),
		check.Want{Outcome: "timeout", Reason: "deadline", Timeout: timeout})
}

func (s *scenario) holding(ending string) *job {
	return s.watch("w", s.http("w", `interval = "1s"`)+longTimeout+"hold {\n success = \"2s\"\n}", verdict(ending))
}

func (s *scenario) withHold() { s.decide(s.life/2, s.holding("done"), "done", 2*time.Second) }

// flapping looks done for one read, which must not outlast the hold.
func (s *scenario) flapping() {
	t := s.holding("failed")
	s.then(s.life/2, func(context.Context) error {
		s.mock.with(func() { t.once = "done" })
		return nil
	})
	s.decide(0, t, "failed", 0)
}

func (s *scenario) cancelled() {
	t := s.watch("w", s.http("w", slowPoll)+longTimeout, check.Want{Outcome: "cancelled", Reason: "requested"})
	s.decide(s.life, t, "pending", 0)
	s.then(0, func(ctx context.Context) error {
		return s.request(ctx, "cancel", fmt.Appendf(nil, `{"id": "w.%s", "request_id": "once"}`, s.key))
	})
}
