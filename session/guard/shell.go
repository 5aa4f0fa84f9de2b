package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"sandhub/kernel"
)

// UnfinishedShell reports whether a script is valid so far, but incomplete. A script too long to parse
// counts as complete.
func UnfinishedShell(ctx context.Context, source string) (bool, error) {
	line := strings.TrimSuffix(source, "\n")
	backslashes := len(line) - len(strings.TrimRight(line, `\`))
	if backslashes%2 == 1 {
		return true, nil
	}
	err := parseOnly(ctx, source)
	return syntax.IsIncomplete(err), ignoreUnparsable(err)
}

func parseOnly(ctx context.Context, source string) error {
	return withShell(ctx, len(source), func(s *shell) error {
		_, err := s.parse(source)
		return err
	})
}

// ignoreUnparsable drops syntax errors and errTooLong. It is for checks that only give advice, where
// bash reports what is wrong.
func ignoreUnparsable(err error) error {
	if isSyntaxError(err) || errors.Is(err, errTooLong) {
		return nil
	}
	return err
}

func shellSyntaxError(ctx context.Context, source string) (string, error) {
	err := parseOnly(ctx, source)
	if found, ok := errors.AsType[syntax.ParseError](err); ok {
		return fmt.Sprintf("line %d: %s\n%s", found.Pos.Line(), found.Text, kernel.SourceAround(source, int(found.Pos.Line()))), nil
	}
	return "", ignoreUnparsable(err)
}

// leadingCd matches leading comments, a cd with its redirections, and the separator after it.
var leadingCd = regexp.MustCompile(`^(?:\s*#.*\n)*\s*cd[ \t]+['"]?(?:/sandbox|/home/user)/*['"]?(?:[ \t]+[&\d]?>&?[ \t]*[\w/]+)*(?:[ \t]*(?:&&|;|\n|$)|[ \t]+#.*)\s*`)

// leadingCdBeneath matches the start of a first command that changes to a directory beneath one of those.
var leadingCdBeneath = regexp.MustCompile(`^((?:\s*#.*\n)*\s*cd[ \t]+['"]?)(?:/sandbox|/home/user)/`)

// MendLeadingCd takes a first cd to where other sandboxes keep their files to mean the working directory.
func MendLeadingCd(command string) string {
	if dropped := leadingCd.FindString(command); dropped != "" {
		return command[len(dropped):]
	}
	return leadingCdBeneath.ReplaceAllString(command, "${1}./")
}

// word is an argument without its quotes. A computed part, such as $x, stays as source in text. In
// masked it becomes a plain name, so that another language's parser accepts it.
type word struct {
	text, masked string
	computed     bool
}

func wordOf(w *syntax.Word, source string) (result word) {
	var text, masked strings.Builder
	both := io.MultiWriter(&text, &masked)
	var add func(parts []syntax.WordPart, quoted bool)
	add = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				result.computed = result.computed || !quoted && expands(part.Value)
				_, _ = io.WriteString(both, unescape(part.Value, quoted))
			case *syntax.SglQuoted:
				value, _ := expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{part}})
				_, _ = io.WriteString(both, value)
			case *syntax.DblQuoted:
				add(part.Parts, true)
			default:
				result.computed = true
				masked.WriteByte('_')
				text.WriteString(source[part.Pos().Offset():min(part.End().Offset(), uint(len(source)))])
			}
		}
	}
	add(w.Parts, false)
	result.text = text.String()
	result.masked = masked.String()
	return result
}

// expands reports whether unquoted text may be a glob or a list in braces.
func expands(text string) bool {
	return text != "[" && text != "{}" && (pattern.HasMeta(text, 0) || strings.ContainsAny(text, "[{"))
}

