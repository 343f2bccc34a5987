package engine

import (
	"bytes"
	"container/heap"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"
)

// maxWakers bounds the woken watches whose first records are not stored yet. The
// others stay parked, so a burst goes at the pace of the store. Only atOnce passes it.
const maxWakers = 256

type priority int

const (
	atOnce  priority = iota // a signal that may begin a hold by time; it gets a waker even past maxWakers
	urgent                  // a tick or a stop
	routine                 // any other signal
)

// scheduler is what an engine's parkable groups share: one timer, and the queues in
// which they wait to be woken. Its lock is taken after all others.
type scheduler struct {
	engine *Engine
	// began is what times are counted from, since a Duration is a third the size of a Time.
	// It is by the wall clock, as deadlines are.
	began            time.Time
	machines, stored packer
	parked           atomic.Int64

	mu     sync.Mutex
	byDue  dueHeap
	timer  *time.Timer
	firing bool
	queues [routine + 1][]*parkable
	wakers int
}

// Parked counts the watches that are parked.
func (h *Engine) Parked() int { return int(h.scheduler.parked.Load()) }

// schedule has onDue called after some time, in place of any earlier plan.
func (s *scheduler) schedule(p *parkable, after time.Duration) {
	const century = 100 * 365 * 24 * time.Hour // keeps the sum from overflowing
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.due = time.Since(s.began) + min(after, century); p.place == 0 {
		heap.Push(&s.byDue, p)
	} else {
		heap.Fix(&s.byDue, int(p.place-1))
	}
	if p.place == 1 {
		s.setTimer()
	}
}

func (s *scheduler) unschedule(p *parkable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.place == 0 {
		return
	}
	if heap.Remove(&s.byDue, int(p.place-1)); len(s.byDue) == 0 {
		s.setTimer()
	}
}

func (s *scheduler) scheduled(p *parkable) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return p.place != 0
}

// setTimer needs the lock. A timer that fires early does no harm. Timers stand
// still while the machine sleeps, so none is set for long.
func (s *scheduler) setTimer() {
	if s.timer != nil {
		s.timer.Stop()
	}
	if len(s.byDue) > 0 && !s.firing {
		s.timer = time.AfterFunc(min(s.byDue[0].due-time.Since(s.began), wakeLead), s.fire)
	}
}

func (s *scheduler) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.firing {
		return
	}
	for s.firing = true; len(s.byDue) > 0 && s.byDue[0].due <= time.Since(s.began); {
		p := heap.Pop(&s.byDue).(*parkable)
		s.mu.Unlock()
		p.onDue()
		s.mu.Lock()
	}
	s.firing = false
	s.setTimer()
}

// enqueue has onDequeued called.
func (s *scheduler) enqueue(p *parkable, in priority) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues[in] = append(s.queues[in], p); s.wakers < maxWakers || in == atOnce {
		if s.wakers++; s.wakers == 1 {
			s.engine.freezes.acquire() // for the signals that wait
		}
		go func() {
			for p := s.next(); p != nil; p = s.next() {
				p.onDequeued()
			}
		}()
	}
}

// next gives nil to a waker that is to end.
func (s *scheduler) next() *parkable {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, queue := range s.queues {
		if len(queue) == 0 {
			s.queues[i] = nil
		} else if s.wakers <= maxWakers || priority(i) == atOnce {
			p := queue[0]
			queue[0], s.queues[i] = nil, queue[1:]
			return p
		}
	}
	if s.wakers--; s.wakers == 0 {
		s.engine.freezes.release()
	}
	return nil
}

// dueHeap is a [heap.Interface].
type dueHeap []*parkable

func (h *dueHeap) Len() int           { return len(*h) }
func (h *dueHeap) Less(i, j int) bool { return (*h)[i].due < (*h)[j].due }

func (h *dueHeap) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	all[i].place, all[j].place = all[j].place, all[i].place
}

func (h *dueHeap) Push(p any) {
	*h = append(*h, p.(*parkable))
	p.(*parkable).place = int32(len(*h))
}

func (h *dueHeap) Pop() any {
	all, last := *h, len(*h)-1
	p := all[last]
	all[last], *h, p.place = nil, all[:last], 0
	return p
}

// packer compresses parked watches against the first one, which has the names
// of their fields and often much more in common with them.
type packer struct {
	once       sync.Once
	dictionary *s2.Dict
}

func (c *packer) pack(text []byte) string {
	c.once.Do(func() { c.dictionary = s2.MakeDict(bytes.Clone(text), nil) })
	var room [4 << 10]byte
	return string(c.dictionary.Encode(room[:0], text))
}

func (c *packer) unpack(packed string) ([]byte, error) {
	return c.dictionary.Decode(nil, []byte(packed))
}
