package yamljson

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestWhatYAMLBecomes(t *testing.T) {
	for text, want := range map[string]string{
		"": "null",
		"b: [1, 0x10, 1.5, .inf, ~, true, '1']\n1: 2001-02-03\n": `{"1":"2001-02-03","b":[1,16,1.5,".inf",null,true,"1"]}`,
		"a\n---\nb": `["a","b"]`,
		"- &x {a: 1, b: 1}\n- &y {c: 2, b: 2}\n- {<<: [*x, *y], a: 3}": `[{"a":1,"b":1},{"b":2,"c":2},{"a":3,"b":1,"c":2}]`,
		"a: 1\nb: 2\na: 3":                  `line 3: the key "a" is already defined at line 1`,
		"? [a]\n: 1":                        "line 1: a key is a list",
		"&x [*x]":                           "line 1: the data nests more than 1000 deep",
		"&x {<<: *x}":                       "line 1: the data nests more than 1000 deep",
		"<<: 1":                             "line 1: << takes a map",
		multiplying("[%[1]s, %[1]s]"):       ErrTooLarge.Error(),
		multiplying("{<<: [%[1]s, %[1]s]}"): ErrTooLarge.Error(),
	} {
		got, err := Convert([]byte(text))
		if string(got) != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%.100q gave %.100s, %v", text, got, err)
		}
	}
}

// multiplying returns YAML in which each line holds the one before it twice.
func multiplying(format string) string {
	text := "- &a0 {k: v}\n"
	for n := 1; n < 60; n++ {
		text += fmt.Sprintf("- &a%d ", n) + fmt.Sprintf(format, fmt.Sprint("*a", n-1, " ")) + "\n"
	}
	return text
}

func FuzzConvert(f *testing.F) {
	f.Add("a: &x [*x, .inf]\n? [b]\n: 1")
	f.Add(strings.Repeat("a: 1\n", 2000))
	f.Add(strings.Repeat("[", 20_000))
	f.Add(strings.Repeat("- ", 2000))
	f.Fuzz(func(t *testing.T, text string) {
		if converted, err := Convert([]byte(text)); err == nil && !json.Valid(converted) {
			t.Fatalf("%q gave %q", text, converted)
		}
	})
}