func unescape(text string, quoted bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func wordsOf(call *syntax.CallExpr, source string) []word {
	words := make([]word, len(call.Args))
	for i, arg := range call.Args {
		words[i] = wordOf(arg, source)
	}
	return words
}

// sizeOf is the work of reading and comparing words.
func sizeOf(words []word) (size int) {
	for _, w := range words {
		size += len(w.text) + 1
	}
	return size
}

// inlineScript is the body of a python -c or a bash -c.
type inlineScript struct {
	body     word
	language string
	// statements is counted for bash only.
	statements int
}

// inlineScripts finds every python -c and bash -c in source. It also looks inside a bash -c that is
// shorter than maxInline.
func (s *shell) inlineScripts(source string) (found []inlineScript, err error) {
	file, err := s.parse(source)
	if err != nil {
		return nil, ignoreUnparsable(err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || err != nil {
			return err == nil
		}
		words := wordsOf(call, source)
		err = s.spend(sizeOf(words))
		for words := range unwrap(words) {
			if body, language := inlineBody(words); language != "" && err == nil {
				found, err = s.appendInline(found, inlineScript{body: body, language: language})
			}
		}
		return err == nil
	})
	return found, err
}

func (s *shell) appendInline(found []inlineScript, script inlineScript) ([]inlineScript, error) {
	if script.language != kernel.Bash {
		return append(found, script), nil
	}
	file, err := s.parse(script.body.text)
	if err != nil {
		return append(found, script), ignoreUnparsable(err)
	}
	script.statements = statementsIn(file)
	if utf8.RuneCountInString(script.body.text) >= maxInline {
		return append(found, script), nil
	}
	inner, err := s.inlineScripts(script.body.text)
	return append(append(found, script), inner...), err
}

// statementsIn counts the statements separated by semicolons and newlines, including those in blocks,
// loops and branches.
func statementsIn(file *syntax.File) int {
	count := len(file.Stmts)
	syntax.Walk(file, func(node syntax.Node) bool {
		var body []*syntax.Stmt
		switch node := node.(type) {
		case *syntax.Block:
			body = node.Stmts
		case *syntax.Subshell:
			body = node.Stmts
		case *syntax.ForClause:
			body = node.Do
		case *syntax.WhileClause:
			body = node.Do
		case *syntax.IfClause:
			body = node.Then
		}
		count += max(0, len(body)-1)
		return true
	})
	return count
}

// wrapper is a program that runs the command in its arguments.
type wrapper struct {
	// valueOptions lists the options that take a separate value. operands counts the arguments before the command.
	valueOptions []string
	operands     int
}

var wrappers = map[string]wrapper{
	"env": {valueOptions: []string{"-u", "-C", "--unset", "--chdir"}}, "sudo": {valueOptions: []string{"-u", "-g", "-C", "-D"}},
	"command": {}, "builtin": {}, "exec": {valueOptions: []string{"-a"}}, "nohup": {}, "setsid": {}, "time": {valueOptions: []string{"-f", "-o"}},
	"nice": {valueOptions: []string{"-n"}}, "stdbuf": {valueOptions: []string{"-i", "-o", "-e"}},
	"timeout": {valueOptions: []string{"-s", "-k", "--signal", "--kill-after"}, operands: 1},
	"xargs":   {valueOptions: []string{"-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"}},
}

// unwrap yields a command, then the one that it runs if it is a wrapper, and so on.
func unwrap(words []word) iter.Seq[[]word] {
	return func(yield func([]word) bool) {
		for len(words) > 0 && yield(words) {
			name := path.Base(words[0].text)
			w, wraps := wrappers[name]
			words = words[1:]
			if !wraps {
				return
			}
			for len(words) > 0 && (strings.HasPrefix(words[0].text, "-") || assignment.MatchString(words[0].text)) {
				option := words[0].text
				if name == "command" && strings.ContainsAny(option, "vV") { // it only looks the name up
					return
				}
				words = words[1:]
				if slices.Contains(w.valueOptions, option) && len(words) > 0 {
					words = words[1:]
				}
			}
			words = words[min(w.operands, len(words)):]
		}
	}
}

var (
	assignment = regexp.MustCompile(`^\w+=`)
	pythonName = regexp.MustCompile(`^python[0-9.]*$`)
	shellNames = []string{"bash", "sh", "dash", "zsh", "ksh"}
)

// inlineBody returns the source that python -c or bash -c is given, and its language.
func inlineBody(words []word) (body word, language string) {
	name := path.Base(words[0].text)
	switch {
	case pythonName.MatchString(name):
		return pythonBody(words[1:])
	case !slices.Contains(shellNames, name):
		return word{}, ""
	}
	inline := false
	for i := 1; i < len(words); i++ {
		switch option := words[i].text; {
		case strings.HasPrefix(option, "--"):
		case strings.HasPrefix(option, "-") || strings.HasPrefix(option, "+"):
			inline = inline || strings.Contains(option, "c")
			i += strings.Count(strings.ToLower(option), "o")
		case inline:
			return words[i], kernel.Bash
		default:
			return word{}, ""
		}
	}
	return word{}, ""
}

func pythonBody(args []word) (body word, language string) {
	for i := 0; i < len(args) && strings.HasPrefix(args[i].text, "-"); i++ {
		option := args[i].text
		at := strings.IndexAny(option, "cmWX") // each takes the rest of the word, or the next one
		switch {
		case at < 0 || strings.HasPrefix(option, "--"):
		case option[at] == 'm':
			return word{}, ""
		case option[at] == 'c' && at+1 < len(option):
			return word{option[at+1:], strings.TrimPrefix(args[i].masked, option[:at+1]), args[i].computed}, kernel.Python
		case option[at] == 'c' && i+1 < len(args):
			return args[i+1], kernel.Python
		case at+1 == len(option):
			i++
		}
	}
	return word{}, ""
}
