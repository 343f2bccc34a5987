package daemon_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/watcherctl/watcherctl/bus"
	"github.com/watcherctl/watcherctl/bus/daemon"
	"github.com/watcherctl/watcherctl/internal/eventually"
	"github.com/watcherctl/watcherctl/internal/natstest"
	"github.com/watcherctl/watcherctl/record"
)

// service is one daemon on a real server, as another team's program sees it.
type service struct {
	*bus.Client
	t   *testing.T
	ctx context.Context
	nc  *nats.Conn
}

func startService(t *testing.T, policy string) *service {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	server := natstest.Start(t, "")
	s := &service{t: t, ctx: ctx, nc: server.Connect(t)}
	d, err := daemon.Start(ctx, daemon.Config{Conn: server.Connect(t), Policy: []byte(policy)})
	s.must(err)
	t.Cleanup(func() { s.must(d.Close()) })
	s.Client, err = bus.New(s.nc, bus.Options{})
	s.must(err)
	return s
}

func (s *service) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// call makes a request with no help from the client, and gives the error code.
func (s *service) call(verb, body string) (code string, reply []byte) {
	s.t.Helper()
	msg, err := s.nc.RequestWithContext(s.ctx, "watch.api."+verb, []byte(body))
	s.must(err)
	return msg.Header.Get(micro.ErrorCodeHeader), msg.Data
}

func (s *service) start(key, contract string) {
	s.t.Helper()
	_, err := s.Submit(s.ctx, bus.Submission{Contract: contract, Key: key})
	s.must(err)
}

func (s *service) refusal(key, contract string) *bus.Error {
	s.t.Helper()
	_, err := s.Submit(s.ctx, bus.Submission{Contract: contract, Key: key})
	refused, ok := errors.AsType[*bus.Error](err)
	if !ok {
		s.t.Fatalf("got %v, want a refusal", err)
	}
	return refused
}

// awaitSubscribed is for a busy machine, where an admission may not wait that long.
func (s *service) awaitSubscribed(id string) {
	s.t.Helper()
	eventually.True(s.t, id+" has subscribed", func() bool {
		status, err := s.Get(s.ctx, id)
		up, has := status.Push["s"]
		return err == nil && (up || !has)
	})
}

// finish ends a watch of onSubject and waits for its receipt.
func (s *service) finish(id, subject, status string) *record.Receipt {
	s.t.Helper()
	s.awaitSubscribed(id)
	s.must(s.nc.Publish(subject, []byte(status)))
	receipt, err := s.Await(s.ctx, id)
	s.must(err)
	return receipt
}

func watchOf(name, source, more string) string {
	if !strings.Contains(more, "timeout") {
		more += "\ntimeout = \"10m\""
	}
	return fmt.Sprintf("watch %q {\n%s\nsuccess = state.status == \"done\"\nfailure = state.status == \"failed\"\n%s\n}\n", name, source, more)
}

func onSubject(subject string) string {
	return fmt.Sprintf("source \"nats\" \"s\" {\nsubject = %q\nstate = { status = body }\n}", subject)
}

func onURL(url string) string {
	return fmt.Sprintf("source \"http\" \"s\" {\nurl = %q\nstate = { status = body }\n}", url)
}

func TestAKeyNamesOneContract(t *testing.T) {
	s := startService(t, "")
	contract := watchOf("w", onSubject("jobs.a"), "")
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			if got, err := s.Submit(s.ctx, bus.Submission{Contract: contract, Key: "k"}); err != nil || !slices.Equal(got.IDs, []string{"w.k"}) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
	racing.Wait()
	other := watchOf("other", onSubject("jobs.a"), "")
	if code := s.refusal("k", other).Code; code != bus.CodeConflict {
		t.Errorf("while it is open: %d", code)
	}
	// The reply to create means that the subscription is there.
	first := s.finish("w.k", "jobs.a", "done")
	s.start("k", strings.ReplaceAll(contract, "\n", "\r\n"))
	status, err := s.Get(s.ctx, "w.k")
	s.must(err)
	if first.Outcome != record.Success || status.Receipt == nil || status.Receipt.Ledger != first.Ledger {
		t.Errorf("first %+v, then %+v", first, status)
	}
	if code := s.refusal("k", other).Code; code != bus.CodeConflict {
		t.Errorf("once it has finished: %d", code)
	}
}

func TestAMisspeltFieldStartsNothing(t *testing.T) {
	s := startService(t, "")
	contract, err := json.Marshal(watchOf("w", onSubject("jobs.a"), ""))
	s.must(err)
	code, reply := s.call("create", fmt.Sprintf(`{"contract": %s, "variables": {"n": 2}}`, contract))
	page, err := s.List(s.ctx, bus.Query{})
	if s.must(err); code != "400" || !strings.Contains(string(reply), "variables") || len(page.Watches) != 0 {
		t.Errorf("got %s %s, and %d watches", code, reply, len(page.Watches))
	}
}

