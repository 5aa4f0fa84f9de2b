package pattern

import (
	"bytes"
	"context"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"sandhub/session/wire"
)

func TestGlobs(t *testing.T) {
	for text, paths := range map[string][2]string{ // those that match, and those that do not
		"*.go":             {"a.go .go é.go", "a/b.go a.goo"},
		"src/**/*.{js,ts}": {"src/a.js src/b/c/a.ts", "a.js src/a.go srcs/a.js"},
		"src/**":           {"src src/a src/a/b", "srcs"},
		"**/a":             {"a b/a b/c/a", "ba a/b"},
		"{a/**,b{c,}}":     {"a a/x/y b bc", "c ab"},
		"a**b":             {"ab axb", "a/b"},
		"?[!a-c][]x]":      {"éd] adx", "/dx abx a/x"},
		`\*[[:digit:]+-9]`: {"*1 *+", "a1 */"},
	} {
		glob, err := CompileGlob(text)
		if err != nil {
			t.Fatal(text, err)
		}
		for i, names := range paths {
			for name := range strings.FieldsSeq(names) {
				if glob.Match(name) != (i == 0) {
					t.Errorf("%s matches %s: %v", text, name, i != 0)
				}
			}
		}
	}
	for _, text := range []string{"[a", "{a", `a\`, "[[:nope:]]", strings.Repeat("{", 17) + strings.Repeat("}", 17), strings.Repeat("?", MaxGlob+1)} {
		if _, err := CompileGlob(text); err == nil {
			t.Errorf("%.40s compiles", text)
		}
	}
}

// A matcher that backtracks would not finish either size.
func TestRepetitiveGlobsFinish(t *testing.T) {
	for _, n := range []int{60, 600} {
		for piece, name := range map[string]string{"{a,a}": "a", "*a": "aa", "**/a/": "a/a/"} {
			glob, err := CompileGlob(strings.Repeat(piece, n) + "[b]")
			if err != nil {
				t.Fatal(err)
			}
			if subject := strings.Repeat(name, n); glob.Match(subject+"c") || !glob.Match(subject+"b") {
				t.Errorf("%d times %s matches wrongly", n, piece)
			}
		}
	}
}

// Without braces, ** and classes, a glob means what it means to package path.
func FuzzGlob(f *testing.F) {
	f.Add(`a*/?\*`, "ab/é*")
	f.Add(strings.Repeat("{a,", 500), "a")
	f.Add(strings.Repeat("[[:", 1000)+"]", "[")
	f.Add(strings.Repeat("*a", 1000), strings.Repeat("a", 999))
	f.Fuzz(func(t *testing.T, text, name string) {
		glob, err := CompileGlob(text)
		if err != nil {
			return
		}
		got := glob.Match(name)
		// After a star, path.Match can take a part of a character for a whole one.
		unlike := strings.ContainsAny(text, "{[") || strings.Contains(text, "**") || strings.Contains(text, "*?") || !utf8.ValidString(text) || !utf8.ValidString(name)
		if want, err := path.Match(text, name); !unlike && err == nil && got != want {
			t.Fatalf("%q matches %q: %v", text, name, got)
		}
	})
}

func TestTheLimitsOfARegularExpression(t *testing.T) {
	for expression, want := range map[string]wire.Code{
		strings.Repeat("a", MaxRegexp):                        "",
		strings.Repeat("a", MaxRegexp+1):                      wire.Limit,
		strings.Repeat("[а-я]", 500):                          "",
		strings.Repeat("[B-\U0001e942]", 2000):                wire.Limit,
		strings.Repeat(`[B-\x{01e942}]`, 1000):                wire.Limit,
		strings.Repeat("a{1000}", 9):                          "",
		strings.Repeat("a{1000}", 90):                         wire.Limit,
		strings.Repeat("(", 2000) + strings.Repeat(")", 2000): wire.Invalid,
	} {
		_, err := CompileRegexp(expression, "i")
		if (err == nil) != (want == "") || err != nil && (wire.ErrorOf(err).Code != want || len(err.Error()) > 300) {
			t.Errorf("%.20s of %d bytes: %.400v", expression, len(expression), err)
		}
	}
}

func TestALongMatchEndsAtACancel(t *testing.T) {
	expression, err := CompileRegexp(`(a?){1000}(a?){1000}b`, "")
	if err != nil {
		t.Fatal(err)
	}
	text := append(bytes.Repeat([]byte("a"), 3000), 'b')
	if at := expression.Index(t.Context(), text); at != 1000 {
		t.Errorf("the match starts at %d", at)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if expression.Match(ctx, append(bytes.Repeat([]byte("a"), 64<<20), 'b')) { // it would take an hour
		t.Error("a cancelled search went on to its match")
	}
}
