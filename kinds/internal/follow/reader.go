package follow

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// fewMessages is how many are fetched singly before a consumer is worth making.
const fewMessages = 4

// reader fetches stored messages, outside the lock. It holds nothing between
// calls, so a stalled feed costs the server nothing.
type reader struct {
	*hub
	filters    []string
	replicated bool
	// history is true if a subject can have more than one message.
	history  bool
	gets     bool
	draining bool
}

// page is the next stretch of the stream, as far as reached.
type page struct {
	messages []Message
	reached  uint64
}

func (h *hub) reader(m *member) reader {
	c := &h.info.Config
	return reader{hub: h, filters: m.spec.Filters, replicated: c.Replicas > 1, history: c.MaxMsgsPerSubject != 1, gets: !h.noGets, draining: m.drains > 0}
}

// get reports false if we may not fetch single messages.
func (r *reader) get(ctx context.Context, q query) (found []Message, allowed bool, err error) {
	if !r.gets {
		return nil, false, nil
	}
	if found, err = r.api.get(ctx, r.stream, q); !denied(err) {
		return found, true, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gets, r.noGets = false, true
	return nil, false, nil
}

// next fetches some of what follows a position, on the way to a sequence.
func (r *reader) next(ctx context.Context, from position, to uint64) (page, error) {
	p := page{reached: from.seq}
	err := r.singly(ctx, &p, to, fewMessages)
	if err == nil && p.reached < to {
		err = r.inBulk(ctx, &p, to)
	}
	if (errors.Is(err, jetstream.ErrMaximumConsumersLimit) || errors.Is(err, errAtLimit)) && r.gets && len(r.filters) == 1 {
		err = r.singly(ctx, &p, to, pageMessages)
	}
	if err == nil && from.seq < from.current && r.history {
		err = r.dropSuperseded(ctx, &p, from.current)
	}
	return p, err
}

func (r *reader) singly(ctx context.Context, p *page, to uint64, count int) error {
	for len(r.filters) == 1 && p.reached < to && len(p.messages) < count {
		found, allowed, err := r.get(ctx, query{Sequence: p.reached + 1, Next: r.filters[0]})
		if !allowed || err != nil {
			return err
		}
		if p.reached = to; len(found) > 0 {
			p.messages, p.reached = append(p.messages, found...), found[0].Sequence
		}
	}
	return nil
}

func (r *reader) inBulk(ctx context.Context, p *page, to uint64) error {
	size := pageMessages
	if r.draining {
		size = drainPageMessages
	}
	t, err := r.openConsumer(ctx, r.filters, p.reached, false, size)
	if err != nil {
		return err
	}
	defer t.close()
	more, err := r.page(ctx, t, to)
	p.messages, p.reached = append(p.messages, more.messages...), more.reached
	return err
}

func (r *reader) page(ctx context.Context, t *consumer, to uint64) (page, error) {
	var p page
	err := t.page(ctx, to, r.replicated, func(m *Message) { p.messages = append(p.messages, *m) })
	p.reached = t.reached
	return p, err
}

// dropSuperseded keeps, of the messages up to current, each subject's last.
func (r *reader) dropSuperseded(ctx context.Context, p *page, current uint64) error {
	newest := map[string]uint64{}
	for _, m := range p.messages {
		if _, known := newest[m.Subject]; known || m.Sequence > current {
			continue
		}
		found, err := r.lastOf(ctx, m.Subject, current)
		if err != nil {
			return err
		}
		if newest[m.Subject] = 0; len(found) > 0 {
			newest[m.Subject] = found[0].Sequence
		}
	}
	p.messages = slices.DeleteFunc(p.messages, func(m Message) bool { return m.Sequence <= current && m.Sequence != newest[m.Subject] })
	return nil
}

// last fetches each filter's last message, in the stream's order. None is
// staler than the sequence known.
func (r *reader) last(ctx context.Context, known uint64) ([]Message, error) {
	var all []Message
	for _, filter := range r.filters {
		found, err := r.lastOf(ctx, filter, known)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.SortFunc(all, func(a, b Message) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return all, nil
}

func (r *reader) lastOf(ctx context.Context, filter string, known uint64) ([]Message, error) {
	found, allowed, err := r.get(ctx, query{Last: filter})
	if allowed {
		return found, err
	}
	t, err := r.openConsumer(ctx, []string{filter}, 0, true, pageMessages)
	if err != nil {
		return nil, err
	}
	defer t.close()
	for err == nil && t.reached < known {
		err = t.page(ctx, known, r.replicated, func(m *Message) { found = []Message{*m} })
	}
	return found, err
}

// lastUpTo fetches the one filter's last message at or before a sequence. The
// server can only look forward, so it halves the stretch that may hold it.
func (r *reader) lastUpTo(ctx context.Context, most uint64) (last []Message, _ error) {
	for least := uint64(1); least <= most; {
		middle := least + (most-least)/2
		found, err := r.api.get(ctx, r.stream, query{Sequence: middle, Next: r.filters[0]})
		if err != nil {
			return nil, err
		} else if len(found) > 0 && found[0].Sequence <= most {
			last, least = found, found[0].Sequence+1
		} else {
			most = middle - 1
		}
	}
	return last, nil
}
