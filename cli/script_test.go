package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/watcherctl/watcherctl/internal/natstest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"watcherctl": func() { Main() }, "extended": func() { Main(folderKind()) }})
}

type testKey struct{}

// TestScripts runs testdata/*.txtar. Besides testscript's own commands, a
// script has those below, each described at its function.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			// The race detector otherwise sleeps for a second at every exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "mock": scriptMock, "closedport": scriptClosedPort, "muteport": scriptMutePort,
			"surplus": scriptSurplus, "nats": scriptNATS, "eventually": scriptEventually,
		},
	})
}

// exits CODE ARG... runs watcherctl and checks its exit code.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec("watcherctl", args[1:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("running watcherctl: %v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// mock VAR ANSWER... serves the answers in order, repeats the last, and puts
// its URL in VAR and its address in VAR_ADDR. An answer is "STATUS", "STATUS
// BODY" or "STATUS @FILE". Each request's headers are appended to VAR.log.
func scriptMock(ts *testscript.TestScript, _ bool, args []string) {
	type answer struct {
		status int
		body   string
	}
	var answers []answer
	for _, text := range args[1:] {
		code, body, _ := strings.Cut(text, " ")
		status, err := strconv.Atoi(code)
		ts.Check(err)
		if file, ok := strings.CutPrefix(body, "@"); ok {
			body = ts.ReadFile(file)
		}
		answers = append(answers, answer{status, body})
	}
	log, err := os.Create(ts.MkAbs(args[0] + ".log"))
	ts.Check(err)
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		next := answers[0]
		if len(answers) > 1 {
			answers = answers[1:]
		}
		fmt.Fprintln(log, r.Method, r.URL)
		_ = r.Header.Write(log)
		mu.Unlock()
		w.WriteHeader(next.status)
		fmt.Fprint(w, next.body)
	}))
	ts.Defer(func() {
		server.Close()
		log.Close()
	})
	ts.Setenv(args[0], server.URL)
	ts.Setenv(args[0]+"_ADDR", server.Listener.Addr().String())
}

// surplus VAR TEXT puts a URL in VAR whose server sends the text after each answer's end.
func scriptSurplus(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", args[1])
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
}

// closedport VAR puts a loopback address at which nothing listens in VAR. One end
// of an open connection holds its port, so that no other test's server gets it.
func scriptClosedPort(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", listener.Addr().String())
	ts.Check(err)
	ts.Defer(func() {
		conn.Close()
		listener.Close()
	})
	ts.Setenv(args[0], conn.LocalAddr().String())
}

// muteport VAR puts a loopback address in VAR that takes connections and says nothing.
func scriptMutePort(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
}

// nats VAR starts a NATS server with JetStream, and puts its URL in VAR.
func scriptNATS(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], natstest.Start(ts.Value(testKey{}).(testing.TB), "").URL)
}

// eventually PATTERN FILE waits until the file, written in the background, matches.
func scriptEventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern, deadline := regexp.MustCompile("(?m)"+args[0]), time.After(time.Minute)
	for tick := time.Tick(5 * time.Millisecond); ; {
		text, _ := os.ReadFile(ts.MkAbs(args[1]))
		if pattern.Match(text) {
			return
		}
		select {
		case <-tick:
		case <-deadline:
			ts.Fatalf("%s never matched %q:\n%s", args[1], args[0], bytes.TrimSpace(text))
		}
	}
}
