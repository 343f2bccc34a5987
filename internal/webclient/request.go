package webclient

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

const (
	userAgent    = "watcherctl"
	maxRedirects = 10
)

// Request is a request as a contract describes it.
type Request struct {
	Method string
	// URL is from ParseURL. Its scheme, host and port are the request's origin.
	URL *url.URL
	// Headers are the contract's. Like the URL's user and the client
	// certificate, they are sent only to that origin.
	Headers map[string]string
	// Protocol headers hold no credentials, and are sent wherever the request
	// is led. At its origin, Headers override them.
	Protocol map[string]string
	// Credentials, if set, authorizes each request to that origin.
	Credentials Credentials
	// OtherOrigin is true if the client's TLS settings were written for another
	// origin than this, which then sees no client certificate.
	OtherOrigin bool
	// Body makes it a write, which follows no redirect, unless it is Repeatable.
	Body       []byte
	Repeatable bool
	// ContentType is the body's, unless Headers names one.
	ContentType string
	// Accept lists statuses that are Do's answer even if they redirect.
	Accept []int
	// Secrets may not appear in a URL of another origin.
	Secrets Secrets
	// MaxBody bounds the inner layers of a body that is compressed more than
	// once. The caller bounds the result.
	MaxBody int64
	// ETag, if set, gives the If-None-Match for each URL that is asked for, or "".
	ETag func(*url.URL) string
}

// Credentials is a login that is worked out for each request, such as a token or a signature.
type Credentials interface {
	// Authorize may change the request's headers and URL. Its error is a *kind.Failure.
	Authorize(req *http.Request, body []byte) error
	// Hidden lists what it has sent that must not show.
	Hidden() []string
}

// Response is the answer at the end of any redirects. Body comes
// decompressed, and the caller closes it.
type Response struct {
	*http.Response
	// crossOrigin is true once the request has left its origin. Being led back doesn't
	// restore the credentials, or another host could choose how they are used.
	crossOrigin bool
	// asGet is true once a 303 has turned a POST into a GET.
	asGet bool
	// jar holds the cookies that were set on the way here, or is nil.
	jar *cookiejar.Jar
}

// CrossOrigin reports whether the answer was asked for without the credentials.
func (r Response) CrossOrigin() bool { return r.crossOrigin }

// ParseURL parses an http or https URL. Its error is a *kind.Failure.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || !isWeb(u) {
		// The parser's own words quote pieces of the URL, which may be pieces of a secret.
		return nil, broken("the url is not a valid http or https URL")
	}
	return u, nil
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// Origin is the scheme, host and port of u, in one spelling.
func Origin(u *url.URL) string {
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + portOf(u)
}

func addressOf(u *url.URL) string { return net.JoinHostPort(u.Hostname(), portOf(u)) }

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// Do sends the request and follows redirects. Any status is a response; an
// error is a *kind.Failure.
func (c *Client) Do(ctx context.Context, r *Request) (Response, error) {
	return c.fetch(ctx, r, hop{url: r.URL, first: true}, r.Accept)
}

// Follow is Do for a link that was found in from, an answer to r.
func (c *Client) Follow(ctx context.Context, r *Request, from Response, link string) (Response, error) {
	next, err := r.nextHop(from, "link", link)
	if err != nil {
		return Response{}, err
	}
	return c.fetch(ctx, r, next, nil)
}

// hop is one request in a chain of redirects or links.
type hop struct {
	url                       *url.URL
	first, crossOrigin, asGet bool
	jar                       *cookiejar.Jar
}

func (c *Client) fetch(ctx context.Context, r *Request, at hop, accept []int) (Response, error) {
	for range maxRedirects + 1 {
		resp, err := c.send(ctx, r, at)
		if err != nil || !resp.redirects() || slices.Contains(accept, resp.StatusCode) {
			return resp, err
		}
		resp.Discard()
		if at, err = r.nextHop(resp, "redirect", resp.Header.Get("Location")); err != nil {
			return Response{}, err
		}
	}
	return Response{}, broken("stopped after %d redirects", maxRedirects)
}

func (r Response) redirects() bool {
	switch r.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return r.Header.Get("Location") != ""
	}
	return false
}

