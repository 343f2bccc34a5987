package contract

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/watcherctl/watcherctl/internal/expr"
	"github.com/watcherctl/watcherctl/internal/lazy"
	"github.com/watcherctl/watcherctl/internal/templates"
	"github.com/watcherctl/watcherctl/kind"
)

// usedFile is a file or template that a contract uses, or the contract itself.
type usedFile struct {
	// key is its name in [Bound.Files], and name the one in messages.
	key, name string
	text      []byte
	// contract is nil while it is being parsed, and after a syntax error.
	contract *Contract
	// depth is how deep the uses in it go.
	depth int
}

// ReadFile reads a contract or a used file from disk. It refuses what is not a
// regular file, and stops a little past the size that [Parse] takes.
func ReadFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return readStart(name)
}

// readStart reads enough for Parse to refuse what is too large, even with CRLF line ends.
func readStart(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 1<<20))
}

// findUsed reads and parses what a use block names, unless that has been done.
func (p *parser) findUsed(u *use, b *block) {
	template, file := b.setting("template"), b.setting("file")
	var key string
	switch {
	case template == nil && file == nil:
		p.errorf(b.at, "Missing setting", `Add template or file to %s, like template = "github-checks" or file = "other.hcl".`, b.what)
	case template != nil && file != nil:
		p.errorf(file.Range(), "Both template and file", "A use takes either a template or a file. Remove one of the two.")
	case template != nil:
		if name, ok := p.fixedText("template", template); ok {
			key, file = templates.Prefix+strings.TrimPrefix(name, templates.Prefix), template
		}
	default:
		if name, ok := p.fixedText("file", file); ok {
			key = keyOf(name, p.open[len(p.open)-1].key)
		}
	}
	if key == "" || p.full() {
		return
	}
	found, seen := p.files[key]
	if !seen {
		if found = p.fetch(key, file.Range()); found == nil {
			return
		}
	}
	if !p.mayEnter(found, file.Range()) {
		return
	}
	if u.file = found; !seen {
		p.files[key] = found
		defer p.within(&site{use: u, outer: scope{bound: &binding{site: p.site}}})()
		p.parseFile(found)
	}
	here := p.open[len(p.open)-1]
	here.depth = max(here.depth, found.depth+1)
}

// fixedText works out a setting that is needed before the variables have values.
func (p *parser) fixedText(name string, setting hclsyntax.Expression) (string, bool) {
	e := p.compile(setting, allowedNames{})
	if e.program != nil && !p.constants.knows(e) {
		p.errorf(e.at, "Invalid value", "%s is read before variables and each have values, so it can't depend on them. Write it as plain text.", name)
	}
	v, ok := p.constant(e)
	if !ok {
		return "", false
	}
	text, problem := scalar(kind.TextThat("must be text of 1 to 1,024 bytes", func(text string) bool { return text != "" && len(text) <= 1024 }), v)
	if problem != nil {
		p.invalid(e.at, name, problem)
	}
	return text, problem == nil
}

// absolute matches the absolute paths of every system: a daemon must come to the
// same keys as the client, wherever either runs.
var absolute = lazy.Regexp(`^(/|[A-Za-z]:/)`)

// keyOf gives a file's path from the contract's folder, unless it is absolute.
// from is the key of the file that names it.
func keyOf(name, from string) string {
	if name = strings.ReplaceAll(name, `\`, "/"); !absolute().MatchString(name) {
		name = path.Dir(from) + "/" + name
	}
	if name = path.Clean(name); strings.HasPrefix(name, templates.Prefix) {
		return "./" + name
	}
	return name
}

// fetch gives the text behind a key, or nil after an error.
func (p *parser) fetch(key string, at hcl.Range) *usedFile {
	if len(p.files) == maxUsedFiles {
		p.errorf(at, "Too many used files", "The limit is %d different files and templates in a contract. Split it.", maxUsedFiles)
		return nil
	}
	f := &usedFile{key: key, name: key}
	template, isTemplate := strings.CutPrefix(key, templates.Prefix)
	var err error
	switch text, given := p.options.Files[key]; {
	case given:
		f.text = []byte(text)
	case isTemplate:
		if f.text, err = templates.Text(template); err != nil {
			p.errorf(at, "Unknown template", "T%s", strings.TrimPrefix(err.Error(), "t"))
			return nil
		}
	case p.options.ReadFile == nil:
		err = fmt.Errorf("%.200q did not come with the contract, and no file is read here: send its text under that name in files, as submit does", key)
	default:
		if f.name = filepath.FromSlash(key); !absolute().MatchString(key) {
			// The system resolves a leading .., since the folder may be a symbolic link.
			folder, _ := filepath.Split(p.open[0].name)
			f.name = folder + f.name
		}
		f.text, err = p.options.ReadFile(f.name)
	}
	if err != nil {
		if errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%w. A relative path starts at the folder of the file that names it", err)
		}
		p.errorf(at, "Unreadable file", "The used file can't be read: %s.", err)
		return nil
	}
	f.text = expr.Normalize(f.text)
	if p.usedSize += len(f.text); p.usedSize > maxUsedSize && len(p.files) > 0 {
		p.errorf(at, "Used files too large", "The used files and templates must be within the limit of %d KiB in all.", maxUsedSize>>10)
		p.exhausted = true
		return nil
	}
	return f
}

// mayEnter refuses a cycle of uses, and a nest that is too deep.
func (p *parser) mayEnter(f *usedFile, at hcl.Range) bool {
	// The contract itself has no key, but the same text in the same folder uses the same files.
	same := func(open *usedFile) bool {
		return path.Dir(open.key) == path.Dir(f.key) && bytes.Equal(open.text, f.text)
	}
	if i := slices.IndexFunc(p.open, same); i >= 0 {
		var names []string
		for _, open := range p.open[i:] {
			names = append(names, open.name)
		}
		p.errorf(at, "Cycle of uses", "These files use each other: %s -> %s. Break the cycle.", strings.Join(names, " -> "), names[0])
		return false
	}
	if len(p.open)+f.depth > maxUseDepth {
		p.errorf(at, "Uses nested too deeply", "The limit is %d uses inside each other. Name the files more directly.", maxUseDepth)
		return false
	}
	return true
}

// hashOf covers a contract's text, and the key and text of everything that it uses.
func hashOf(text []byte, files map[string]*usedFile) [sha256.Size]byte {
	one := func(text []byte) [sha256.Size]byte { return sha256.Sum256(bytes.TrimRight(text, "\n")) }
	sum := one(text)
	for _, key := range slices.Sorted(maps.Keys(files)) {
		used := one(files[key].text)
		sum = sha256.Sum256(slices.Concat(sum[:], used[:], []byte(key)))
	}
	return sum
}

// Files gives the text of every file and template that the contract uses, or nil
// if there is none. A file's key is its path from the contract's folder, with
// slashes, or its absolute path. A template's is "template:NAME". Parsing
// [Bound.Text] with these as [Parser.Files] gives the same digest.
func (b *Bound) Files() map[string]string { return maps.Clone(b.contract.files) }
