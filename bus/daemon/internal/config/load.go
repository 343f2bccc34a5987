package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/watcherctl/watcherctl/bus/daemon/internal/hook"
	"github.com/watcherctl/watcherctl/internal/expr"
	"github.com/watcherctl/watcherctl/internal/lazy"
	"github.com/watcherctl/watcherctl/internal/policy"
	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/internal/signals"
)

var (
	variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// usualName is short words in upper case, which no generated token is.
	usualName = lazy.Regexp(`^[A-Z0-9]{0,15}(_[A-Z0-9]{0,15})*$`)
)

// Load reads a config, with its policies and secrets. If the file can be read,
// the error is a contract.Diagnostics with every mistake.
func Load(path string) ([]Tenant, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	l := &loader{folder: filepath.Dir(path), holders: map[[sha256.Size]byte]string{}}
	file, diags := expr.ParseFile(path, text)
	if l.take(diags); file == nil {
		return nil, l.err()
	}
	var tenants []Tenant
	for _, b := range l.contents(file.Body, "a config", nil, []string{"tenant"}) {
		l.checkPrefix(b, tenants)
		tenants = append(tenants, l.tenant(b))
	}
	if len(tenants) == 0 && l.err() == nil {
		l.fail(hcl.Range{Filename: path, Start: hcl.InitialPos, End: hcl.InitialPos}, "No tenant", `A config needs a block such as tenant "watch" { … }.`)
	}
	return tenants, l.err()
}

type loader struct {
	report
	folder string
	// holders says which token has each secret.
	holders map[[sha256.Size]byte]string
}

// SharedStream names a stream that two prefixes would both use, or gives "".
func SharedStream(a, b string) string {
	theirs := policy.Streams(b)
	for _, name := range policy.Streams(a) {
		if slices.Contains(theirs, name) {
			return name
		}
	}
	return ""
}

func (l *loader) checkPrefix(b *hclsyntax.Block, earlier []Tenant) {
	name := b.Labels[0]
	if first, _, _ := strings.Cut(strings.ToUpper(name), "_"); slices.Contains([]string{"", "KV", "OBJ"}, first) {
		l.fail(b.LabelRanges[0], "Reserved name", "NATS keeps subjects that start with _, and streams that start with KV_ or OBJ_, for itself. Choose another name.")
	}
	for _, other := range earlier {
		if stream := SharedStream(name, other.Name); stream != "" {
			l.fail(b.LabelRanges[0], "Tenants collide", "The tenants %q and %q would both use the stream %s. Rename one.", other.Name, name, stream)
		}
	}
}

func (l *loader) tenant(b *hclsyntax.Block) Tenant {
	t := Tenant{Name: b.Labels[0], Policy: policy.Default()}
	for _, inner := range l.contents(b.Body, "a tenant", []string{"policy"}, []string{"token", "hook"}) {
		if inner.Type == "token" {
			t.Tokens = append(t.Tokens, l.token(t.Name, inner))
		} else {
			t.Hooks = append(t.Hooks, l.hook(inner))
		}
	}
	attr := b.Body.Attributes["policy"]
	if attr == nil {
		return t
	}
	if path := l.text(attr.Expr, `"watch.hcl"`); path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.folder, path)
		}
		var err error
		t.PolicyFile = path
		if t.Policy, err = LoadPolicy(path); err != nil {
			l.fail(attr.Expr.Range(), "Invalid policy", "%v", err)
		}
	}
	return t
}

func (l *loader) token(tenant string, b *hclsyntax.Block) Token {
	l.contents(b.Body, "a token", []string{"secret", "can"}, nil)
	t := Token{Name: b.Labels[0], Can: l.rights(l.required(b, "can", `["read", "submit"]`))}
	var value string
	if t.Variable, value = l.secret(b); value == "" {
		return t
	}
	t.Sum = sha256.Sum256([]byte(value))
	switch at := b.Body.Attributes["secret"].Expr.Range(); {
	case strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }):
		l.fail(at, "Invalid token", "The value of %s has a space, a line end or a character outside ASCII, so it can't be sent as a bearer token.", t.Variable)
	case l.holders[t.Sum] != "":
		l.fail(at, "Duplicate token", "The value of %s is also that of %s. Each token needs its own, since it picks the tenant and the rights.", t.Variable, l.holders[t.Sum])
	}
	l.holders[t.Sum] = fmt.Sprintf("the token %q of the tenant %q", t.Name, tenant)
	return t
}

func (l *loader) rights(e hcl.Expression) (can []Right) {
	list, ok := e.(*hclsyntax.TupleConsExpr)
	if !ok {
		if e != nil {
			l.fail(e.Range(), "Invalid value", `Write a list of rights, such as ["read", "submit"].`)
		}
		return nil
	}
	for _, item := range list.Exprs {
		can = append(can, Right(l.choice(item, "right", []string{string(Read), string(Submit), string(Steer), string(Signal)})))
	}
	slices.Sort(can)
	return slices.Compact(can)
}

// secret gives an empty value after a mistake.
func (l *loader) secret(b *hclsyntax.Block) (variable, value string) {
	e := l.required(b, "secret", `"CI_TOKEN"`)
	if variable = l.text(e, `"CI_TOKEN"`); variable == "" {
		return "", ""
	}
	// A value that was written here by mistake must not reach the log, so the place is the block's.
	unset := os.Getenv(variable) == "" && os.Getenv(variable+"_FILE") == ""
	if !variableName().MatchString(variable) || unset && !usualName().MatchString(variable) {
		l.fail(b.DefRange(), "Invalid secret name", `secret is the name of an environment variable that is set, such as "CI_TOKEN", and not its value.`)
		return "", ""
	}
	value, err := secret.Read(variable)
	if err != nil {
		l.fail(e.Range(), "Missing secret", "%v.", err)
	}
	return variable, value
}

func (l *loader) hook(b *hclsyntax.Block) Hook {
	l.contents(b.Body, "a hook", []string{"verify", "secret", "topic"}, nil)
	h := Hook{Name: b.Labels[0]}
	scheme := l.choice(l.required(b, "verify", `"github"`), "scheme", hook.Schemes())
	var value string
	if h.Variable, value = l.secret(b); value != "" && scheme != "" {
		var err error
		if h.Verifier, err = hook.NewVerifier(scheme, value); err != nil {
			l.fail(b.Body.Attributes["secret"].Expr.Range(), "Invalid secret", "The value of %s is no secret for %s: %v.", h.Variable, scheme, err)
		}
	}
	topic := l.required(b, "topic", `"run.${json.id}"`)
	if topic == nil {
		return h
	}
	names := []string{"json", "body", "headers"}
	for _, use := range topic.Variables() {
		if name := use.RootName(); !slices.Contains(names, name) {
			l.fail(use.SourceRange(), "Unknown name", "There is no name %q in a topic.%s", name, expr.Hint(name, names))
		}
	}
	var diags hcl.Diagnostics
	h.Topic, diags = expr.Compile(topic)
	l.take(diags)
	l.checkTopic(topic)
	return h
}

// checkTopic refuses a string whose written parts can't be in any topic.
func (l *loader) checkTopic(e hclsyntax.Expression) {
	template, ok := e.(*hclsyntax.TemplateExpr)
	if !ok {
		return
	}
	var sample strings.Builder
	for _, part := range template.Parts {
		if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
			sample.WriteString(literal.Val.AsString())
		} else {
			sample.WriteString("x")
		}
	}
	if signals.CheckTopic(sample.String()) != nil {
		l.fail(e.Range(), "Invalid topic", "A topic is %s.", signals.TopicRule)
	}
}
