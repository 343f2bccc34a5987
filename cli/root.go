// Package cli is the command line of watcherctl. A program that calls [Main] is
// the whole of watcherctl, with any kinds of source that it adds.
package cli

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/spf13/cobra"

	"github.com/watcherctl/watcherctl/cli/internal/show"
	"github.com/watcherctl/watcherctl/internal/machine"
	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds"
)

// Main runs the command in os.Args with the built-in kinds of source and the
// extra ones, and exits. A mistake in a kind's description exits 2.
// It silences Go's default logger, to which net/http writes what servers send, unmasked.
func Main(extra ...*kind.Kind) {
	delayFirstCollection()
	log.SetOutput(io.Discard)
	go machine.PrepareEncoders()
	os.Exit(execute(append(kinds.All(), extra...), os.Args[1:]))
}

func newRoot(set kind.Set) (*cobra.Command, error) {
	if err := set.Validate(); err != nil {
		return nil, err
	}
	wait, err := newWait(set)
	if err != nil {
		return nil, err
	}
	root := &cobra.Command{
		Use:   "watcherctl",
		Short: "Wait for something, and get a receipt that says how it ended",
		Long: `Wait for something, and get a receipt that says how it ended.

Exit codes: 0 success, 1 failure, 124 timeout, 3 budget_exhausted, 4 access_lost,
130 cancelled, 2 bad usage or a refused contract, 5 no receipt.`,
		Example: `  watcherctl wait http://localhost:8080/healthz
  watcherctl run deploy.hcl --var release=42
  watcherctl loop 5m kubectl get pods`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "here", "Watch from this process:",
		wait,
		newLoop(set),
		newRun(set),
	)
	addGroup(root, "contracts", "Write contracts:",
		newValidate(set),
		newPlan(set),
		newTest(set),
		newFmt(),
		newTemplates(),
	)
	addGroup(root, "bus", "Watch through a daemon:",
		newServe(set),
		newSubmit(set),
		newAwait(),
		newGet(),
		newList(),
		newLedger(),
		newReceipts(),
		newCancel(),
		newPause(),
		newResume(),
		newPoke(),
		newExtend(),
		newSignal(),
		newVerify(set),
	)
	root.AddCommand(
		newMCP(set),
		newVersion(),
	)
	return root, nil
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}

// execute runs one command line, reports its error and returns the exit code.
func execute(set kind.Set, args []string) int {
	root, err := newRoot(set)
	if err != nil {
		fmt.Fprintln(os.Stderr, "watcherctl:", err)
		return exitCode(refused(err))
	}
	root.SetArgs(args)
	// Whatever goes wrong before a command's RunE is called is bad usage.
	accepted := false
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				accepted = true
				return run(cmd, args)
			}
		}
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !accepted {
		err = usageError{err}
	}
	if err.Error() != "" {
		out := show.New(show.Text, os.Stdout, os.Stderr)
		out.Warnf("%s", secret.HidePasswords(err.Error()))
		if errors.As(err, new(usageError)) {
			out.Hintf("See '%s --help'.", cmd.CommandPath())
		}
	}
	return exitCode(err)
}
