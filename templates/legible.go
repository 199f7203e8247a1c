package templates

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// maxIndented bounds what indenting can make of deeply nested JSON.
const maxIndented = 32 << 10

// indentedJSON returns the value indented, or nothing if it is too large for that.
func indentedJSON(value []byte) string {
	var indented bytes.Buffer
	if len(value) > maxIndented || json.Indent(&indented, value, "", "  ") != nil {
		return ""
	}
	return legibleBytes(indented.Bytes())
}

// legibleBytes makes text of any bytes. What is not UTF-8, is invisible, or would reorder the text
// around it becomes an escape, which inside a JSON string means the same.
func legibleBytes(raw []byte) string {
	var text strings.Builder
	for raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n")); len(raw) > 0; {
		r, size := utf8.DecodeRune(raw)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&text, `\x%02x`, raw[0])
		case r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&text, `\u%04x`, unit)
			}
		default:
			text.WriteRune(r)
		}
		raw = raw[size:]
	}
	return text.String()
}

// httpMessage joins a head and a body that may be any bytes.
func httpMessage(head, body []byte) string {
	return strings.TrimSpace(legibleBytes(bytes.TrimSpace(head)) + "\n\n" + legibleBytes(body))
}
