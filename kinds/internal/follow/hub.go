package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/internal/subject"
	"github.com/watcherctl/watcherctl/record"
)

// maxFilters is how many subjects the shared consumer is filtered to.
const maxFilters = 16

var errRecreated = errors.New("it was deleted and made again")

// hub shares one consumer among the members of one stream. It ends at its
// first failure, or with its last member; the next attempt makes a new hub.
type hub struct {
	*session
	hubKey
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	ended   bool
	cause   error // why it ended; nil if its members are only to be routed again

	info           *info // the latest
	infoRequest    *infoRequest
	requestingInfo bool
	// noGets is set once the server has denied us single messages.
	noGets bool

	size      int // members that wait or are in the index
	waiting   []*member
	admitting bool
	index     subject.Index[*member]

	// shared is the consumer. It has dispatched every message up to reached
	// that matches covered, which includes the filters of all in the index.
	shared  *sharedConsumer
	covered []string
	reached uint64
	// overrun: up to here, the stream dropped messages that the consumer may
	// not have come to. What it skips up to here is lost.
	overrun uint64
	losses  int // of consumers, in quick succession

	resuming []*member
	batching bool // resumeBatches is running
	lagQueue []*member
	workers  int
}

func newHub(s *session, l hubKey) *hub {
	h := &hub{session: s, hubKey: l}
	h.ctx, h.cancel = context.WithCancel(s.ctx)
	return h
}

// spawn is called under the lock before the hub has ended, or by a goroutine
// that it started.
func (h *hub) spawn(work func()) {
	h.running.Add(1)
	h.session.running.Go(func() {
		defer h.running.Done()
		work()
	})
}

func (h *hub) await(m *member) {
	m.hub = h
	h.size++
	h.waiting = append(h.waiting, m)
	h.startAdmitting()
}

// release takes a member out, and reports whether that ended the hub.
func (h *hub) release(m *member) (last bool) {
	if m.indexed {
		for _, filter := range m.spec.Filters {
			h.index.Remove(filter, m)
		}
		if !m.lagging {
			m.seq = max(m.seq, h.reached)
		}
	}
	m.endBatch()
	m.hub, m.indexed, m.lagging, m.measured = nil, false, false, 0
	if h.size--; h.size == 0 {
		h.end(nil)
	}
	return h.size == 0
}

// end evicts every member. One that a worker has is left to that worker,
// whose event may still be on its way to the feed.
func (h *hub) end(cause error) {
	if h.ended {
		return
	}
	h.ended, h.cause = true, cause
	if cause != nil {
		h.cause = h.api.failure(fmt.Errorf("following the stream %s: %w", h.stream, cause))
	}
	h.cancel()
	delete(h.hubs, h.hubKey)
	for _, m := range h.waiting {
		h.evict(m, h.cause)
	}
	for m := range h.index.All() {
		if m.job == nil {
			h.evict(m, h.cause)
		}
	}
	h.waiting, h.lagQueue = nil, nil
}

// evict takes a member out. It retries later after a failure, or else is routed again.
func (h *hub) evict(m *member, cause error) {
	if m.hub != h {
		return
	}
	h.release(m)
	if cause == nil {
		h.route(m)
	} else {
		h.fail(m, h.api.failure(cause))
	}
}

// startAdmitting has waiting members admitted and a lost consumer replaced.
func (h *hub) startAdmitting() {
	if h.admitting || h.ended {
		return
	}
	h.admitting = true
	h.spawn(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for !h.ended && (len(h.waiting) > 0 || h.shared != nil && h.shared.lost) {
			err := h.admitWaiting()
			if errors.Is(err, errRecreated) {
				h.reroute() // waiting members have read nothing from the old stream
			}
			if err != nil {
				h.end(err)
			}
		}
		h.admitting = false
	})
}

// unlocked makes a request from a goroutine that holds the lock. It fails if
// the hub ends meanwhile.
func (h *hub) unlocked(request func() error) error {
	h.mu.Unlock()
	err := request()
	h.mu.Lock()
	if err == nil {
		err = h.ctx.Err()
	}
	return err
}

