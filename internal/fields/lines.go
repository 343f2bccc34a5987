package fields

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/watcherctl/watcherctl/internal/decode"
	"github.com/watcherctl/watcherctl/internal/lazy"
	"github.com/watcherctl/watcherctl/kind"
)

// Lines is the settings of a kind whose events are lines.
type Lines struct {
	// Match is a valid RE2 pattern, or empty.
	Match string
	// Encoding is a label of the WHATWG Encoding Standard, or empty for UTF-8.
	Encoding string
	// Raw keeps terminal escapes and lone CRs in the lines.
	Raw bool
}

// LineFormat is the settings match and encoding.
func LineFormat[S kind.Settings](lines func(*S) *Lines) []kind.Field {
	return []kind.Field{
		kind.NewField("match", decode.Pattern, func(s *S) *string { return &lines(s).Match },
			"An RE2 pattern. Other lines are skipped, far more cheaply than by `where`").WithDefault("every line"),
		Encoding(func(s *S) *string { return &lines(s).Encoding }),
	}
}

// LineNames are the names of a line.
func LineNames() []kind.Name {
	names := kind.BodyNames("line", "The line as text")
	names[0].Untrimmed = false
	return append(names,
		kind.Name{Name: "match", Zero: kind.TextMap{}, Computed: true, Doc: "The pattern's named groups"},
		kind.Name{Name: "offset", Zero: kind.Int(0), Computed: true, Doc: "Where the line starts, in bytes. Put it in `state` to make every line a transition"})
}

// WantsRaw reports whether whatever looks at the lines names an escape or a CR.
// A command or a path looks at none, so it may name them freely.
func (l Lines) WantsRaw(u kind.Usage) bool {
	return spellsControl(l.Match) || u.Mentions(spellsControl)
}

// controlSpelling finds an escape or a CR: the character itself, or its spelling
// in a pattern or in JSON. An even run of backslashes spells nothing.
var controlSpelling = lazy.Regexp(`[\x1b\r]|\[:cntrl:\]|(?:^|[^\\])(?:\\\\)*\\` +
	`(?:r|0(?:33|15)|(?:33|15)(?:[^0-7]|$)|(?:x|u00)(?i:1b|0d)|x\{0*(?i:1b|d)\}|p\{Cc\})`)

func spellsControl(text string) bool {
	return strings.ContainsAny(text, "\x1b\r\\[") && controlSpelling().MatchString(text)
}

// CheckGroups refuses a use of a group that the pattern lacks.
func (l Lines) CheckGroups(u kind.Usage) (found []kind.Mistake) {
	if len(u.Names["match"]) == 0 {
		return nil
	}
	parsed, err := syntax.Parse(l.Match, syntax.Perl)
	if err != nil {
		return nil
	}
	names := slices.DeleteFunc(parsed.CapNames(), func(name string) bool { return name == "" })
	for _, group := range u.Names["match"] {
		if !slices.Contains(names, group) {
			found = append(found, kind.Mistake{
				Settings: []string{"match"}, Name: "match", Field: group, Choices: names,
				Summary: "Unknown group", Detail: fmt.Sprintf("The pattern in match has no group (?P<%.80s>...).", group),
			})
		}
	}
	return found
}
