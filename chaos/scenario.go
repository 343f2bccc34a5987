package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/chaos/internal/check"
	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/internal/terms"
)

// scenario is one submission and what then happens to the jobs that it watches.
// Its outcomes don't depend on when, or by whom, they are read.
type scenario struct {
	*rig
	key, contract string
	// life is how long the jobs take to come to their end.
	life time.Duration
	// ending is the status that they come to: "done" or "failed".
	ending string
	// published: by watch.submit and not by create. twice: it is submitted again.
	published, twice bool
	// late: one of its steps submits it.
	late  bool
	steps []step
}

// step is repeated until it works.
type step struct {
	after time.Duration
	do    func(context.Context) error
}

func (s *scenario) then(after time.Duration, do func(context.Context) error) {
	s.steps = append(s.steps, step{after, do})
}

// window is how many submissions may be unanswered. It makes the load follow
// what the machine can do, so that the figures are of faults and not of overload.
const window = 32

// runAll returns when the last scenario has begun.
func runAll(ctx context.Context, running *sync.WaitGroup, scenarios []*scenario, gap time.Duration) {
	room, pace := make(chan struct{}, window), time.NewTicker(gap)
	defer pace.Stop()
	for i, s := range scenarios {
		if i%window == 0 { // a request waits for its answer, but nothing else slows publishers to the daemons' pace
			until(ctx, recovery, func() bool { return s.backlog(ctx) < window })
		}
		if <-pace.C; ctx.Err() != nil {
			return
		}
		room <- struct{}{}
		if s.twice {
			s.then(0, s.submit)
		}
		running.Go(func() {
			if !s.late {
				s.runSteps(ctx, step{0, s.submit})
			}
			<-room
			s.runSteps(ctx, s.steps...)
		})
	}
}

// backlog counts the published contracts that wait, or gives -1 if the servers don't say.
func (r *rig) backlog(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	inbox, err := r.info(ctx, "WATCH_INBOX")
	if err != nil {
		return -1
	}
	return int(inbox.State.Msgs)
}

func (s *scenario) runSteps(ctx context.Context, steps ...step) {
	for _, step := range steps {
		if !backoff.Sleep(ctx, step.after) {
			return
		}
		if err := retry(ctx, step.do); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			log.Printf("%s: %v", s.key, err)
		}
	}
}

func (s *scenario) submit(ctx context.Context) error {
	body, err := json.Marshal(struct {
		Contract string            `json:"contract"`
		Key      string            `json:"key"`
		Vars     map[string]string `json:"vars"`
	}{"variable \"key\" {\n  type = string\n}\n" + s.contract, s.key, map[string]string{"key": s.key}})
	if err != nil {
		return err
	}
	if s.published {
		_, err := s.js.Publish(ctx, "watch.submit", body)
		return err
	}
	return s.request(ctx, "create", body)
}

func (s *scenario) request(ctx context.Context, verb string, body []byte) error {
	reply, err := s.nc.RequestWithContext(ctx, "watch.api."+verb, body)
	if err == nil && reply.Header.Get("Nats-Service-Error-Code") != "" {
		err = fmt.Errorf("%s: %s", verb, reply.Data)
	}
	return err
}

// watch adds a watch to the contract. Its outcome is too early until decide says otherwise.
func (s *scenario) watch(name, body string, want check.Want) *job {
	s.contract += fmt.Sprintf(`watch %q {
  success = state.status == "done"
  failure = state.status == "failed"
%s
}
`, name, body)
	t := &job{Want: want, status: "pending"}
	s.mock.with(func() { s.mock.jobs[terms.ID{Name: name, Key: s.key}.String()] = t })
	return t
}

// verdict is the outcome that an ending causes, once decide has been called.
func verdict(ending string) check.Want {
	outcome := map[string]string{"done": "success", "failed": "failure"}[ending]
	return check.Want{Outcome: outcome, Reason: "condition", NotBefore: time.Now().Add(time.Hour)}
}

// decide makes a job's outcome true, from a hold's length on.
func (s *scenario) decide(after time.Duration, t *job, status string, hold time.Duration) {
	s.then(after, func(context.Context) error {
		s.mock.with(func() { t.status, t.NotBefore = status, time.Now().Add(hold) })
		return nil
	})
}

// publish stores a status on a subject, once however often it is tried.
func (s *scenario) publish(after time.Duration, subject, status string) {
	id := jetstream.WithMsgID(fmt.Sprint(s.key, "-", len(s.steps)))
	s.then(after, func(ctx context.Context) error {
		_, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: []byte(report(status))}, id)
		return err
	})
}

// log appends a status to the scenario's file.
func (s *scenario) log(after time.Duration, status string) {
	s.then(after, func(context.Context) error {
		f, err := os.OpenFile(filepath.Join(s.mock.dir, s.key), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteString(report(status))
		return errors.Join(err, f.Close())
	})
}
