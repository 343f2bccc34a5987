package daemon

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/watcherctl/watcherctl/bus"
	"github.com/watcherctl/watcherctl/bus/internal/fleet"
	"github.com/watcherctl/watcherctl/bus/internal/store"
	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/contracts"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/record"
)

// decodeSubmission reads a body of JSON or HCL, which can't start with a brace.
// The key is for a body that has none. After an error, a valid key is still set.
func decodeSubmission(body []byte, key string) (submissionBody, error) {
	request := submissionBody{Submission: bus.Submission{Contract: string(body)}}
	var err error
	if text := bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); bytes.HasPrefix(text, []byte("{")) {
		request.Contract = ""
		// Passing over a misspelt key or vars would double a watch, or watch the wrong thing.
		strict := json.NewDecoder(bytes.NewReader(text))
		strict.DisallowUnknownFields()
		if err = strict.Decode(&request); err != nil || strict.InputOffset() < int64(len(text)) {
			request = submissionBody{}
			err = cmp.Or(json.Unmarshal(text, &request), err) // this names what follows the object
		}
		if err != nil {
			err = refuse(bus.CodeInvalid, "Invalid submission", "The body starts like JSON, but is not a submission, whose fields are contract or template, key, vars, paused, files and comment: "+firstLine(err.Error()))
		} else if request.Template != "" {
			err = request.useTemplate()
		}
	}
	request.Key = cmp.Or(request.Key, key)
	if request.Key != "" && !terms.ValidName(request.Key) {
		detail := fmt.Sprintf("The key %.80q is not 1 to 64 letters, digits, _ or -.", request.Key)
		return submissionBody{}, refuse(bus.CodeInvalid, "Invalid key", detail)
	}
	return request, err
}

// submissionBody is a submission that may name a template in place of its contract.
type submissionBody struct {
	bus.Submission
	Template string `json:"template"`
	Comment  string `json:"comment"`
}

func (b *submissionBody) useTemplate() error {
	if b.Contract != "" {
		return refuse(bus.CodeInvalid, "Invalid submission", "Give either contract or template, and not both.")
	}
	text, err := contracts.Text(strings.TrimPrefix(b.Template, contracts.Prefix))
	if err != nil {
		return refuse(bus.CodeInvalid, "Unknown template", err.Error())
	}
	b.Contract = string(text)
	return nil
}

// refuse makes the refusal of a submission, with a diagnostic for each detail.
func refuse(code int, summary string, details ...string) *bus.Error {
	diagnostics := make(contract.Diagnostics, len(details))
	for i, detail := range details {
		diagnostics[i] = contract.Diagnostic{Severity: "error", Summary: summary, Detail: detail}
	}
	return refusal(code, strings.Join(details, "\n"), diagnostics)
}

func refusal(code int, message string, diagnostics contract.Diagnostics) *bus.Error {
	encoded, _ := json.Marshal(diagnostics) // strings and numbers only
	return &bus.Error{Code: code, Message: message, Diagnostics: encoded}
}

// admit checks a submission, which must have a key, and stores it. A refusal is
// a *bus.Error; after any other error the same call may be repeated.
func (s *service) admit(ctx context.Context, request bus.Submission, who caller) (bus.Admission, error) {
	submitter, err := who.recorded()
	if err != nil {
		return bus.Admission{}, err
	}
	bound, diagnostics := s.owner.parser.bind(request.Contract, request.Files, request.Vars)
	var needs []string
	if bound != nil || slices.ContainsFunc(diagnostics, isUnknownWord) { // other errors are not worth a second parse
		needs = s.owner.parser.needs(request.Contract, request.Files, bound)
	}
	var cursors map[terms.Kind]string
	if bound != nil {
		if cursors, err = s.prepareSignals(ctx, needs); err != nil {
			return bus.Admission{}, err
		}
	}
	view := s.member.View()
	if err := checkFeatures(view, needs, diagnostics); err != nil {
		return bus.Admission{}, err
	} else if bound == nil {
		return bus.Admission{}, refusal(bus.CodeInvalid, diagnostics.Error(), diagnostics)
	}
	stored, err := s.recordOf(bound, request, needs)
	if err != nil {
		return bus.Admission{}, err
	}
	stored.Caller, stored.FirstCursors = submitter, cursors
	switch err := s.save(ctx, stored, bound); {
	case errors.Is(err, store.ErrConflict):
		return bus.Admission{}, refuse(bus.CodeConflict, "Key taken", fmt.Sprintf("%s: %v; use another key", request.Key, err))
	case err != nil:
		return bus.Admission{}, refuseAtLimit(err)
	}
	admission := bus.Admission{IDs: stored.IDs(), Warnings: make([]string, len(diagnostics))}
	for i := range diagnostics {
		admission.Warnings[i] = diagnostics[i : i+1].Error()
	}
	for _, node := range view.Nodes {
		if len(node.Lacks(needs)) > 0 {
			admission.Warnings = append(admission.Warnings, lackOf(node, needs)+", so these watches go only to other daemons.")
		}
	}
	return admission, nil
}

