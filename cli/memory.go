package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/internal/turn"
)

const (
	// A daemon may keep as much garbage as it makes in a second, up to room, and an
	// idle one idleRoom. That is kept from 40% to 400% of the live heap.
	room, idleRoom = 64 << 20, 8 << 20
	// Watches that are allocated among much garbage fragment the heap for as long as they are
	// open. So growingRoom applies while the live heap grows by more than growth in two seconds.
	growingRoom, growth = 10 << 20, 4 << 20
	// More garbage fragments the heap more, so past hugeHeap it is held to hugePercent instead.
	hugeHeap, hugePercent = 1 << 30, 25
	// A daemon is idle if in two seconds it allocates less than idleBytes, or less than
	// its live heap divided by idlePart.
	idleBytes, idlePart = 8 << 20, 32
	// An idle daemon with a largeHeap is spared the collection that Go forces every two minutes.
	largeHeap = 64 << 20
	// While manyLoading submissions are loaded, there may be loadingRoom of garbage, and at
	// least as much as the live heap. At 40% the collector would take a third of a restart's time.
	manyLoading, loadingRoom = 10_000, 768 << 20
	mostPercent              = 400
)

// delayFirstCollection lets the heap reach 8 MB before it is first collected. The
// libraries' own start fills most of the usual 4 MB, and a short wait needs no more.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const delaying = 200
	usual := debug.SetGCPercent(delaying)
	runtime.AddCleanup(new([16]byte), func(usual int) {
		if since := debug.SetGCPercent(usual); since != delaying { // tidyMemory has taken over
			debug.SetGCPercent(since)
		}
	}, usual)
}

// fitMemory has the collector keep within the memory limit of the process's
// container, unless GOMEMLIMIT is set. It gives the collector's limit.
func fitMemory(system turn.System) int64 {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for the program's code, its commands and the kernel's buffers.
		debug.SetMemoryLimit(system.Memory / 5 * 4)
	}
	return debug.SetMemoryLimit(-1)
}

// tidyMemory fits Go's collector to a daemon, whose heap is mostly watches that
// live for hours. Left alone, the runtime lets that heap double with garbage,
// keeps the room, and marks all of it every two minutes even when idle. GOGC in
// the environment turns this off, and GOMEMLIMIT still holds.
func tidyMemory(ctx context.Context, loading *atomic.Int64) {
	given := fitMemory(turn.ThisSystem())
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(mostPercent) // a start may have much to load
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var seen, lastLive, tidied uint64
	// A ticker would give a short period after a long collection, and that would look idle.
	for backoff.Sleep(ctx, 2*time.Second) {
		metrics.Read(samples)
		live, allocated := max(samples[0].Value.Uint64(), 1), samples[1].Value.Uint64()
		idle, garbage := allocated-seen < max(idleBytes, live/idlePart), min((allocated-seen)/2, room)
		if idle {
			garbage = idleRoom
		} else if live > lastLive+growth {
			garbage = min(garbage, growingRoom)
		}
		percent, limit := int(min(max(100*garbage/live, 40), mostPercent)), given
		if loading.Load() >= manyLoading {
			idle, percent = false, int(min(max(100*loadingRoom/live, 100), mostPercent))
		} else if live > hugeHeap {
			percent = hugePercent
		}
		// Freeing takes many seconds on a large heap. Work may return meanwhile, so the percentage stays.
		free := idle && allocated-tidied > max(live/4, idleRoom)
		if idle && !free && live > largeHeap {
			// Only with no percentage does the runtime force no collections. The
			// limit covers a burst until the next look.
			percent, limit = -1, min(given, int64(2*live+4*largeHeap))
		}
		debug.SetMemoryLimit(limit)
		debug.SetGCPercent(percent)
		if free {
			debug.FreeOSMemory()
			tidied = allocated
		}
		seen, lastLive = allocated, live
	}
}
