package tool

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte("{\"a\": [1e999]}\n\n2\n"))
	f.Add([]byte(strings.Repeat("[", 20_000)))
	f.Add([]byte(strings.Repeat("0\n", 20_000)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, err := parseLines(t.Context(), data); err == nil && !json.Valid(parsed) {
			t.Fatalf("%q gave %q", data, parsed)
		}
	})
}