func isUnknownWord(d contract.Diagnostic) bool { return strings.HasPrefix(d.Summary, "Unknown ") }

// checkFeatures keeps a daemon from admitting what it can't run. If another one
// can, the error is no refusal, so that the submission is tried again. A name or
// setting that no daemon has is a mistake, which the diagnostics report.
func checkFeatures(view fleet.View, needs []string, diagnostics contract.Diagnostics) error {
	lacks := view.Self.Lacks(needs)
	if len(lacks) == 0 {
		return nil
	}
	mistake := diagnostics.HasErrors() && !strings.HasPrefix(lacks[0], "kind:") // kinds sort first
	for _, node := range view.Nodes {
		if len(node.Lacks(needs)) == 0 {
			return fmt.Errorf("%s, which the daemon %s has. Try again", lackOf(view.Self, needs), node)
		}
		mistake = mistake && !slices.ContainsFunc(lacks, func(need string) bool { return slices.Contains(node.Features, need) })
	}
	if mistake {
		return nil
	}
	diagnostics = append(slices.Clip(diagnostics), contract.Diagnostic{
		Severity: "error", Summary: "Missing feature", Detail: lackOf(view.Self, needs) + ", and no other daemon can run this contract.",
	})
	return refusal(bus.CodeInvalid, diagnostics.Error(), diagnostics)
}

func lackOf(node fleet.Node, needs []string) string {
	return firstLine(fmt.Sprintf("The daemon %s lacks %s", node, strings.Join(node.Lacks(needs), ", ")))
}

// recordOf checks every watch against the policy, and makes the record to store.
func (s *service) recordOf(bound *contract.Bound, request bus.Submission, needs []string) (*store.Submission, error) {
	const maxRefusals = 100
	// The time comes first, so that a policy that replaces this one is the later.
	now, rules := time.Now().UTC(), s.rules.Load()
	longest := rules.Limits.MaxTimeout
	stored := &store.Submission{
		Key: request.Key, Digest: bound.Digest(), AdmittedAt: now, Limit: now.Add(longest),
		Contract: string(bound.Text()), Files: bound.Files(), Vars: bound.Vars(), Paused: request.Paused, Needs: needs, Policy: policyMark(rules.digest),
	}
	var watches []*terms.Watch
	var refusals []string
	for _, name := range bound.Names() {
		w, err := bound.Terms(name, nil)
		if err != nil {
			return nil, err
		}
		if err := rules.guard.Admit(w); err != nil {
			refusals = append(refusals, strings.Split(err.Error(), "\n")...)
		}
		if err := s.store.CheckSize(name, engine.LeastRecord(w)); err != nil {
			return nil, refuseAtLimit(err)
		}
		if staysOnHost(w) {
			stored.Host = s.member.View().Self.Host
		}
		watches = append(watches, w)
	}
	canBeOrphaned := stored.Host != "" || len(needs) > 0
	for _, w := range watches {
		stored.Watches = append(stored.Watches, engine.Outline(w, canBeOrphaned))
	}
	if life := stored.Life(now); len(refusals) == 0 && life > longest {
		refusals = append(refusals, fmt.Sprintf("These watches can last %s in all, and limits.max_timeout is %s.",
			record.FormatDuration(life.Round(time.Second)), record.FormatDuration(longest)))
	}
	if len(refusals) > 0 {
		return nil, refuse(bus.CodeForbidden, "Refused by the policy", refusals[:min(len(refusals), maxRefusals)]...)
	}
	return stored, nil
}

// staysOnHost reports whether a watch reads something that only this host has.
func staysOnHost(w *terms.Watch) bool {
	return slices.ContainsFunc(w.Sources(), func(s *terms.Source) bool { return s.NeedsHost() })
}

// save stores a submission if there is room.
func (s *service) save(ctx context.Context, stored *store.Submission, bound *contract.Bound) error {
	limit := s.rules.Load().Limits.MaxWatches
	if !s.owner.hasRoomFor(placeOf(stored).slot) {
		return s.refuseIfNew(ctx, stored, fmt.Sprintf("the open watches need %d different sets of features", fleet.MaxGroups))
	} else if !s.owner.reserve(len(stored.Watches), limit) {
		return s.refuseIfNew(ctx, stored, fmt.Sprintf("limits.max_watches is %d", limit))
	}
	defer s.owner.reserve(-len(stored.Watches), limit)
	holder, err := s.store.Admit(ctx, stored)
	if holder == stored {
		s.owner.admitted(stored, bound)
	}
	return err
}

// refuseIfNew is for when there is no room. Repeating an admitted submission needs none.
func (s *service) refuseIfNew(ctx context.Context, stored *store.Submission, why string) error {
	err := s.store.Taken(ctx, stored)
	if errors.Is(err, store.ErrNotFound) {
		return refuse(bus.CodeFull, "No room", "The daemons are full: "+why+". Try again when some watches have ended.")
	}
	return err
}