func TestASubmissionIsAdmittedWholeOrNotAtAll(t *testing.T) {
	s := startService(t, "limits {\nmax_watches = 2\nmax_timeout = \"1h\"\n}")
	good := watchOf("a", onSubject("jobs.a"), "")
	for _, c := range []struct {
		second string
		code   int
		says   string
	}{
		{`watch "b" {}`, bus.CodeInvalid, "success"},
		{watchOf("b", "source \"tail\" \"s\" {\npath = \"/var/log/app\"\nstate = { status = line }\n}", ""), bus.CodeForbidden, "paths"},
		{watchOf("b", onSubject("jobs.b"), "after = [\"a\"]\ntimeout = \"55m\""), bus.CodeForbidden, "max_timeout"},
		{watchOf("b", onSubject("jobs.b"), "") + watchOf("c", onSubject("jobs.c"), ""), bus.CodeFull, "max_watches"},
	} {
		if got := s.refusal("k", good+c.second); got.Code != c.code || !strings.Contains(string(got.Diagnostics), c.says) {
			t.Errorf("got %d %s, want %d and %q", got.Code, got.Diagnostics, c.code, c.says)
		}
		if code, _ := s.call("get", `{"id": "a.k"}`); code != "404" {
			t.Errorf("the good watch gives %q", code)
		}
	}
	s.start("one", good)
	s.start("two", good)
	s.start("two", good) // being full doesn't stop a retry
	if code := s.refusal("three", good).Code; code != bus.CodeFull {
		t.Errorf("a third watch: %d", code)
	}
}

func TestPublishedContractsAreRunOrPubliclyRejected(t *testing.T) {
	s := startService(t, "")
	rejected, err := s.nc.SubscribeSync("watch.rejected.contract.*")
	s.must(err)
	for _, c := range []struct{ key, body, wantKey, says string }{
		{"hcl", `watch "w" {`, "hcl", "Unclosed"},
		{"", `{"key": "json", "contract": "watch \"w\" {}"}`, "json", "success"},
		{"broken", `{"contract": 7}`, "broken", "not a submission"},
		{"a.b", `watch "w" {}`, "", "Invalid key"},
	} {
		s.must(s.nc.PublishMsg(&nats.Msg{Subject: "watch.submit", Data: []byte(c.body), Header: nats.Header{"Watch-Key": {c.key}}}))
		msg, err := rejected.NextMsgWithContext(s.ctx)
		s.must(err)
		if !strings.HasSuffix(msg.Subject, c.wantKey) || !strings.Contains(string(msg.Data), c.says) || !strings.HasPrefix(string(msg.Data), `{"type":"rejected"`) {
			t.Errorf("%s: got %s on %s", c.body, msg.Data, msg.Subject)
		}
	}

	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "failed") }))
	defer target.Close()
	receipts, err := s.nc.SubscribeSync("watch.receipt.w.*")
	s.must(err)
	s.must(s.nc.Publish("watch.submit", []byte(watchOf("w", onURL(target.URL), ""))))
	msg, err := receipts.NextMsgWithContext(s.ctx)
	s.must(err)
	if key := strings.TrimPrefix(msg.Subject, "watch.receipt.w."); len(key) != 26 || msg.Header.Get("Watch-Outcome") != "failure" {
		t.Errorf("got %s, %v", msg.Subject, msg.Header)
	}
}

