// Chaos runs thousands of watches on three daemons and a three-server NATS
// cluster while it kills, freezes and cuts them off, and then more on one daemon
// under pressure. It checks that each watch has exactly one receipt, the right one.
// All of it stays on loopback.
//
//	go run ./chaos -seed 1
//	go run ./chaos -short
//	go run ./chaos -short -nats-server /path/to/nats-server
//	go run ./chaos -short -no-fence    # must fail
//
// It exits 0 if nothing was found, 1 if something was, and 2 if it could not run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/watcherctl/watcherctl/chaos/internal/check"
	"github.com/watcherctl/watcherctl/internal/backoff"
)

// runSize is how large a run is.
type runSize struct {
	watches int
	// pressed is how many ordinary submissions run under pressure.
	pressed int
	// gap is the least time between two submissions.
	gap time.Duration
	// life is how long most watches stay open at most.
	life time.Duration
}

type options struct {
	seed                 uint64
	watches              int
	short, noFence, keep bool
	server               string
}

var errFound = errors.New("the promise was broken")

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "seed of the watches and of the faults")
	flag.IntVar(&o.watches, "watches", 5000, "`number` of watches, unless -short")
	flag.BoolVar(&o.short, "short", false, "400 watches and four faults, then pressure")
	flag.BoolVar(&o.noFence, "no-fence", false, "build the daemon without its fence, to see the checker fail")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs and stores of a clean run too")
	flag.StringVar(&o.server, "nats-server", "", "a nats-server binary to run, in place of the version in go.mod")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := o.run(); err != nil {
		log.Print(err)
		if errors.Is(err, errFound) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}

func (o options) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed standard output must not end this process before its children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	dir, err := os.MkdirTemp("", "watcherctl-chaos-")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil || o.keep {
			log.Printf("logs and stores are in %s", dir)
		} else {
			err = os.RemoveAll(dir)
		}
	}()
	if err := o.build(ctx, dir); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	r := &rig{dir: dir}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return err
	}
	return o.trial(ctx, r)
}

func (o options) trial(ctx context.Context, r *rig) error {
	began, gap := time.Now(), min(25*time.Millisecond, 10*time.Minute/time.Duration(max(o.watches, 1)))
	size := runSize{watches: o.watches, pressed: 120, gap: gap, life: 20 * time.Second}
	if o.short {
		size = runSize{watches: 400, pressed: 56, gap: 50 * time.Millisecond, life: 8 * time.Second}
	}
	var load sync.WaitGroup
	defer load.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	faultsOver := make(chan struct{})
	scenarios := plan(r, rand.New(rand.NewPCG(o.seed, 1)), size, faultsOver)
	submitting, submitted := context.WithCancel(ctx)
	load.Go(func() {
		defer submitted()
		runAll(ctx, &load, scenarios, size.gap)
	})
	in := &injector{rig: r, random: rand.New(rand.NewPCG(o.seed, 2)), times: map[string][]time.Duration{}}
	if err := in.run(ctx, o.short, func() bool { return submitting.Err() == nil }); err != nil {
		return err
	}
	close(faultsOver)
	load.Wait()
	left := r.drain(ctx)
	if len(left) == 0 { // those of other hosts could not end under one daemon
		if err := r.pressure(ctx, rand.New(rand.NewPCG(o.seed, 3)), size.pressed); err != nil {
			return err
		}
		left = r.drain(ctx)
	}
	evidence, err := r.evidence(ctx)
	if err != nil {
		return err
	}

	gates := countGates(evidence)
	fmt.Printf("\nseed %d: %d watches, %d gates, %d faults, %d stored messages, %v\n",
		o.seed, len(evidence.Wants)-gates, gates, in.faults, len(evidence.Stream), time.Since(began).Round(time.Second))
	findings := check.Judge(evidence)
	for _, kind := range check.Kinds() {
		printCount(string(kind), findings[kind])
	}
	printCount("left in the index", left)
	exits := r.unaskedExits()
	printCount("processes that died unasked", exits)
	fmt.Printf("%-36s %d, %d and %d messages; %d of them twice\n", "plain subscribers heard",
		len(evidence.Heard[0]), len(evidence.Heard[1]), len(evidence.Heard[2]), check.Repeats(evidence))
	if within := in.printFigures(); !within || len(findings)+len(left)+len(exits) > 0 {
		return errFound
	}
	return nil
}

func printCount(what string, cases []string) {
	fmt.Printf("%-36s %d\n", what, len(cases))
	for _, c := range cases[:min(len(cases), 8)] {
		fmt.Printf("    %s\n", c)
	}
}

// until reports whether the condition came true in time.
func until(ctx context.Context, patience time.Duration, condition func() bool) bool {
	for end := time.Now().Add(patience); !condition(); {
		if time.Now().After(end) || !backoff.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
	return true
}

// retry repeats a call, as a careful client would, until it works or ctx ends.
func retry(ctx context.Context, call func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := call(attempt)
		cancel()
		if err == nil || !backoff.Sleep(ctx, 500*time.Millisecond) {
			return err
		}
	}
}
