package contract

import (
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/watcherctl/watcherctl/internal/lazy"
	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/kind"
)

// learnPasswords teaches the watches' one set of secrets the passwords in the
// contract's values, which a command or a server may echo.
func (b *Bound) learnPasswords(inValues []string) {
	for _, w := range b.watches {
		b.secrets.WithPasswords(w.withPasswords...)
	}
	b.secrets.WithPasswords(inValues...)
}

// appendWithPasswords appends the texts in v that hold a password. It also tries
// them joined, as a command's option and its password are separate texts.
func appendWithPasswords(found []string, v cty.Value) []string {
	var others []string
	anyText(v, func(text string) bool {
		if secret.HasPassword(text) {
			found = append(found, text)
		} else if v.Type().IsTupleType() || v.Type().IsListType() {
			others = append(others, text)
		}
		return false
	})
	if len(others) > 1 {
		if line := (kind.Command{Argv: others}).String(); secret.HasPassword(line) {
			found = append(found, line)
		}
	}
	return found
}

// hidePasswords masks the texts that records quote from the contract.
func (w *instance) hidePasswords() {
	for _, text := range []*string{&w.Description, &w.Success, &w.Failure, &w.Pending, &w.Handoff.To, &w.Handoff.Authority} {
		*text = secret.HidePasswords(*text)
	}
	w.Labels, w.Handoff.Next = withoutPasswords(w.Labels), withoutPasswords(w.Handoff.Next)
}

func (w *watch) hideClausePasswords() {
	for _, clauses := range [][]clause{w.successClauses, w.failureClauses} {
		for i := range clauses {
			clauses[i].text = secret.HidePasswords(clauses[i].text)
		}
	}
}

// withoutPasswords leaves texts as it is, since other bindings may share it.
func withoutPasswords[K comparable](texts map[K]string) map[K]string {
	var clean map[K]string
	for key, text := range texts {
		if hidden := secret.HidePasswords(text); hidden != text {
			if clean == nil {
				clean = maps.Clone(texts)
			}
			clean[key] = hidden
		}
	}
	if clean == nil {
		return texts
	}
	return clean
}

// urlSetting is a url in a line of a contract, up to its closing quote or its first ${.
var urlSetting = lazy.Regexp(`\b(?:url|address)\s*=\s*"((?:[^"\\$]|\\.|\$[^{])*)`)

// hideInLine masks the passwords in a line of a contract, and moves at along with the text.
func hideInLine(line string, at Range) (string, *Range) {
	hidden := line
	if match := urlSetting().FindStringSubmatchIndex(line); match != nil {
		hidden = line[:match[2]] + secret.HideURLPassword(line[match[2]:match[3]]) + line[match[3]:]
	}
	hidden = secret.HidePasswords(hidden)
	before, after := []rune(line), []rune(hidden)
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	for _, column := range []*int{&at.Start.Column, &at.End.Column} {
		if *column > same+1 {
			*column = max(*column+len(after)-len(before), same+1)
		}
	}
	return hidden, &at
}
