package secret

import (
	"regexp"
	"slices"
	"strings"

	"github.com/watcherctl/watcherctl/internal/lazy"
)

const (
	// server is what follows the @ of an address, and never that of an e-mail
	// address or a version: a MySQL network, an IP address, or a host with a port or a path.
	server = `(?:tcp[46]?|unix)\(|(?:localhost|\d+(?:\.\d+){3}|\[[\w:.%]+\]|[\w.-]+:\d{1,5})(?:[:/?#'\\),;]|$)|[\w.-]+\.[a-zA-Z]{2,}/`
	// unquoted is a word, up to a quote or the backslash before one.
	unquoted = `(?:[^\s"'\\]|\\[^\s"])+`
)

var (
	userAtServer = lazy.Regexp(`(?:^|['=(,])([\w.%+-]*):(\S+?)@(?:` + server + `)`)
	// notUser is a scheme that has no slashes.
	notUser       = lazy.Regexp(`^(?i:mailto|sips?|xmpp)$`)
	libpqPassword = lazy.Regexp(`(?:^|[\s"'=])password=('(?:[^'"\\\n]|\\.)+'|` + unquoted + `)`)
	libpqKeyword  = lazy.Regexp(`(?:^|[\s"'=])(?:host|hostaddr|dbname|user|service)=`)
	curlUser      = lazy.Regexp(`[\s"'](?:-[fkLsSv]*[uU]|--(?:proxy-)?user)[\s,=]*(?:"?,\s*)?` +
		`(?:"[^\s:"]*:((?:[^"\\\n]|\\.)+)"|'[^\s:']*:([^'"\n]+)'|(?:\\")?[^\s:"']*:(` + unquoted + `))`)
)

// addressPasswords finds those of user:password@server, as curl and MySQL's drivers take it.
func addressPasswords(text string) (spans []span) {
	if !strings.Contains(text, "@") {
		return nil
	}
	for offset := 0; offset < len(text); {
		word := untilAny(text[offset:], urlEnds)
		// What follows a scheme is left to urlPasswords.
		address, _, _ := strings.Cut(word, "://")
		for start := 0; strings.Contains(address[start:], "@") && strings.Contains(address[start:], ":"); {
			rest := address[start:]
			m := userAtServer().FindStringSubmatchIndex(rest)
			if m == nil {
				break
			}
			if user := rest[m[2]:m[3]]; !notUser().MatchString(user) && !isPort(user, rest[m[4]:]) {
				spans = append(spans, span{offset + start + m[4], offset + start + m[5]})
			}
			start += m[5]
		}
		offset += len(word) + 1
	}
	return spans
}

// isPort reports whether "name:rest" is a host and its port.
func isPort(name, rest string) bool {
	return portLike().MatchString(rest) && endsInHost().MatchString(name)
}

// libpqPasswords finds password=VALUE in text that has another keyword of a connection string.
func libpqPasswords(text string) []span {
	if !strings.Contains(text, "password=") || !libpqKeyword().MatchString(text) {
		return nil
	}
	return captured(libpqPassword(), text, 0)
}

// curlPasswords finds -u user:password after the word curl. To other programs, that is a user and a group.
func curlPasswords(text string) []span {
	start := strings.Index(text, "curl")
	if start < 0 {
		return nil
	}
	return slices.DeleteFunc(captured(curlUser(), text, start), func(s span) bool { return strings.HasPrefix(text[s.start:], "//") })
}

// captured gives what the groups of a pattern match, from start on.
func captured(pattern *regexp.Regexp, text string, start int) (spans []span) {
	for _, m := range pattern.FindAllStringSubmatchIndex(text[start:], -1) {
		for i := 2; i < len(m); i += 2 {
			if m[i] >= 0 {
				spans = append(spans, span{start + m[i], start + m[i+1]})
			}
		}
	}
	return spans
}
