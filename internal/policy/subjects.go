package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/watcherctl/watcherctl/kind"
)

const defaultPrefix = "watch"

// Reserved reports whether a subject could match one of the server's own, a
// reply inbox, or one of the bus with the given prefix ("watch" if empty).
func Reserved(subject, prefix string) bool {
	first, _, _ := strings.Cut(subject, ".")
	return slices.Contains([]string{"*", ">", "_R_", "_GR_", cmp.Or(prefix, defaultPrefix)}, first) ||
		strings.HasPrefix(first, "$") || strings.HasPrefix(first, "_INBOX")
}

func parseSubject(subject string) (string, error) {
	tokens := strings.Split(subject, ".")
	if slices.Contains(tokens, "") || slices.Contains(tokens[:len(tokens)-1], ">") ||
		strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return "", fmt.Errorf("%.200q is not a NATS subject", subject)
	}
	return subject, nil
}

// covers reports whether pattern matches everything that subject matches.
func covers(pattern, subject string) bool {
	wants, tokens := strings.Split(pattern, "."), strings.Split(subject, ".")
	for i, want := range wants {
		switch {
		case i == len(tokens):
			return false
		case want == ">":
			return true
		case tokens[i] == ">", want != "*" && want != tokens[i]:
			return false
		}
	}
	return len(wants) == len(tokens)
}

func (r *review) subject(subject string) {
	switch {
	case subject == "" && r.early:
	case Reserved(subject, r.site.Prefix):
		r.add(refuse("the subject %.200q: it can match subjects under $, _INBOX or %s, which no grant allows", subject, r.site.Prefix))
	case r.site.Private.HasSubject(subject):
		r.add(refuse("the subject %.200q: it is another tenant's, which no grant allows", subject))
	default:
		r.listed(subject)
	}
}

func (r *review) listed(subject string) {
	list := r.policy.allow.subjects
	if _, err := parseSubject(subject); err != nil {
		r.add(refuse("a subject that can't be checked against allow.subjects: %v", err))
	} else if list != nil && !slices.ContainsFunc(list, func(pattern string) bool { return covers(pattern, subject) }) {
		r.add(refuse("the subject %.200q: it needs to be within allow.subjects", subject))
	}
}

// ownStore reports whether a stream or bucket is one of the bus's, in any tenant.
func (g *Guard) ownStore(name string) bool {
	return name != "" && slices.Contains(Streams(g.site.Prefix), name) || g.site.Private.hasStream(name)
}

func (r *review) stream(name string) {
	switch {
	case r.ownStore(name):
		r.add(refuse("the stream %q: it is the bus's own, which no grant allows", name))
	case strings.HasPrefix(name, "KV_"), strings.HasPrefix(name, "OBJ_"):
		r.add(refuse("the stream %.200q: it holds a bucket, which no grant allows; a kv source can watch a key", name))
	}
}

func (r *review) bucket(t kind.Key) {
	switch {
	case r.ownStore(t.Bucket):
		r.add(refuse("the bucket %q: it is the bus's own, which no grant allows", t.Bucket))
	case strings.ContainsAny(t.Bucket, ".*>"):
		r.add(refuse("the bucket %.200q: a name with . * or > can't be checked against allow.subjects", t.Bucket))
	case r.early && (t.Bucket == "" || t.Key == ""):
	default:
		r.listed("$KV." + t.Bucket + "." + t.Key)
	}
}
