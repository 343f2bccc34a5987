package turn

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

// unlimited stands for no limit.
const unlimited = 1 << 50

// System is what the machine allows this process.
type System struct {
	Descriptors, Tasks, Memory int64
}

// Limits is the pools of a process. Part of the descriptors and of the tasks is
// in none of them: that is for the store and the clients.
type Limits struct {
	// Connections is for reads in flight, by host and port.
	Connections *Pool
	// Commands is for commands that a read runs, by program.
	Commands *Pool
	// Files is for calls to file systems, by folder. A slow one holds a thread.
	Files *Pool
	// Streams is for the descriptors that push sources keep open.
	Streams *Pool
	// streamCommands is for the commands that push sources keep running.
	streamCommands *Pool
	// Memory is for the bytes of large answers, until they are judged.
	Memory *Pool
	// buffers is for the first mebibyte of answers, copies for judging shared
	// ones, and kept for those that a later read revalidates.
	buffers, copies, kept *Pool
	// Deliveries is for the connections and files of sinks, by host and port or by folder.
	Deliveries *Pool
	// Cores is for the watches that are behind with their events. Each tenant has its own.
	Cores Cores
	// Idle is how many connections may stay open between reads.
	Idle int64
	// Open counts the connections and HTTP requests that are held against Idle.
	Open *atomic.Int64
	// Loading counts the stored submissions that are being loaded. Until serve has
	// read the index, it holds a high estimate.
	Loading *atomic.Int64
	// FewTasks is true if commands may well reach the limit on tasks.
	FewTasks bool
	// beforeCommand is called before each command starts.
	beforeCommand func()
}

// A command has two pipes and a handle, and needs more for a moment as it starts.
const descriptorsPerCommand = 3

// NewLimits divides what a system allows. The bounds that an operator may need
// to raise are in docs/operations/limits.md too. [Pool] says how each is shared.
func NewLimits(s System) *Limits {
	connections := min(s.Descriptors/4, 8192)
	// A command takes about three tasks, with a child and the thread that waits for it.
	commands, streamCommands := min(s.Descriptors/32, s.Tasks/6, 512), s.Tasks/16
	files := min(s.Descriptors/32, s.Tasks/32, 256)
	deliveries := min(s.Descriptors/16, s.Tasks/8, 1024) // a write to a slow disk takes a thread
	memory := min(s.Memory/8, 128<<20)
	l := &Limits{
		Connections:    NewPool(connections, min(connections/4, 512)),
		Commands:       NewPool(commands, unlimited),
		Files:          NewPool(files, unlimited),
		Deliveries:     NewPool(deliveries, deliveries/2),
		Streams:        NewPool(s.Descriptors*3/8, unlimited),
		streamCommands: NewPool(streamCommands, unlimited),
		Memory:         NewPool(memory, memory/2),
		buffers:        NewPool(memory/2, unlimited),
		copies:         NewPool(memory/4, unlimited),
		kept:           NewPool(memory/2, unlimited),
		Cores:          newCores(),
		Idle:           s.Descriptors / 16,
		Open:           &atomic.Int64{},
		Loading:        &atomic.Int64{},
		FewTasks:       s.Tasks <= fewTasks,
		beforeCommand:  func() {},
	}
	if l.FewTasks {
		const spare = 8 // for the collector, signals and the store's writes
		threads := min(commands+streamCommands+files+int64(runtime.GOMAXPROCS(0))+spare, s.Tasks*2/5)
		l.beforeCommand = sync.OnceFunc(func() { makeThreads(threads) })
	}
	return l
}

// Of gives the limits of the host of env, or else new ones.
func Of(env *kind.Env) *Limits {
	return kind.Shared(env, func() *Limits { return NewLimits(ThisSystem()) })
}

// ForTenant gives the same pools as one tenant uses them. Call it once for each
// tenant. However busy a tenant is, it leaves room for the others.
func (l *Limits) ForTenant() *Limits {
	view := *l
	view.Cores = newCores()
	for _, pool := range []**Pool{&view.Connections, &view.Commands, &view.Deliveries, &view.Streams, &view.Files, &view.streamCommands, &view.Memory, &view.buffers, &view.copies, &view.kept} {
		*pool = (*pool).forTenant()
	}
	return &view
}

// Take waits for a read's turn at the first of some needs that has a pool.
func (l *Limits) Take(ctx context.Context, needs []kind.Need) (release func(), err error) {
	key, isCommand, found := keyOf(needs)
	switch {
	case !found:
		return func() {}, nil
	case isCommand:
		l.beforeCommand()
		return l.Commands.Take(ctx, key, 1)
	}
	return l.Connections.Take(ctx, key, 1)
}

// TakeStream is [Limits.Take] for what a push source keeps open. If it has to
// wait, it first gives the shortage to report, for the source's Down.
func (l *Limits) TakeStream(ctx context.Context, needs []kind.Need, report func(*kind.Failure)) (release func(), err error) {
	key, isCommand, found := keyOf(needs)
	if !found {
		return func() {}, nil
	}
	take := func(pool *Pool, amount int64, shortage string) (func(), error) {
		if release := pool.TryTake(key, amount); release != nil {
			return release, nil
		}
		report(Shortage(shortage))
		return pool.Take(ctx, key, amount)
	}
	if !isCommand {
		return take(l.Streams, 1, NoDescriptor)
	}
	l.beforeCommand()
	releaseTasks, err := take(l.streamCommands, 1, "as many commands are running as its limit on tasks allows")
	if err != nil {
		return nil, err
	}
	releaseDescriptors, err := take(l.Streams, descriptorsPerCommand, NoDescriptor)
	if err != nil {
		releaseTasks()
		return nil, err
	}
	return func() { releaseDescriptors(); releaseTasks() }, nil
}

// NoDescriptor is the message of a shortage in [Limits.Streams].
const NoDescriptor = "push sources have as many files open as its limit allows"

// Shortage is the failure of a source that this process has no room for.
func Shortage(message string) *kind.Failure {
	return &kind.Failure{Class: record.Unreachable, Message: message, Shortage: true}
}

func keyOf(needs []kind.Need) (key string, isCommand, found bool) {
	for _, need := range needs {
		switch need := need.(type) {
		case kind.URL:
			return HostOf(need.URL), false, true
		case kind.Address:
			return string(need), false, true
		case kind.Socket:
			return string(need), false, true
		case kind.Command:
			return strings.Join(need.Argv[:min(len(need.Argv), 1)], ""), true, true
		}
	}
	return "", false, false
}

// HostOf gives the host and port of a URL, as a key.
func HostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