func TestOrdersAreAppliedOnceAndShowInTheReply(t *testing.T) {
	s := startService(t, `limits { max_timeout = "1h" }`)
	s.start("k", watchOf("w", onSubject("jobs.a"), ""))
	before, err := s.Get(s.ctx, "w.k")
	s.must(err)
	for _, c := range []struct {
		verb, fields, code string
		phase              record.Phase
	}{
		{"extend", `"timeout": "5m", "request_id": "r"`, "", record.Running},
		{"extend", `"timeout": "5m", "request_id": "r"`, "", record.Running},
		{"extend", `"timeout": "50m"`, "403", ""},
		{"extend", `"timeout": "-1m"`, "400", ""},
		{"extend", `"max_polls": 3`, "400", ""},
		{"extend", `"request_id": "nothing to add"`, "400", ""},
		{"pause", `"request_id": "p"`, "", record.Paused},
		{"resume", `"request_id": "q"`, "", record.Running},
		{"pause", `"request_id": "p"`, "", record.Running},
		{"cancel", `"request_id": "c"`, "", record.Finished},
		{"cancel", `"request_id": "d"`, "", record.Finished},
		{"pause", `"request_id": "e"`, "409", ""},
		{"resume", `"request_id": "f"`, "409", ""},
		{"extend", `"timeout": "1m"`, "409", ""},
	} {
		code, reply := s.call(c.verb, `{"id": "w.k", `+c.fields+`}`)
		var status record.Status
		s.must(json.Unmarshal(reply, &status))
		if code != c.code || status.Status != c.phase || code == "" && status.Deadline.Sub(before.Deadline) != 5*time.Minute {
			t.Errorf("%s %s: got %q %s", c.verb, c.fields, code, reply)
		}
	}
	ledger, err := s.Ledger(s.ctx, "w.k")
	s.must(err)
	var reasons []record.Reason
	for _, entry := range ledger[1:] {
		if entry.Reason != record.ReasonGap { // a plain subscription misses what a pause covers
			reasons = append(reasons, entry.Reason)
		}
	}
	if want := []record.Reason{"extended", "paused", "resumed", "requested"}; !slices.Equal(reasons, want) {
		t.Errorf("the ledger has %v, want %v", reasons, want)
	}
	for body, want := range map[string]string{`{"id": "w.other"}`: "404", `{"id": "w.*"}`: "400", `[`: "400", ``: "400"} {
		if code, _ := s.call("cancel", body); code != want {
			t.Errorf("cancel %s: got %q, want %s", body, code, want)
		}
	}
}

func TestAPausedChainStartsItsClocksLate(t *testing.T) {
	s := startService(t, "")
	contract := watchOf("a", onSubject("jobs.a"), "") + watchOf("b", onSubject("jobs.${upstream.a.state.status}"), `after = ["a"]`)
	_, err := s.Submit(s.ctx, bus.Submission{Contract: contract, Key: "k", Paused: true})
	s.must(err)
	for id, want := range map[string]record.Phase{"a.k": record.Paused, "b.k": record.Waiting} {
		if status, err := s.Get(s.ctx, id); err != nil || status.Status != want || !status.Deadline.IsZero() {
			t.Errorf("%s: got %+v, %v", id, status, err)
		}
	}
	resumed := time.Now().Truncate(time.Millisecond)
	_, err = s.Resume(s.ctx, "a.k")
	s.must(err)
	if first := s.finish("a.k", "jobs.a", "done"); first.StartedAt.Before(resumed) {
		t.Errorf("started at %v, resumed at %v", first.StartedAt, resumed)
	}
	for entry, err := range s.Follow(s.ctx, "b.k") {
		s.must(err)
		if entry.Kind == record.Started {
			s.must(s.nc.Publish("jobs.done", []byte("failed")))
		} else if entry.Result.Outcome != record.Failure {
			t.Errorf("got %s", entry.Raw)
		}
	}
}

func TestListsArePagedAndFiltered(t *testing.T) {
	s := startService(t, "")
	if page, err := s.List(s.ctx, bus.Query{All: true}); err != nil || len(page.Watches) > 0 || page.Next != "" {
		t.Fatalf("a new daemon lists %v, %v", page, err)
	}
	for n := range 7 {
		labels := fmt.Sprintf(`labels = { odd = "%t" }`, n%2 == 1)
		s.start(fmt.Sprint("k", n), watchOf("a", onSubject(fmt.Sprint("jobs.a", n)), labels)+watchOf("b", onSubject("jobs.b"), `after = ["a"]`))
	}
	s.finish("a.k0", "jobs.a0", "done")
	s.finish("b.k1", "jobs.a1", "failed")
	_, err := s.Pause(s.ctx, "a.k2")
	s.must(err)
	for _, c := range []struct {
		query bus.Query
		want  string
	}{
		{bus.Query{}, "a.k6 b.k6 a.k5 b.k5 a.k4 b.k4 a.k3 b.k3 a.k2 b.k2 b.k0"},
		{bus.Query{Name: "a", All: true}, "a.k6 a.k5 a.k4 a.k3 a.k2 a.k1 a.k0"},
		{bus.Query{Labels: map[string]string{"odd": "true"}, All: true}, "a.k5 a.k3 a.k1"},
		{bus.Query{Status: record.Paused, All: true}, "a.k2"},
		{bus.Query{Status: record.Finished}, "b.k1 a.k1 a.k0"},
		{bus.Query{Outcome: record.Cancelled}, "b.k1"},
	} {
		for _, c.query.Limit = range []int{1, 3, 0} {
			var ids []string
			for q := c.query; ; {
				page, err := s.List(s.ctx, q)
				s.must(err)
				for _, status := range page.Watches {
					ids = append(ids, status.ID)
				}
				if q.Cursor = page.Next; page.Next == "" {
					break
				}
			}
			if got := strings.Join(ids, " "); got != c.want {
				t.Errorf("%+v: got %s, want %s", c.query, got, c.want)
			}
		}
	}
	for _, body := range []string{`{"cursor": "x"}`, `{"name": ">"}`, `{"status": "open"}`, `{"limit": -1}`} {
		if code, _ := s.call("list", body); code != "400" {
			t.Errorf("%s: got %q", body, code)
		}
	}
}

