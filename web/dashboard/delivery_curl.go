package dashboard

import (
	"fmt"
	"net/url"
	"strings"
)

// curlCommand returns a command for a POSIX shell that repeats an attempt. It is printable ASCII
// alone, so no browser, clipboard or terminal can change it or act on a part of it. The body comes
// from printf, which writes any byte and, as a built-in, takes an argument of any length.
func curlCommand(address string, head, body []byte) string {
	format := strings.NewReplacer(`\`, `\\`, `%`, `%%`).Replace(string(body))
	lines := []string{
		"printf " + shellWord(format, `\%03o`) + " |",
		"curl --include --globoff --url " + shellWord(withoutUser(address), "%%%02X"),
	}
	for header := range strings.Lines(string(head)) {
		lines = append(lines, "  --header "+shellWord(strings.TrimSpace(header), "%%%02X"))
	}
	return strings.Join(append(lines, "  --data-binary @-"), " \\\n")
}

// shellWord quotes text, and writes each byte that is not printable ASCII in the given format.
func shellWord(text, byteFormat string) string {
	var word strings.Builder
	for _, b := range []byte(text) {
		switch {
		case b == '\'':
			word.WriteString(`'\''`)
		case b < ' ' || b > '~':
			fmt.Fprintf(&word, byteFormat, b)
		default:
			word.WriteByte(b)
		}
	}
	return "'" + word.String() + "'"
}

// withoutUser drops masked credentials, for which the attempt has an Authorization header.
func withoutUser(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}
