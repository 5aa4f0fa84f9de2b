package egress

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAMaskDoesNotDependOnHowABodyIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(length int) []byte {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = "abc"[random.IntN(3)]
		}
		return letters
	}
	for range 5000 {
		body := text(random.IntN(60))
		values := [][]byte{text(1 + random.IntN(3)), text(2 + random.IntN(5))}
		want := bytes.Clone(body)
		for i := range body {
			for _, value := range values {
				if bytes.HasPrefix(body[i:], value) {
					copy(want[i:], strings.Repeat("*", len(value)))
				}
			}
		}
		var parts []io.Reader
		for rest := body; len(rest) > 0; {
			length := 1 + random.IntN(min(len(rest), 8))
			parts = append(parts, bytes.NewReader(rest[:length]))
			rest = rest[length:]
		}
		got, err := io.ReadAll(&maskedBody{ReadCloser: io.NopCloser(io.MultiReader(parts...)), values: values})
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%q with the values %q became %q, not %q: %v", body, values, got, want, err)
		}
	}
}
