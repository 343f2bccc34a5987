package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const restateConfig = `base-dir = %q
default-num-partitions = %d
disable-telemetry = true
log-filter = "error"
listen-mode = "tcp"
bind-ip = "127.0.0.1"
bind-address = %q
advertised-host = "127.0.0.1"

[admin]
bind-address = %q

[ingress]
bind-address = %q
`

// restateLoad gives Restate's results at its best number of partitions. It builds
// the service, so the working folder must be the repository's root.
func restateLoad(ctx context.Context, r *rig, callers, count int) (best load, err error) {
	service := r.path("restate-service")
	if output, err := command(ctx, "go", "build", "-C", "bench/restate", "-o", service, ".").CombinedOutput(); err != nil {
		return best, fmt.Errorf("building bench/restate: %w: %s", err, output)
	}
	var rates []string
	limit := 3 * time.Minute
	for _, partitions := range []int{4, 1, 24} {
		bounded, cancel := context.WithTimeout(ctx, limit)
		began := time.Now()
		got, err := restateOnce(bounded, r, service, partitions, callers, count)
		late := errors.Is(bounded.Err(), context.DeadlineExceeded)
		if cancel(); late && best.waits != nil {
			rates = append(rates, fmt.Sprintf("stopped after %s with %d", seconds(limit), partitions))
			continue
		} else if err != nil {
			return best, fmt.Errorf("with %d partitions: %w", partitions, err)
		}
		// A start and a first round can take a minute. Past this, a run is not the best.
		limit = min(limit, max(time.Since(began), time.Minute)+30*time.Second)
		if rates = append(rates, fmt.Sprintf("%s with %d", digits(got.rate.value), partitions)); got.rate.value > best.rate.value {
			best = got
		}
	}
	r.notef("Restate's rates for %d clients, by partitions: %s.", callers, strings.Join(rates, ", "))
	return best, nil
}

func restateOnce(ctx context.Context, r *rig, service string, partitions, callers, count int) (got load, err error) {
	var addresses [3]string // of the node, the admin API and the ingress
	for i := range addresses {
		if addresses[i], err = freeAddress(); err != nil {
			return got, err
		}
	}
	dir := r.path(fmt.Sprintf("restate-%d-%d", partitions, callers))
	defer os.RemoveAll(dir)
	if err := os.WriteFile(dir+".toml", fmt.Appendf(nil, restateConfig, dir, partitions, addresses[0], addresses[1], addresses[2]), 0o600); err != nil {
		return got, err
	}
	server, err := r.spawn(ctx, "restate-server", "--no-logo", "--config-file", dir+".toml")
	if err != nil {
		return got, err
	}
	defer func() { _ = server.stop(syscall.SIGKILL) }() // its store is of no further use
	ctx = server.during(ctx)
	for _, url := range []string{addresses[1] + "/health", addresses[2] + "/restate/health"} {
		if _, err := r.finish(ctx, r.binary, "wait", "http://"+url); err != nil {
			return got, fmt.Errorf("waiting for Restate: %w", err)
		}
	}
	done, err := r.finish(ctx, service, "-admin", addresses[1], "-ingress", addresses[2], "-clients", strconv.Itoa(callers), "-count", strconv.Itoa(count))
	if err != nil {
		return got, err
	}
	for i, word := range strings.Fields(done.output()) {
		took, err := time.ParseDuration(word)
		if err != nil {
			return got, err
		} else if i == 0 {
			got.rate = perSecond(count, took)
		} else {
			got.waits = append(got.waits, took)
		}
	}
	return got, nil
}
