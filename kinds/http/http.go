// Package http is the http source: a GET or HEAD, revalidated by ETag and
// followed through its pages, or a POST that only reads.
package http

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/watcherctl/watcherctl/internal/fields"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/internal/webclient"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/http/spec"
)

type poller struct {
	pool      *webclient.Pool
	limits    *turn.Limits
	throttles throttles

	mu     sync.Mutex
	groups map[digest]*group
	tokens map[digest]*tokens
	// identities are by region.
	identities map[string]*awsIdentity
}

func newPoller(env *kind.Env) kind.Poller {
	return &poller{
		pool: webclient.NewPool(env), limits: turn.Of(env),
		groups: map[digest]*group{}, tokens: map[digest]*tokens{}, identities: map[string]*awsIdentity{},
	}
}

type reader struct {
	poller *poller
	source *kind.Source
	// group is nil until the settings have been worked out.
	group *group
	// cache is what this reader revalidates while it reads by itself.
	cache cache
	// hasRead is true from the first read on.
	hasRead bool
	// allowed is true once the rights have allowed settings that hold no secret,
	// name no file and need no grant but hosts. Each request's host and address are still checked.
	allowed bool
}

func (p *poller) Open(source *kind.Source, _ func()) kind.Reader {
	r := &reader{poller: p, source: source}
	// Joining now lets watches that start together share their first read.
	if settings, ok := source.Shown.(spec.Settings); ok && !source.Secret {
		// Read reports the errors. Resolving there would double the stack of a read that hangs.
		if _ = r.join(settings, webclient.Secrets{}); needsOnlyHosts(settings) {
			_ = r.resolve()
		}
	}
	return r
}

func needsOnlyHosts(s spec.Settings) bool {
	return s.UnixSocket == "" && s.TLS == fields.TLS{} && s.Method != http.MethodPost && !s.AWS.Set
}

func (r *reader) Read(ctx context.Context, since time.Time) (*kind.Answer, error) {
	if err := r.resolve(); err != nil {
		return nil, err
	}
	answer, err := r.read(ctx, since)
	if !r.source.Secret || !unauthorized(answer, err) {
		return answer, err
	}
	refused := r.group
	if r.resolve() != nil || r.group == refused {
		return answer, err
	}
	turn.From(ctx).Drop()
	return r.read(ctx, since)
}

func unauthorized(answer *kind.Answer, err error) bool {
	if err != nil {
		answer = kind.AsFailure(err).Answer
	}
	return answer != nil && answer.Values["status"] == kind.Int(http.StatusUnauthorized)
}

func requestOf(s spec.Settings) kind.URL { return kind.URL{URL: s.URL, Headers: s.Headers} }

// resolve puts the reader in the group for its settings as they are now.
func (r *reader) resolve() error {
	if r.allowed && r.group != nil {
		return nil
	}
	settings, secrets, err := webclient.Resolve(r.source, requestOf)
	if err != nil {
		return err
	}
	r.allowed = !r.source.Secret && needsOnlyHosts(settings)
	// Settings are a pure function of the secrets.
	if r.group != nil && r.group.plan.request.Secrets.Equal(secrets) {
		return nil
	}
	return r.join(settings, secrets)
}

func (r *reader) read(ctx context.Context, since time.Time) (*kind.Answer, error) {
	if err := ctx.Err(); err != nil {
		return nil, webclient.Classify(err)
	}
	req := readRequest{first: !r.hasRead, slow: turn.From(ctx).Slow(), life: r.source.Life, timeLeft: math.MaxInt64}
	if deadline, ok := ctx.Deadline(); ok {
		req.timeLeft = time.Until(deadline)
	}
	r.hasRead = true
	defer r.hideObtained()
	if req.first && r.group.growing() {
		select {
		case <-time.After(req.capDelay(firstReadWait)):
		case <-ctx.Done():
			return nil, webclient.Classify(ctx.Err())
		}
	}
	if r.group.sharing() {
		r.cache.clear()
		return r.group.share(ctx, since, req)
	}
	plan := &r.group.plan
	release, err := plan.awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	got, err := plan.fetch(ctx, r.cache.pages)
	if err == nil {
		r.cache.set(plan, got.pages, got.pages.size())
	}
	return got.answer, err
}

// hideObtained has the watch mask what a login has obtained, perhaps in another's read.
func (r *reader) hideObtained() {
	if login := r.group.plan.login; login != nil {
		for _, credential := range login.obtained() {
			r.source.Hide(credential)
		}
	}
}

func (r *reader) join(settings spec.Settings, secrets webclient.Secrets) error {
	p := r.poller
	shown, _ := r.source.Shown.(spec.Settings)
	key := shareKey(settings, shown, secrets)

	p.mu.Lock()
	g := p.groups[key]
	if g == nil {
		plan, err := newPlan(p, settings, shown, secrets)
		if err != nil {
			p.mu.Unlock()
			return err
		}
		g = &group{key: key, plan: plan}
		p.groups[key] = g
	}
	g.count(+1)
	p.mu.Unlock()

	// Leaving last keeps the connections, if the route is the same.
	r.Close()
	r.group = g
	return nil
}

func (r *reader) Close() {
	p, g := r.poller, r.group
	if g == nil {
		return
	}
	r.group = nil
	r.cache.clear()
	p.mu.Lock()
	empty := g.count(-1) == 0
	if empty {
		delete(p.groups, g.key)
	}
	p.mu.Unlock()
	if empty {
		g.plan.release()
	}
}