// admitWaiting admits all waiting members with one request. The order matters:
// the consumer covers a member's subjects, then the member is in the index and
// notes what has gone by, and only then does a worker fetch that.
func (h *hub) admitWaiting() error {
	count := len(h.waiting)
	var now *info
	if err := h.unlocked(func() (err error) { now, err = h.freshInfo(h.ctx); return err }); err != nil {
		return err
	}
	if h.shared == nil {
		h.reached = now.State.LastSeq
	}
	var batch []*member
	filters := h.covered
	for _, m := range h.waiting[:count] {
		if m.hub == h && h.checkStream(m, now) {
			batch = append(batch, m)
			for _, filter := range m.spec.Filters {
				filters = subject.Widen(filters, filter, max(maxFilters, len(m.spec.Filters)))
			}
		}
	}
	if !h.ended && len(filters) > 0 && (!slices.Equal(filters, h.covered) || h.shared.lost) {
		err := h.replace(filters)
		if denied(err) && h.filters == "" && !h.ended {
			h.splitBySubject()
			return nil
		} else if err != nil {
			return err
		}
	}
	held := h.countSubjects(batch, now)
	if h.ended {
		return nil
	}
	h.waiting = append([]*member(nil), h.waiting[count:]...)
	h.admit(batch, now, held)
	return nil
}

// checkStream evicts a member whose subject the stream does not store.
func (h *hub) checkStream(m *member, now *info) bool {
	filter := m.spec.Filters[0]
	switch {
	case now.mayHold(filter):
		return true
	case m.spec.Stream == "":
		h.evict(m, nil)
	default:
		h.evict(m, kind.Fail(record.Broken, fmt.Errorf("the stream %s does not store the subject %s", h.stream, filter)))
	}
	return false
}

// splitBySubject answers a denied consumer: each subject gets a hub of its own, and so
// its own verdict. Members that are being served stay.
func (h *hub) splitBySubject() {
	h.split[h.stream] = true
	if h.shared != nil && h.shared.lost {
		h.end(nil)
	}
	h.reroute()
}

func (h *hub) reroute() {
	for _, m := range h.waiting {
		h.evict(m, nil)
	}
	h.waiting = nil
}

// countSubjects counts the stream's messages by subject, if that is cheaper than each
// new member asking for its last message. Otherwise it gives nil.
func (h *hub) countSubjects(batch []*member, now *info) (held map[string]uint64) {
	const onePage = 100_000 // the most subjects that the server lists at once
	var count uint64
	for _, m := range batch {
		if m.spec.Start == Last && m.hub == h && !m.positioned() {
			count++
		}
	}
	if count < minScanned || now.State.Msgs == 0 || now.State.NumSubjects > min(scanRatio*count, onePage/2) {
		return nil
	}
	// If this fails, each asks for itself.
	_ = h.unlocked(func() error {
		r, err := h.api.request(h.ctx, "STREAM.INFO."+h.stream, query{Subjects: ">"})
		if err == nil && now.continues(&r.StreamInfo) && len(r.State.Subjects) < onePage {
			held = withParents(r.State.Subjects)
		}
		return err
	})
	return held
}

// withParents also counts each subject under the filter that has * for its last token.
func withParents(counts map[string]uint64) map[string]uint64 {
	all := maps.Clone(counts)
	for name, count := range counts {
		all[name[:strings.LastIndexByte(name, '.')+1]+"*"] += count
	}
	return all
}

func (h *hub) admit(batch []*member, now *info, held map[string]uint64) {
	var late []*member
	for _, m := range batch {
		if m.hub != h {
			continue
		}
		filter, resumed := m.spec.Filters[0], m.positioned()
		m.enter(now, now.State.Msgs == 0 || held != nil && held[filter] == 0 && subject.Literal(strings.TrimSuffix(filter, ".*")))
		m.indexed, m.behind = true, h.reached
		for _, filter := range m.spec.Filters {
			h.index.Add(filter, m)
		}
		switch {
		case !m.positioned() || m.seq < m.current || m.drains > 0 || m.values.partial:
			m.behind = max(m.behind, now.State.LastSeq)
			h.lag(m)
		case m.seq < m.behind && m.batch == leftBatch:
			h.lag(m)
		case m.seq < m.behind && resumed:
			h.batchResume(m)
		case m.seq < m.behind:
			late = append(late, m)
		}
	}
	h.catchUp(late)
}
