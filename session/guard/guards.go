// Package guard refuses code before it runs: the mistakes that execute catches, and what the operator's
// policy forbids. It checks parsed source, not text patterns. It is a guard rail; the security boundary
// is the sandbox.
package guard

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"sandhub/kernel"
)

const maxInline = 120

// Block is a guard's refusal.
type Block struct{ Guard, Advice string }

func (b *Block) Error() string { return b.Advice }

func block(guard, format string, args ...any) error {
	return &Block{guard, fmt.Sprintf(format, args...)}
}

// toolModules are tools that models try to import.
var toolModules = []string{"execute", "knowledge_base", "postgres_admin"}

// Guards are the checks of execute. Each returns a *Block, or the error that prevented the check.
type Guards struct {
	// Survey parses source with Python.
	Survey func(kernel.SurveyRequest) (kernel.Survey, error)
	// CheckScript returns Node's syntax error for source, which starts with "line N", or "" if there is none.
	CheckScript func(source string) (string, error)
	// BashParses checks the syntax with bash itself, which accepts a few forms that this package's parser rejects.
	BashParses func(source string) (bool, error)
	// Tools lists more tool names that must not be imported as modules.
	Tools []string
}

// Command refuses a python -c or bash -c whose script belongs in a file.
func (g Guards) Command(ctx context.Context, command string) error {
	var scripts []inlineScript
	err := withShell(ctx, len(command), func(s *shell) (err error) {
		scripts, err = s.inlineScripts(command)
		return err
	})
	for i := 0; err == nil && i < len(scripts); i++ {
		err = g.inline(scripts[i])
	}
	return err
}

var (
	skillFile  = regexp.MustCompile(`acquired_skills/(\w+)\.py`)
	fromImport = regexp.MustCompile(`\bfrom\s+(\w+)\s+import\s+\(?\s*(\w+)`)
)

func (g Guards) inline(script inlineScript) (err error) {
	survey := kernel.Survey{Statements: script.statements}
	body := script.body.text
	program := "bash -c"
	file := "script.sh"
	if script.language == kernel.Python {
		program = "python -c"
		file = "script.py"
		if survey, err = g.Survey(kernel.SurveyRequest{Source: script.body.masked}); err != nil {
			return err
		}
	}
	var reason string
	switch length := utf8.RuneCountInString(body); {
	case len(survey.Imports) > 0:
		reason = "an import"
	case survey.Statements > 1:
		reason = fmt.Sprintf("%d statements", survey.Statements)
	case length >= maxInline:
		reason = fmt.Sprintf("%d characters", length)
	default:
		return nil
	}
	var hint, skill string
	if found := skillFile.FindStringSubmatch(body); found != nil {
		skill = found[1]
	}
	for _, found := range fromImport.FindAllStringSubmatch(body, -1) { // the Python may be nested in a bash -c
		if found[1] == found[2] {
			skill = found[1]
		}
	}
	for _, imported := range survey.Imports {
		if slices.Contains(imported.Names, imported.Module) {
			skill = imported.Module
		}
	}
	if skill != "" {
		hint = fmt.Sprintf("\nHINT: skills are top-level tools, not modules or files. Call it directly: %s(...)", skill)
	}
	return block("inline_script", "the body of %s has %s. Put the script in a file: call execute with filename (such as %s) and content.%s", program, reason, file, hint)
}

// Extension refuses a file that execute cannot run.
func Extension(name string) error {
	if slices.Contains([]string{".py", ".sh", ".js"}, path.Ext(name)) {
		return nil
	}
	return block("extension", "%.200s is not a .py, .sh or .js file. Save other files with the write tool, and run them with command.", name)
}

// File checks the source of a file that Extension has accepted.
func (g Guards) File(ctx context.Context, name, source string) (err error) {
	var problem string
	switch path.Ext(name) {
	case ".py":
		return g.python(kernel.SurveyRequest{Source: source, Filename: name})
	case ".sh":
		if problem, err = shellSyntaxError(ctx, source); err != nil {
			return err
		}
		if problem != "" {
			if parses, err := g.BashParses(source); parses || err != nil {
				return err
			}
		}
	default:
		if problem, err = g.CheckScript(source); err != nil {
			return err
		}
	}
	if problem != "" {
		return errSyntax(name, problem)
	}
	return nil
}

// Cell checks the source of a Python cell. It leaves syntax errors for the kernel to report.
func (g Guards) Cell(source string) error {
	return g.python(kernel.SurveyRequest{Source: source, Cell: true})
}

func (g Guards) python(request kernel.SurveyRequest) error {
	request.Suspects = slices.Concat(toolModules, g.Tools)
	survey, err := g.Survey(request)
	switch {
	case err != nil:
		return err
	case survey.Markup:
		return block("html", "this is HTML or CSS, not Python. Save it with the write tool, under a name such as index.html or style.css.")
	case survey.Problem != "" && !request.Cell:
		return errSyntax(request.Filename, fmt.Sprintf("line %d: %.300s\n%s", survey.Line, survey.Problem, kernel.SourceAround(request.Source, survey.Line)))
	}
	if name := firstImported(survey, request.Suspects); name != "" {
		return block("forbidden_module", "%s is not a module that can be imported here. If it is a tool, call it directly, as a tool, and pass its result to the script.", name)
	}
	return nil
}

func errSyntax(name, problem string) error {
	return block("syntax", "%.200s does not parse, so nothing was written or run. Fix it and call again. The error is at %s", name, strings.TrimSpace(problem))
}

// Unfence removes a Markdown code fence from around source.
func Unfence(source string) string {
	opening, rest, _ := strings.Cut(strings.TrimSpace(source), "\n")
	for _, mark := range []string{"`", "~"} {
		fence := opening[:len(opening)-len(strings.TrimLeft(opening, mark))]
		end := strings.LastIndexByte(rest, '\n') + 1
		if len(fence) >= 3 && strings.TrimSpace(rest[end:]) == fence {
			return rest[:end]
		}
	}
	return source
}
