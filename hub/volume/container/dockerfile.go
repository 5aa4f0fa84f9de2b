package container

import (
	"regexp"
	"strings"

	"sandhub/session/wire"
)

var (
	escapeDirective = regexp.MustCompile(`(?im)^\W*#\s*escape\s*=`)
	quotes          = strings.NewReplacer(`"`, "", `'`, "", `\`, "")
)

// checkDockerfile refuses the instructions with which a build would get around the hub's flags. It
// knows only enough of the format to find them, and refuses what it cannot be sure of.
func checkDockerfile(text string, network bool) error {
	if escapeDirective.MatchString(text) {
		return wire.Refused.Errorf("the Dockerfile has an escape directive, which this hub does not support; use backslashes")
	}
	var instruction strings.Builder
	start, number := 0, 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF") + "\n\x00") {
		number++
		if trimmed := strings.TrimSpace(line); trimmed == "" || strings.HasPrefix(trimmed, "#") {
			continue
		}
		if instruction.Len() == 0 {
			start = number
		}
		part, continued := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), `\`)
		instruction.WriteString(part)
		if instruction.Len() > 64<<10 {
			return wire.Limit.Errorf("Dockerfile, line %d: the instruction is above 64 KiB; move its text into a script", start)
		} else if continued {
			continue
		}
		if problem := problemOf(instruction.String(), network); problem != "" {
			return wire.Refused.Errorf("Dockerfile, line %d: %s", start, problem)
		}
		instruction.Reset()
	}
	return nil
}

func problemOf(instruction string, network bool) string {
	words := strings.Fields(strings.ToLower(instruction))
	for len(words) > 0 && words[0] == "onbuild" {
		words = words[1:]
	}
	for i := 1; i < len(words); i++ {
		word := quotes.Replace(words[i])
		switch {
		case words[0] == "run" && !strings.HasPrefix(word, "--"):
			return ""
		case words[0] == "run" && word != "--network=none" && (!network || !strings.HasPrefix(word, "--network=")):
			return "RUN takes no flags here, since --mount and --network reach the hub's host; use COPY"
		case words[0] == "add" && !network && !strings.HasPrefix(word, "--") && (strings.ContainsAny(word, ":$@") || strings.Contains(words[i], `\`)):
			return "ADD may fetch from the network, which builds on this hub do not have; download the file into the tree, and use COPY"
		}
	}
	return ""
}
