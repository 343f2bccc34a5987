// Package exec is the poll source that runs a command at each read.
//
// The command is a list of arguments, and no shell reads it. Its program is
// looked up in watcherctl's own PATH. It has no terminal and an empty standard
// input, and runs in a process group of its own (a job on Windows), which is
// killed when the command exits or the read ends. Only a process that leaves the
// group survives, and it holds up nothing. On Linux the command itself also dies
// if watcherctl is killed. Output with a byte-order mark is decoded by it.
//
// Exit code 0 and the codes in accept are observations. A program that can't be
// started, exit codes 126 and 127, and more than 16 MiB of standard output or of
// standard error are broken. Any other exit code, or death by a signal, is
// unreachable, with the start of standard error in the message, or of standard
// output if that is all there is. Under a low limit on tasks, a command that
// fails and says that it could not fork has met a shortage, and is run again.
package exec

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/watcherctl/watcherctl/internal/lazy"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/exec/spec"
	"github.com/watcherctl/watcherctl/kinds/internal/lines"
	"github.com/watcherctl/watcherctl/kinds/internal/proc"
	"github.com/watcherctl/watcherctl/record"
)

const maxOutput = 16 << 20

// noTask is how shells and runtimes say that they could not start a process or a thread.
var noTask = lazy.Regexp(`(?i)can(not|'t) fork|fork: (retry: )?resource temporarily unavailable|failed to create new OS thread|pthread_create failed`)

func read(ctx context.Context, env *kind.Env, settings spec.Settings) (*kind.Answer, error) {
	ref := settings.Ref() // the host masks its secrets
	limits := turn.Of(env)
	room := limits.Room(ctx, "commands")
	var stdout, stderr []byte
	collect := func(into *[]byte, name string) proc.Reader {
		return func(output io.Reader) (err error) {
			*into, err = io.ReadAll(room.Reader(io.LimitReader(output, maxOutput+1), 0, maxOutput))
			if len(*into) > maxOutput {
				return kind.Fail(record.Broken, fmt.Errorf("%s: %s is larger than the limit of 16 MiB", ref, name))
			}
			if err == nil {
				*into, err = lines.Decode(*into, "")
			}
			return err
		}
	}
	exit, err := proc.Run(ctx, env, settings.Command, func(_, _ *proc.Output) [2]proc.Reader {
		return [2]proc.Reader{collect(&stdout, "standard output"), collect(&stderr, "standard error")}
	})
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", ref, err)
	}
	if limits.FewTasks && exit.Code != 0 && noTask().Match(stderr[:min(len(stderr), proc.MaxMessage)]) {
		return nil, turn.Shortage(ref + " reached the limit on tasks")
	}
	answer := &kind.Answer{Body: stdout, Values: kind.Map{"exit_code": kind.Int(exit.Code), "stderr": kind.Text(stderr)}}
	if err := checkExit(settings, ref, exit, answer); err != nil {
		return nil, err
	}
	return answer, nil
}

// checkExit names the exit code in the answer, and fails unless it is an observation.
func checkExit(settings spec.Settings, ref string, exit proc.Exit, answer *kind.Answer) error {
	if !exit.Signalled {
		answer.Code = "exit code " + strconv.Itoa(exit.Code)
	}
	if exit.Code == 0 || !exit.Signalled && slices.Contains(settings.Accept, exit.Code) {
		return nil
	}
	reason := []byte(answer.Values["stderr"].(kind.Text))
	if len(bytes.TrimSpace(reason)) == 0 {
		reason = answer.Body
	}
	failure := exit.Failure(ref, reason)
	failure.Answer = answer
	return failure
}
