package webclient

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/watcherctl/watcherctl/internal/lazy"
)

// charsetParameter also reads a Content-Type that mime.ParseMediaType would refuse for another part.
var charsetParameter = lazy.Regexp(`(?i);\s*charset\s*=\s*["']?([^"';,\s]+)`)

// Text gives a body in UTF-8, by its byte-order mark or else the charset in
// contentType. UTF-8 stays as it is, and so does a body that comes with an
// error, which is a *kind.Failure.
func Text(body []byte, contentType string) ([]byte, error) {
	if len(body) == 0 {
		return body, nil
	}
	charset := unicode.UTF8
	if match := charsetParameter().FindStringSubmatch(contentType); match != nil {
		var err error
		if charset, err = htmlindex.Get(match[1]); err != nil || charset == encoding.Replacement {
			return body, broken("the answer's charset is not a known one: %s", match[1])
		}
	}
	if charset == unicode.UTF8 && !bytes.HasPrefix(body, []byte("\xff\xfe")) && !bytes.HasPrefix(body, []byte("\xfe\xff")) {
		return body, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), body)
	if err != nil {
		return body, broken("decoding the answer's charset: %v", err)
	}
	return text, nil
}
