package guard

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"sandhub/kernel"
)

// maxNesting bounds the brackets in a script, since the parser recurses and Go cannot recover from a full stack.
const maxNesting = 200_000

func parseShell(source string) (*syntax.File, error) {
	if len(source) > maxNesting && strings.Count(source, "(")+strings.Count(source, "{")+strings.Count(source, "!") > maxNesting {
		return nil, errTooInvolved
	}
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(source), "")
}

var errTooInvolved = errors.New("it has too many brackets to be parsed")

// UnfinishedShell reports whether a script only lacks its end.
func UnfinishedShell(source string) bool {
	_, err := parseShell(source)
	line := strings.TrimSuffix(source, "\n")
	continued := (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
	return continued || syntax.IsIncomplete(err)
}

func shellProblem(source string) string {
	_, err := parseShell(source)
	if found, ok := errors.AsType[syntax.ParseError](err); ok {
		return fmt.Sprintf("line %d: %s\n%s", found.Pos.Line(), found.Text, kernel.Around(source, int(found.Pos.Line())))
	}
	return ""
}

// DropLeadingCd removes a first command that changes to where other sandboxes keep their files.
func DropLeadingCd(command string) string {
	file, err := parseShell(command)
	if err != nil || len(file.Stmts) == 0 {
		return command
	}
	first, rest := file.Stmts[0], uint(len(command))
	if len(file.Stmts) > 1 {
		rest = file.Stmts[1].Pos().Offset()
	}
	for {
		chain, ok := first.Cmd.(*syntax.BinaryCmd)
		if !ok {
			break
		}
		if first, rest = chain.X, chain.Y.Pos().Offset(); chain.Op != syntax.AndStmt {
			if _, deeper := first.Cmd.(*syntax.BinaryCmd); !deeper {
				return command
			}
		}
	}
	if call, ok := first.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 2 && call.Args[0].Lit() == "cd" {
		if dir := path.Clean(wordOf(call.Args[1], command).text); dir == "/sandbox" || dir == "/home/user" {
			return command[rest:]
		}
	}
	return command
}

// word is an argument without its quotes. If part of it is computed, that part is left as source
// in text, and is a plain name in masked, for another language's parser.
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
	result.text, result.masked = text.String(), masked.String()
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

// commandsIn returns the words of every simple command, wherever it stands.
func commandsIn(file *syntax.File, source string) (commands [][]word) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			commands = append(commands, wordsOf(call, source))
		}
		return true
	})
	return commands
}

// statementsIn counts what semicolons and lines keep apart, also inside brackets, loops and branches.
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
	// valued are its options that take a separate value, and operands counts the arguments before the command.
	valued   []string
	operands int
}

var wrappers = map[string]wrapper{
	"env": {valued: []string{"-u", "-C", "--unset", "--chdir"}}, "sudo": {valued: []string{"-u", "-g", "-C", "-D"}},
	"command": {}, "builtin": {}, "exec": {valued: []string{"-a"}}, "nohup": {}, "setsid": {}, "time": {valued: []string{"-f", "-o"}},
	"nice": {valued: []string{"-n"}}, "stdbuf": {valued: []string{"-i", "-o", "-e"}},
	"timeout": {valued: []string{"-s", "-k", "--signal", "--kill-after"}, operands: 1},
	"xargs":   {valued: []string{"-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"}},
}

// unwrap yields a command, then the one that it runs if it is a wrapper, and so on.
func unwrap(words []word) iter.Seq[[]word] {
	return func(yield func([]word) bool) {
		for len(words) > 0 && yield(words) {
			name := path.Base(words[0].text)
			w, wraps := wrappers[name]
			if words = words[1:]; !wraps {
				return
			}
			for len(words) > 0 && (strings.HasPrefix(words[0].text, "-") || assignment.MatchString(words[0].text)) {
				option := words[0].text
				if name == "command" && strings.ContainsAny(option, "vV") { // it only looks the name up
					return
				}
				if words = words[1:]; slices.Contains(w.valued, option) && len(words) > 0 {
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
