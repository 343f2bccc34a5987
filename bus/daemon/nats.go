package daemon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/watcherctl/watcherctl/bus"
	"github.com/watcherctl/watcherctl/bus/internal/layout"
	"github.com/watcherctl/watcherctl/internal/plainjson"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

const (
	// maxRequests is how many requests one endpoint works on at a time.
	maxRequests = 128
	// requestTimeout bounds the work for one.
	requestTimeout = 10 * time.Second
)

// handler decodes a request, calls the service, and encodes the reply.
type handler func(context.Context, *nats.Msg) ([]byte, error)

func natsEndpoints(s *service) map[string]handler {
	endpoints := map[string]handler{
		"create": func(ctx context.Context, msg *nats.Msg) ([]byte, error) {
			request, err := decodeSubmission(msg.Data, headerValue(msg.Header, layout.KeyHeader))
			if s.meter.Rejected(err); err != nil {
				return nil, err
			}
			return encode(s.fitAdmission(s.create(ctx, request.Submission, natsCaller(msg.Header, request.Comment))))
		},
		"get": endpoint(func(ctx context.Context, request layout.Request) (record.Status, error) {
			return s.fitStatus(s.get(ctx, request.ID))
		}),
		"list":   endpoint(s.list),
		"signal": s.signalOverNATS,
	}
	for _, verb := range []terms.Verb{terms.Cancel, terms.Pause, terms.Resume, terms.Poke, terms.Extend} {
		endpoints[string(verb)] = func(ctx context.Context, msg *nats.Msg) ([]byte, error) {
			return endpoint(func(ctx context.Context, request orderBody) (record.Status, error) {
				return s.fitStatus(s.steerFor(ctx, natsCaller(msg.Header, request.Comment), verb, request.Request))
			})(ctx, msg)
		}
	}
	return endpoints
}

// reply is what an endpoint answers with.
type reply interface {
	bus.Admission | bus.Page | bus.Signalled | record.Status
}

func endpoint[In layout.Request | orderBody | bus.Query, Out reply](do func(context.Context, In) (Out, error)) handler {
	return func(ctx context.Context, msg *nats.Msg) ([]byte, error) {
		var in In
		if len(bytes.TrimSpace(msg.Data)) > 0 {
			if err := json.Unmarshal(msg.Data, &in); err != nil {
				return nil, fail(bus.CodeInvalid, "the request is not the JSON that this endpoint takes: "+err.Error())
			}
		}
		return encode(do(ctx, in))
	}
}

func encode[T reply](value T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return plainjson.Marshal(value)
}

// serveNATS starts the micro service. Stopping it waits for the active requests.
func (d *Daemon) serveNATS(ctx context.Context) (stop func(), err error) {
	// Each active request holds a read lock. A wait group would not do, since
	// requests may still come during the wait.
	var active sync.RWMutex
	receivers := map[string]nats.MsgHandler{}
	for name, handle := range natsEndpoints(d.service) {
		limit := make(chan struct{}, maxRequests)
		receivers[name] = func(request *nats.Msg) {
			limit <- struct{}{}
			active.RLock()
			go func() {
				defer func() { active.RUnlock(); <-limit }()
				d.answer(ctx, handle, request)
			}()
		}
		// A service answers pings before it can be given endpoints. Until it has
		// them, this subscription serves the clients that receive a ping to mean "ready".
		early, err := d.link.Conn.QueueSubscribe(d.prefix.API(name), micro.DefaultQueueGroup, receivers[name])
		if err != nil {
			return nil, fmt.Errorf("starting the service: %w", err)
		}
		defer func() { _ = early.Drain() }() // it fails only on a closed connection
	}

	service, err := micro.AddService(d.link.Conn, micro.Config{
		Name: layout.Service, Version: cmp.Or(d.cfg.Version, "0.0.0"),
		Description: "Runs watch contracts, and publishes a ledger and one receipt for each watch",
		Metadata:    map[string]string{"prefix": string(d.prefix), "host": d.member.View().Self.Host},
	})
	if err != nil {
		return nil, fmt.Errorf("starting the service: %w", err)
	}
	stop = func() {
		_ = service.Stop() // it fails only on a closed connection
		active.Lock()
		defer active.Unlock()
	}
	for name, receive := range receivers {
		err = errors.Join(err, service.AddEndpoint(name, micro.HandlerFunc(func(request micro.Request) {
			receive(&nats.Msg{Reply: request.Reply(), Data: request.Data(), Header: nats.Header(request.Headers())})
		}), micro.WithEndpointSubject(d.prefix.API(name))))
	}
	if err = errors.Join(err, d.link.Conn.FlushTimeout(requestTimeout)); err != nil {
		stop()
		return nil, fmt.Errorf("starting the service: %w", err)
	}
	return stop, nil
}

// answer replies by itself, since micro's requests can't be answered once their
// handler has returned.
func (d *Daemon) answer(ctx context.Context, handle handler, request *nats.Msg) {
	// A reply is published with the daemon's rights, so it must not go to a protected subject.
	if strings.HasPrefix(request.Reply, string(d.prefix)+".") || strings.HasPrefix(request.Reply, "$") || d.rules.Load().private.HasSubject(request.Reply) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg := &nats.Msg{Subject: request.Reply}
	var err error
	if msg.Data, err = handle(ctx, request); err != nil {
		refused := errorReply(err)
		msg.Header = nats.Header{micro.ErrorHeader: {firstLine(refused.Message)}, micro.ErrorCodeHeader: {strconv.Itoa(refused.Code)}}
		if msg.Data, err = plainjson.Marshal(refused); err != nil || int64(len(msg.Data)) > d.link.Conn.MaxPayload()/2 {
			msg.Data, _ = plainjson.Marshal(fail(refused.Code, firstLine(refused.Message))) // a number and a string
		}
	}
	if request.Reply == "" {
		return
	}
	if err := d.link.Conn.PublishMsg(msg); err != nil {
		d.log.Warn("could not reply to a request", "error", err)
	}
}

// firstLine is the start of a message, fit for a header or a log line.
func firstLine(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf("%.500s", line))
}
