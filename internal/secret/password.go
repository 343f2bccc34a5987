package secret

import (
	"slices"
	"strings"

	"github.com/watcherctl/watcherctl/internal/lazy"
)

// PasswordMask stands in for the password of a URL, as in [net/url.URL.Redacted].
const PasswordMask = "xxxxx"

const (
	// urlEnds are the characters that end a URL inside other text.
	urlEnds = " \t\r\n\""
	// host is what can hardly be a user's name or a part of a password.
	host = `(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[\w:.%]+\])`
)

var (
	endsInHost = lazy.Regexp(`(?:^|@)` + host + `$`)
	atHost     = lazy.Regexp(`@(?:` + host + `(?::\d+)?|[\w-]+:\d+)(?:[/?#]|['),;]*$)`)
	portLike   = lazy.Regexp(`^(?:\d*|\$\w+|\$\{[\w.]+\}|\[redacted\])[/?#]`)
	// spaced is a password with a space or a quote in it, and the @ after it.
	spaced = lazy.Regexp(`^\d*\pL[^@\r\n]*@`)
	// expansion is a shell's or a contract's name for a password, and not one itself.
	expansion = lazy.Regexp(`^\$(?:[A-Z_]+|\{[\w.]+\}|\{\w+\(\\?)$`)
	scheme    = lazy.Regexp(`^\s*(?:[\w+.-]*:/{2,}|(?i:https?);?:?/+)`)
	unspaced  = strings.NewReplacer(" ", "_", "\t", "_", "\r", "_", "\n", "_", `"`, "_")
	parameter = lazy.Regexp(`(?i)[?&;](?:ssl)?password=([^&;#'\\]+)`)
)

// HidePasswords masks the password of every URL in text. The URL may have any
// scheme, and need not parse: its password may hold a bare #, /, ?, % or @.
// It also masks those that can be told without a scheme: in user:password@host:port,
// in a connection string of MySQL or libpq, and after curl's -u.
func HidePasswords(text string) string {
	return replace(text, findPasswords(text), PasswordMask)
}

// HasPassword reports whether HidePasswords would change text.
func HasPassword(text string) bool { return len(findPasswords(text)) > 0 }

// HideURLPassword is HidePasswords for text that is meant to be one URL, and
// whose scheme may be missing or mistyped.
func HideURLPassword(address string) string {
	if !strings.ContainsAny(address, "@=") {
		return address
	}
	start := len(scheme().FindString(address))
	rest := "://" + address[start:]
	return address[:start] + replace(rest, findPasswords(unspaced.Replace(rest)), PasswordMask)[len("://"):]
}

func replace(text string, spans []span, mask string) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	copied := 0
	for _, s := range spans {
		out.WriteString(text[copied:s.start])
		out.WriteString(mask)
		copied = s.end
	}
	return out.String() + text[copied:]
}

// findPasswords leaves out those that are empty or masked already.
func findPasswords(text string) (spans []span) {
	if !strings.ContainsAny(text, ":=") {
		return nil
	}
	for _, find := range [...]func(string) []span{urlPasswords, addressPasswords, libpqPasswords, curlPasswords} {
		spans = union(spans, slices.DeleteFunc(find(text), func(s span) bool {
			password := strings.Trim(text[s.start:s.end], "'")
			return password == "" || password == Mask || password == PasswordMask || expansion().MatchString(password)
		}))
	}
	return spans
}

func urlPasswords(text string) (spans []span) {
	offset := 0
	for rest := range strings.SplitSeq(text, "://") {
		if offset > 0 {
			start, end := userPassword(rest)
			if end == 0 && isRedis(text[:offset]) {
				end = lonePassword(rest)
			}
			spans = append(spans, span{offset + start, offset + end})
			urlEnd := offset + end + len(untilAny(rest[end:], urlEnds))
			spans = append(spans, captured(parameter(), text[:urlEnd], offset+end)...)
		}
		offset += len(rest) + len("://")
	}
	return spans
}

func isRedis(scheme string) bool {
	scheme = strings.ToLower(scheme[max(0, len(scheme)-len("rediss://")):])
	return strings.HasSuffix(scheme, "redis://") || scheme == "rediss://"
}

// lonePassword gives the length of a single word before the @, which to Redis's clients is a password.
func lonePassword(rest string) int {
	login := untilAny(rest, urlEnds+":/?")
	return max(strings.LastIndexByte(login, '@'), 0)
}

func untilAny(text, ends string) string {
	if i := strings.IndexAny(text, ends); i >= 0 {
		return text[:i]
	}
	return text
}

// userPassword finds the password in what follows a URL's "://". With none,
// start and end are zero.
func userPassword(rest string) (start, end int) {
	user, after, found := strings.Cut(untilAny(rest, urlEnds), ":")
	if !found || strings.ContainsAny(user, "/?#") || strings.Contains(strings.ReplaceAll(user, Mask, ""), "[") {
		return 0, 0
	}
	start = len(user) + 1
	last := strings.LastIndexByte(after, '@')
	if last < 0 {
		if !strings.Contains(rest, "@") {
			return 0, 0
		} else if match := spaced().FindString(rest[start:]); match != "" && !endsInHost().MatchString(user) {
			return start, start + len(match) - 1
		}
		return 0, 0
	}
	beforeHost := atHost().FindStringIndex(after)
	// In "name:80/a@b", name is a host and 80 its port, unless only b looks like a host.
	if port := portLike().FindString(after); port != "" && (endsInHost().MatchString(user) || beforeHost == nil && !strings.HasSuffix(port, "#")) {
		return 0, 0
	}
	if beforeHost != nil {
		last = beforeHost[0]
	}
	return start, start + last
}
