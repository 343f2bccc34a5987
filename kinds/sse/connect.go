package sse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/watcherctl/watcherctl/internal/webclient"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/sse/spec"
	"github.com/watcherctl/watcherctl/record"
)

const (
	// connectTimeout leaves time to report Down within ten seconds.
	connectTimeout = 9 * time.Second
	mediaType      = "text/event-stream"
)

var errNoMore = errors.New("the event stream has ended for good")

// connect opens the stream. It calls disconnect, which ends ctx, if that takes too long.
func (s *subscription) connect(ctx context.Context, disconnect func()) (io.ReadCloser, error) {
	timer := time.AfterFunc(connectTimeout, disconnect)
	defer timer.Stop()
	resp, err := s.authorized(ctx)
	if err != nil {
		if ctx.Err() != nil {
			err = kind.Fail(record.Unreachable, fmt.Errorf("the server did not answer within %s", connectTimeout))
		}
		return nil, err
	}

	contentType := resp.Header.Get("Content-Type")
	media, _, _ := strings.Cut(contentType, ";")
	switch {
	case resp.StatusCode == http.StatusNoContent:
		err = errNoMore
	case resp.StatusCode != http.StatusOK:
		err = resp.Failure()
	case !strings.EqualFold(strings.TrimSpace(media), mediaType):
		message := fmt.Sprintf("the content type is not %s but: %s", mediaType, cmp.Or(contentType, "missing"))
		if s.caveat != "" {
			message += ". " + s.caveat
		}
		err = kind.Fail(record.Broken, errors.New(message))
	default:
		return resp.Body, nil
	}
	resp.Body.Close()
	return nil, err
}

func requestOf(s spec.Settings) kind.URL { return kind.URL{URL: s.URL, Headers: s.Headers} }

// authorized sends the request, and after a 401 once more if a secret has changed.
func (s *subscription) authorized(ctx context.Context) (webclient.Response, error) {
	settings, secrets, err := webclient.Resolve(s.source, requestOf)
	if err != nil {
		return webclient.Response{}, err
	}
	resp, err := s.request(ctx, settings, secrets)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	settings, fresh, err := webclient.Resolve(s.source, requestOf)
	if err != nil || fresh.Equal(secrets) {
		return resp, nil
	}
	resp.Body.Close()
	return s.request(ctx, settings, fresh)
}

func (s *subscription) request(ctx context.Context, settings spec.Settings, secrets webclient.Secrets) (webclient.Response, error) {
	u, err := webclient.ParseURL(settings.URL)
	if err != nil {
		return webclient.Response{}, err
	}
	if route := (webclient.Route{TLS: settings.TLS, Streaming: true}); s.client == nil || s.client.Route() != route {
		s.release()
		s.client = s.pool.Acquire(route)
	}
	request := &webclient.Request{
		Method: http.MethodGet, URL: u, Headers: settings.Headers, Secrets: secrets,
		// A server that compresses may hold events back to fill a block.
		Protocol: map[string]string{"Accept": mediaType, "Accept-Encoding": "identity", "Cache-Control": "no-cache"},
	}
	for _, value := range request.Hidden() {
		s.hidden.Add(value)
	}
	request.Headers = maps.Clone(settings.Headers)
	ignore := func(header string) {
		maps.DeleteFunc(request.Headers, func(name, _ string) bool { return strings.EqualFold(name, header) })
	}
	ignore("Accept-Encoding")
	if id := s.lastID(); id != "" {
		// A contract's own Last-Event-ID only says where to begin.
		request.Protocol["Last-Event-ID"] = id
		ignore("Last-Event-ID")
	}
	resp, err := s.client.Do(ctx, request)
	if err == nil {
		_, s.caveat = request.Destination(resp.Request.URL)
	}
	return resp, err
}

func (s *subscription) release() {
	if s.client != nil {
		s.client.Release()
	}
}