// nextHop works out where a redirect or a link goes, and whether it may.
func (r *Request) nextHop(from Response, what, reference string) (hop, error) {
	u, err := from.Request.URL.Parse(reference)
	if err != nil || !isWeb(u) {
		return hop{}, broken("the server's %s is not a valid http or https URL", what)
	}
	u.User, u.Fragment, u.RawFragment = nil, "", ""
	otherOrigin := Origin(u) != Origin(r.URL)
	asGet := from.asGet || r.Body != nil && from.StatusCode == http.StatusSeeOther
	keepsMethod := from.StatusCode == http.StatusTemporaryRedirect || from.StatusCode == http.StatusPermanentRedirect
	switch {
	case r.Body != nil && !r.Repeatable:
		return hop{}, broken("the receiver answered with a redirect, which a webhook does not follow: use the final url")
	case r.Body != nil && !asGet && (otherOrigin || !keepsMethod):
		return hop{}, broken("the server answered a POST with a redirect (%d) that would drop the body or take it to another origin: use the final url", from.StatusCode)
	case otherOrigin && r.showsIn(u):
		return hop{}, broken("refused a %s that would carry a secret in its URL to another origin", what)
	}
	return hop{url: u, crossOrigin: otherOrigin || from.crossOrigin, asGet: asGet, jar: from.keepCookies()}, nil
}

func (c *Client) send(ctx context.Context, r *Request, at hop) (Response, error) {
	transports, err := c.transports()
	if err != nil {
		return Response{}, err
	}
	transport := transports.sameOrigin
	if at.crossOrigin || r.OtherOrigin {
		transport = transports.crossOrigin
	}
	req := http.Request{Method: r.Method, URL: at.url, Header: make(http.Header, 4+len(r.Headers))}
	if err := r.fill(&req, at); err != nil {
		return Response{}, err
	}
	if r.Credentials != nil && !at.crossOrigin {
		if err := r.authorize(ctx, &req); err != nil {
			return Response{}, err
		}
	}
	if r.Repeatable && req.Method == http.MethodPost && req.Header["Idempotency-Key"] == nil {
		// This is not sent. It lets the transport repeat a request that met a closing connection.
		req.Header["Idempotency-Key"] = nil
	}
	addCookies(&req, at.jar)
	// A part of a compressed body could not be undone, and HEAD should tell the plain length.
	if req.Header["Accept-Encoding"] == nil && req.Header["Range"] == nil && r.Method != http.MethodHead {
		req.Header["Accept-Encoding"] = []string{"gzip"}
	}
	resp, err := c.roundTrip(ctx, transport, &req, at.first)
	if err != nil {
		return Response{}, err
	}
	if resp.StatusCode == http.StatusSwitchingProtocols {
		// Such a body is the bare connection, and no longer obeys ctx.
		resp.Body.Close()
		return Response{}, StatusFailure(resp.StatusCode, resp.Header, nil)
	}
	decompress(resp, r.MaxBody)
	if resp.Request.URL != at.url { // as it was before it was authorized
		resp.Request = resp.Request.Clone(resp.Request.Context())
		resp.Request.URL = at.url
	}
	return Response{Response: resp, crossOrigin: at.crossOrigin, asGet: at.asGet, jar: at.jar}, nil
}

// authorize gives req a URL of its own, since a signature may put the query in another order.
func (r *Request) authorize(ctx context.Context, req *http.Request) error {
	own := req.WithContext(ctx)
	own.URL = new(*req.URL)
	err := r.Credentials.Authorize(own, r.Body[:req.ContentLength])
	req.URL, req.Host = own.URL, own.Host
	return err
}

// fill sets the headers and the body for one hop.
func (r *Request) fill(req *http.Request, at hop) error {
	req.Header["User-Agent"] = []string{userAgent}
	req.Header["Accept"] = []string{"*/*"}
	if err := setHeaders(req, r.Protocol); err != nil {
		return err
	}
	if r.ETag != nil {
		if tag := r.ETag(at.url); tag != "" {
			req.Header["If-None-Match"] = []string{tag}
		}
	}
	if at.asGet {
		req.Method = http.MethodGet
	}
	if at.crossOrigin {
		return nil
	}
	if user := r.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	if len(r.Body) > 0 && !at.asGet {
		if r.ContentType != "" {
			req.Header["Content-Type"] = []string{r.ContentType}
		}
		req.ContentLength = int64(len(r.Body))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.Body)), nil }
		req.Body = io.NopCloser(bytes.NewReader(r.Body))
	}
	return setHeaders(req, r.Headers)
}

func setHeaders(req *http.Request, headers map[string]string) error {
	for name, value := range headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return broken("%q is not a valid header name", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return broken("the header %s holds a line break or another control character", name)
		case strings.EqualFold(name, "Host"):
			req.Host = value
		default:
			req.Header.Set(name, value)
		}
	}
	return nil
}

func broken(format string, args ...any) *kind.Failure {
	return &kind.Failure{Class: record.Broken, Message: fmt.Sprintf(format, args...)}
}