func TestAReplyNeverGoesToTheBusItself(t *testing.T) {
	s := startService(t, "")
	s.must(s.nc.PublishRequest("watch.api.get", "watch.sys.put.ledger.w.k", []byte(`{"id": "w.k"}`)))
	s.start("k", watchOf("w", onSubject("jobs.a"), ""))
	receipt := s.finish("w.k", "jobs.a", "done")
	ledger, err := s.Ledger(s.ctx, "w.k")
	if err != nil || int64(len(ledger)) != receipt.Ledger.Entries {
		t.Errorf("got %d entries, %v; the receipt says %d", len(ledger), err, receipt.Ledger.Entries)
	}
}

// The slow and flooded watches never finish, so the good watches can only end if they
// don't wait for them.
func TestSlowAndFloodedWatchesDelayNoOther(t *testing.T) {
	s := startService(t, "")
	js, err := jetstream.New(s.nc)
	s.must(err)
	_, err = js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.>"}, Storage: jetstream.MemoryStorage})
	s.must(err)
	var hanging atomic.Int32
	release := make(chan struct{})
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/good" {
			hanging.Add(1)
			<-release
		}
		fmt.Fprint(w, "done")
	}))
	defer target.Close()
	defer close(release)

	const slow = 20
	for n := range slow {
		source := strings.Replace(onURL(fmt.Sprint(target.URL, "/slow", n)), "state =", "read_timeout = \"9m\"\nstate =", 1)
		s.start(fmt.Sprint("slow", n), watchOf("w", source, ""))
	}
	events := func(subject, status string) string {
		return fmt.Sprintf("source \"jetstream\" \"s\" {\nsubject = %q\nstate = { status = %s }\n}", subject, status)
	}
	// Each event of the flood runs an expression into its work limit.
	s.start("flood", watchOf("w", events("jobs.flood", `length([for a in range(1000) : [for b in range(1000) : [for c in range(1000) : body]]])`), ""))
	const flood = 20_000
	for range flood {
		s.must(s.nc.Publish("jobs.flood", []byte("x")))
	}
	if refused := s.refusal("bad", strings.Repeat("(", 20_000)); refused.Code != bus.CodeInvalid {
		t.Errorf("a bad contract got %v", refused)
	}

	s.start("pushed", watchOf("w", events("jobs.good", "body"), ""))
	s.start("polled", watchOf("w", onURL(target.URL+"/good"), ""))
	for _, id := range []string{"w.pushed", "w.polled"} {
		if receipt := s.finish(id, "jobs.good", "done"); receipt.Outcome != record.Success {
			t.Errorf("%s: %s", id, receipt.Summary)
		}
	}
	flooded, err := s.Cancel(s.ctx, "w.flood")
	s.must(err)
	if flooded.Usage.Events >= flood || hanging.Load() != slow {
		t.Errorf("the trouble was over too soon: %d events judged, %d reads hanging", flooded.Usage.Events, hanging.Load())
	}
	if receipt, err := s.Await(s.ctx, "w.flood"); err != nil || receipt.Outcome != record.Cancelled {
		t.Errorf("the flooded watch: %v, %v", receipt, err)
	}
}

func TestADaemonThatAnswersAPingTakesRequests(t *testing.T) {
	server := natstest.Start(t, "")
	s := &service{t: t, ctx: t.Context(), nc: server.Connect(t)}
	conn := server.Connect(t)
	var starting sync.WaitGroup
	defer starting.Wait()
	starting.Go(func() {
		if d, err := daemon.Start(s.ctx, daemon.Config{Conn: conn}); err != nil {
			t.Error(err)
		} else {
			t.Cleanup(func() { s.must(d.Close()) })
		}
	})
	for err := nats.ErrNoResponders; err != nil && !t.Failed(); {
		_, err = s.nc.Request("$SRV.PING.watcherctl", nil, time.Minute)
	}
	if code, _ := s.call("get", `{"id": "w.k"}`); code != "404" {
		t.Errorf("got the code %q, want 404", code)
	}
}
