package container

import (
	"strings"
	"testing"
)

func TestWhatADockerfileMayDo(t *testing.T) {
	for text, allowed := range map[string][2]bool{ // without a network, and with one
		"RUN curl --network=host http://a\nADD --chown=a:b x.tar /\n# ADD http://a /": {true, true},
		"RUN --network=none true":                        {true, true},
		"run \\\n# comment\n  --net\\\r\nwork=host true": {false, true},
		"ONBUILD RUN --mount=type=cache,target=/a true":  {false, false},
		`ADD ["https://a/b", "/"]`:                       {false, true},
		"ADD $URL / \\":                                  {false, true},
		"# escape=`\nFROM scratch":                       {false, false},
	} {
		for i, want := range allowed {
			if err := checkDockerfile(text, i == 1); (err == nil) != want {
				t.Errorf("%q, network %v: %v", text, i == 1, err)
			}
		}
	}
}

func FuzzDockerfile(f *testing.F) {
	f.Add("FROM scratch\nRUN a \\\n b")
	f.Add(strings.Repeat("ONBUILD ", 5000) + strings.Repeat("\n#", 50_000))
	f.Fuzz(func(t *testing.T, text string) {
		if checkDockerfile(strings.ReplaceAll(text, `\`, "")+"\nRUN --network=host true\n", false) == nil {
			t.Fatalf("%q hides the instruction after it", text)
		}
	})
}
