package follow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/link"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

const requestTimeout = 4 * time.Second

// api speaks to JetStream in its own requests, because the client library
// reads messages from replicas that may be stale.
type api struct {
	link *link.Link
	// answered is set once JetStream has replied. From then on its absence is
	// an outage.
	answered atomic.Bool
}

// reply has the fields of every reply that is read here.
type reply struct {
	jetstream.StreamInfo
	Error   *jetstream.APIError `json:"error"`
	Streams []string            `json:"streams"`
	Total   int                 `json:"total"`
	Message struct {
		Subject  string    `json:"subject"`
		Sequence uint64    `json:"seq"`
		Header   []byte    `json:"hdrs"`
		Data     []byte    `json:"data"`
		Time     time.Time `json:"time"`
	} `json:"message"`
}

// query has the fields of every request that is made here.
type query struct {
	Subject  string                    `json:"subject,omitempty"`
	Subjects string                    `json:"subjects_filter,omitempty"`
	Offset   int                       `json:"offset,omitempty"`
	Sequence uint64                    `json:"seq,omitempty"`
	Last     string                    `json:"last_by_subj,omitempty"`
	Next     string                    `json:"next_by_subj,omitempty"`
	Stream   string                    `json:"stream_name,omitempty"`
	Consumer *jetstream.ConsumerConfig `json:"config,omitempty"`
}

func (a *api) subject(verb string) string {
	if domain := a.link.JS.Options().Domain; domain != "" {
		return "$JS." + domain + ".API." + verb
	}
	return jetstream.DefaultAPIPrefix + verb
}

func (a *api) request(ctx context.Context, verb string, q query) (*reply, error) {
	return a.requestWithin(ctx, requestTimeout, verb, q)
}

func (a *api) requestWithin(ctx context.Context, timeout time.Duration, verb string, q query) (*reply, error) {
	if !a.link.Conn.IsConnected() {
		return nil, errDisconnected
	}
	var body []byte
	if q != (query{}) {
		var err error
		if body, err = json.Marshal(q); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var r reply
	err := a.link.Do(ctx, verb, func(ctx context.Context) error {
		msg, err := a.link.Conn.RequestWithContext(ctx, a.subject(verb), body)
		if err != nil {
			return err
		}
		return json.Unmarshal(msg.Data, &r)
	})
	if err != nil {
		return nil, err
	}
	if r.Error == nil || !disabled(r.Error) {
		a.answered.Store(true)
	}
	if r.Error != nil {
		return nil, r.Error
	}
	return &r, nil
}

// names lists the streams that store some of a filter's subjects.
func (a *api) names(ctx context.Context, filter string) ([]string, error) {
	r, err := a.request(ctx, "STREAM.NAMES", query{Subject: filter})
	if err != nil {
		return nil, fmt.Errorf("looking for the stream of %s: %w", filter, err)
	}
	return r.Streams, nil
}

// get asks the stream's leader for one message. It gives none if there is none.
func (a *api) get(ctx context.Context, stream string, q query) ([]Message, error) {
	r, err := a.request(ctx, "STREAM.MSG.GET."+stream, q)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := Message{Stream: stream, Sequence: r.Message.Sequence, Stored: r.Message.Time, Subject: r.Message.Subject, Data: r.Message.Data}
	if len(r.Message.Header) > 0 {
		// As with a delivered message, headers that can't be read are left out.
		m.Header, _ = nats.DecodeHeadersMsg(r.Message.Header)
	}
	return []Message{m}, nil
}

func disabled(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) ||
		errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

// failure gives an error its class.
func (a *api) failure(err error) *kind.Failure {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return kind.Fail(record.Denied, err)
	case errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, errRecreated):
		return kind.Fail(record.Absent, err)
	case errors.Is(err, jetstream.ErrMaximumConsumersLimit):
		return turn.Shortage(err.Error())
	case disabled(err):
		// Nothing responds either while a server starts or stops.
		offered, _ := a.link.Conn.ConnectedServerJetStream()
		expected := offered && !refused && a.link.JS.Options().Domain == ""
		if !a.answered.Load() && !expected && a.link.Conn.IsConnected() {
			return kind.Fail(record.Broken, fmt.Errorf("JetStream is not enabled for this server, account or domain: %w", err))
		}
	case refused && refusal.Code == http.StatusBadRequest:
		return kind.Fail(record.Broken, err)
	}
	return kind.AsFailure(err)
}
