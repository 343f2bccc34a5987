package sse

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/internal/webclient/webtest"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/sse/spec"
)

// recorder notes requests and signals in their order. It is a feed with no bound.
type recorder struct {
	mu    sync.Mutex
	lines []string
	asked []time.Time
}

func (s *recorder) note(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines = append(s.lines, line); strings.HasPrefix(line, "GET") {
		s.asked = append(s.asked, time.Now())
	}
}

func (s *recorder) Send(_ context.Context, signal kind.Signal) error {
	s.Offer(signal)
	return nil
}

func (s *recorder) Offer(signal kind.Signal) bool {
	switch {
	case signal.Kind == kind.Event:
		s.note(fmt.Sprintf("event %s %s", signal.Answer.Body, signal.Cursor))
	case signal.Final && strings.Contains(signal.Note, "HTTP 204"):
		s.note("end")
	case signal.Kind == kind.Down:
		s.note("down " + string(signal.Failure.Class))
	default:
		s.note(map[kind.SignalKind]string{kind.Up: "up ", kind.Gap: "gap ", kind.Advanced: "advanced "}[signal.Kind] + signal.Cursor)
	}
	return true
}

// play subscribes to a server that gives the replies in turn, and then a 204.
func play(t *testing.T, cursor string, replies ...http.HandlerFunc) *recorder {
	s := &recorder{}
	synctest.Test(t, func(t *testing.T) {
		var requests, reads atomic.Int32
		replies = append(replies, status(http.StatusNoContent, ""))
		rights := webtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			s.note("GET " + r.Header.Get("Last-Event-ID"))
			replies[requests.Add(1)-1](w, r)
		})
		rights.Secret = func(string) (string, error) { return fmt.Sprint(reads.Add(1) > 1), nil } // changes once
		settings := spec.Settings{URL: "http://api.test/"}
		reveal := func(read func(string) (string, error)) (kind.Settings, error) {
			_, err := read("TOKEN")
			return settings, err
		}
		defer newSubscriber(&kind.Env{World: rights.World}).Subscribe(rights.Source(&terms.Connection{Shown: settings, Reveal: reveal}), cursor, s).Close()
		time.Sleep(time.Hour)
	})
	return s
}

func (s *recorder) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(s.lines, want) {
		t.Errorf("got  %q\nwant %q", s.lines, want)
	}
}

func stream(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "Text/Event-Stream; charset=utf-8")
		fmt.Fprint(w, text)
	}
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func TestReconnectsFromTheLastID(t *testing.T) {
	play(t, "", stream("id: 7\ndata: a\n\nid: 8\ndata: unfinished\n"), stream("data: b\n\n: beat\n\nid: 9\n\n")).expect(t,
		"GET ", "up id:", "event a id:7", "down unreachable",
		"GET 7", "up id:7", "event b id:7", "advanced id:9", "down unreachable",
		"GET 9", "end")
}

func TestAnIDThatEchoesASecretIsUsedButNotStored(t *testing.T) {
	play(t, "", stream("id: 7-false\ndata: a\n\n"), stream("id: 8\ndata: b\n\n")).expect(t,
		"GET ", "up id:", "event a id:", "down unreachable",
		"GET 7-false", "up id:", "event b id:8", "down unreachable",
		"GET 8", "end")
}

func TestLostEventsAreAGap(t *testing.T) {
	play(t, "id:", stream("id: 1\ndata: "+strings.Repeat("x", maxData+1)+"\n\nid: \x01\ndata: a\n\n"), stream("")).expect(t,
		"GET ", "up id:", "gap ", "gap id:1", "event a id:", "down unreachable",
		"GET ", "up id:", "gap ", "down unreachable",
		"GET ", "end")
}

func TestFailures(t *testing.T) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	s := play(t, "id:3", status(401, ""), status(401, ""), status(401, ""), status(404, ""), status(200, ""), status(429, "600"), hang)
	s.expect(t, "GET 3", "GET 3", "down denied", "GET 3", "down denied", "GET 3", "down absent", "GET 3", "down broken",
		"GET 3", "down throttled", "GET 3", "down unreachable", "GET 3", "end")
	if wait := s.asked[6].Sub(s.asked[5]); wait != 10*time.Minute {
		t.Errorf("waited %s after Retry-After: 600", wait)
	}
}

func TestBackoff(t *testing.T) {
	busy := status(500, "")
	s := play(t, "", stream("retry: 4000\n"), stream(""), busy, busy, busy, stream("data: a\n\n"))
	for i, least := range []time.Duration{4, 8, 16, 30, 30, 4} {
		if least, wait := least*time.Second, s.asked[i+1].Sub(s.asked[i]); wait < least || wait > least+least/4 {
			t.Errorf("wait %d was %s, want %s and some jitter", i, wait, least)
		}
	}
}

func TestAStatusIsJudgedThoughItsBodyNeverEnds(t *testing.T) {
	s := play(t, "", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	s.expect(t, "GET ", "down denied", "GET ", "end")
	if wait := s.asked[1].Sub(s.asked[0]); wait > 2*time.Second {
		t.Errorf("the next attempt came after %s", wait)
	}
}
