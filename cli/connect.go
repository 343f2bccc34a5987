package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"github.com/synadia-io/orbit.go/natscontext"

	"github.com/watcherctl/watcherctl/internal/terms"
)

// connection is the flags that reach a NATS server, as the nats tool has them.
// A flag wins over its variable, and either wins over the context.
type connection struct {
	server, context       string
	user, password, token string
	creds, nkey           string
	cert, key, ca         string
	tlsFirst              bool
	inboxPrefix           string
	// domain is the context's once dial has returned, unless a flag gave one.
	domain string
	prefix string
}

func (c *connection) addFlags(cmd *cobra.Command) {
	for _, f := range []struct {
		value                   *string
		name, short, env, usage string
	}{
		{&c.server, "server", "s", "NATS_URL", "NATS server `urls`, comma separated"},
		{&c.context, "context", "", "NATS_CONTEXT", "`name` of a context of the nats tool"},
		{&c.user, "user", "", "NATS_USER", "NATS user `name`"},
		{&c.password, "password", "", "NATS_PASSWORD", "the user's `password`"},
		{&c.token, "token", "", "NATS_TOKEN", "NATS `token`"},
		{&c.creds, "creds", "", "NATS_CREDS", "NATS credentials `file`"},
		{&c.nkey, "nkey", "", "NATS_NKEY", "NKey seed `file`"},
		{&c.cert, "tlscert", "", "NATS_CERT", "TLS client certificate `file`"},
		{&c.key, "tlskey", "", "NATS_KEY", "TLS client key `file`"},
		{&c.ca, "tlsca", "", "NATS_CA", "`file` of the TLS authorities to trust"},
		{&c.inboxPrefix, "inbox-prefix", "", "NATS_INBOX_PREFIX", "`subject` for replies, instead of _INBOX"},
		{&c.domain, "js-domain", "", "NATS_JS_DOMAIN", "JetStream `domain`"},
	} {
		cmd.Flags().StringVarP(f.value, f.name, f.short, "", f.usage+" ($"+f.env+")")
		// Not the flag's default, which --help would show.
		*f.value = os.Getenv(f.env)
	}
	cmd.Flags().BoolVar(&c.tlsFirst, "tlsfirst", false, "start TLS before the server's greeting")
	c.prefix = "watch"
	cmd.Flags().Var((*subjectPrefix)(&c.prefix), "prefix", "first token of the installation's subjects")
}

// named reports whether a flag or a variable names a server. A context that is
// merely selected does not.
func (c *connection) named() bool { return c.server != "" || c.context != "" }

// flagged reports whether a flag names a server.
func (c *connection) flagged(cmd *cobra.Command) bool {
	return c.named() && (cmd.Flags().Changed("server") || cmd.Flags().Changed("context"))
}

// dial connects to the named server, else to the selected context's, else to
// nats://127.0.0.1:4222. Only the first connection can fail: a lost one is
// noticed in seconds and made again without limit.
func (c *connection) dial(name string, extra ...nats.Option) (*nats.Conn, error) {
	if (c.cert == "") != (c.key == "") {
		return nil, usagef("--tlscert and --tlskey go together")
	}
	var servers []string // stays nil if the settings can't be used
	opts := append([]nats.Option{
		nats.Name(name),
		nats.Timeout(5 * time.Second),
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(5),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// The library's own handler prints. Denials are reported by the calls that meet them.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		c.override,
	}, extra...)
	opts = append(opts, func(o *nats.Options) error {
		servers = append([]string{}, o.Servers...)
		return nil
	})

	var nc *nats.Conn
	var settings natscontext.Settings
	var err error
	if c.server != "" && c.context == "" {
		// The selected context's credentials are not for another server.
		nc, err = nats.Connect(c.server, opts...)
	} else {
		nc, settings, err = natscontext.Connect(c.context, opts...)
	}
	switch {
	case err == nil:
		c.domain = cmp.Or(c.domain, settings.JSDomain)
		return nc, nil
	case servers == nil:
		return nil, refused(fmt.Errorf("reading the NATS settings: %w", err))
	case errors.As(err, new(*url.Error)): // its text would quote the password
		return nil, refused(errors.New("the NATS server's URL is malformed: write nats://HOST:PORT, and percent-encode a password in it"))
	}
	// What comes before an @ is a password or a token.
	where := cmp.Or(strings.Join(servers, ","), nats.DefaultURL)
	return nil, fmt.Errorf("connecting to NATS at %s: %w", where[strings.LastIndexByte(where, '@')+1:], err)
}

// override lays the flags over what a context has set.
func (c *connection) override(o *nats.Options) error {
	var opts []nats.Option
	if c.server != "" {
		o.Servers = strings.FieldsFunc(c.server, func(r rune) bool { return r == ',' || r == ' ' })
	}
	if c.user != "" || c.token != "" || c.creds != "" || c.nkey != "" {
		if c.user == "" {
			o.Password = ""
		}
		o.User, o.Token, o.Nkey, o.UserJWT, o.SignatureCB = c.user, c.token, "", nil, nil
	}
	o.Password = cmp.Or(c.password, o.Password)
	if o.Password == "" && c.token == "" && c.user != "" { // the nats tool's way to give a token
		o.User, o.Token = "", c.user
	}
	if c.creds != "" {
		opts = append(opts, nats.UserCredentials(c.creds))
	} else if c.nkey != "" {
		nkey, err := nats.NkeyOptionFromSeed(c.nkey)
		if err != nil {
			return err
		}
		opts = append(opts, nkey)
	}
	if c.cert != "" {
		opts = append(opts, nats.ClientCert(c.cert, c.key))
	}
	if c.ca != "" {
		opts = append(opts, nats.RootCAs(c.ca))
	}
	if c.tlsFirst {
		opts = append(opts, nats.TLSHandshakeFirst())
	}
	if c.inboxPrefix != "" {
		opts = append(opts, nats.CustomInboxPrefix(c.inboxPrefix))
	}
	for _, opt := range opts {
		if err := opt(o); err != nil {
			return err
		}
	}
	return nil
}

// subjectPrefix is the --prefix flag.
type subjectPrefix string

func (*subjectPrefix) Type() string     { return "name" }
func (p *subjectPrefix) String() string { return string(*p) }

func (p *subjectPrefix) Set(text string) error {
	if !terms.ValidName(text) || text == "_INBOX" {
		return errors.New("a prefix has 1 to 64 letters, digits, _ or -, and is not _INBOX")
	}
	*p = subjectPrefix(text)
	return nil
}
