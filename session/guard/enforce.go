package guard

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"sandhub/kernel"
)

var (
	// harmlessBuiltins lists the builtins that start no program, so they need not be in an allow list.
	harmlessBuiltins = strings.Fields("cd pwd echo printf true false : test [ exit return break continue shift set read wait umask")
	// unsafeVariables lists the variables that can make an allowed name run something else.
	unsafeVariables = strings.Fields("PATH BASH_ENV ENV LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT SHELLOPTS BASHOPTS PS4 BASH_CMDS BASH_ALIASES")
	// systemBins lists the directories whose programs match a bare name in an allow list.
	systemBins = strings.Fields("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin")
)

const maxDepth = 8

// Check checks one call against a policy. Its methods return a refusal, or the error that prevented the check.
type Check struct {
	Policy *Policy
	Paths  *DeniedPaths
	// Dir is where the command starts.
	Dir    string
	Survey func(kernel.SurveyRequest) (kernel.Survey, error)

	shell *shell
	depth int
	// dirs lists the directories that the script may have entered with cd.
	dirs []string
	// python holds the bodies of python -c. They are checked last, because that check waits for a process.
	python []string
}

// Variable checks the name of a variable that is being set.
func (c *Check) Variable(name string) error {
	if slices.Contains(unsafeVariables, name) || strings.HasPrefix(name, "BASH_FUNC_") {
		return c.Policy.Unchecked("a command that sets " + name)
	}
	return nil
}

// Argv checks a program that runs without a shell.
func (c *Check) Argv(ctx context.Context, argv []string) error {
	words := make([]word, len(argv))
	for i, text := range argv {
		words[i] = word{text: text, masked: text}
	}
	return c.run(ctx, sizeOf(words), func() error { return c.command(words) })
}

// Script checks a bash script.
func (c *Check) Script(ctx context.Context, source string) error {
	return c.run(ctx, len(source), func() error { return c.script(source) })
}

func (c *Check) run(ctx context.Context, size int, check func() error) error {
	c.dirs = nil
	c.python = nil
	err := withShell(ctx, size, func(s *shell) error {
		c.shell = s
		return check()
	})
	for i := 0; err == nil && i < len(c.python); i++ {
		err = c.Python(c.python[i])
	}
	return err
}

func (c *Check) script(source string) error {
	file, err := c.shell.parse(source)
	switch {
	case isSyntaxError(err):
		return refuse("the script cannot be checked, since it does not parse: %.200v", err)
	case err != nil:
		return err
	case c.depth == maxDepth:
		return refuse("the script nests other scripts more than %d deep; simplify it", maxDepth)
	}
	c.depth++
	defer func() { c.depth-- }()
	functions := map[string]bool{} // functions that are certainly defined, and whose bodies have been checked
	for _, statement := range file.Stmts {
		if declared, ok := statement.Cmd.(*syntax.FuncDecl); ok && declared.Name != nil && !statement.Background {
			functions[declared.Name.Value] = true
		}
		syntax.Walk(statement, func(node syntax.Node) bool {
			if err == nil {
				err = c.node(node, source, functions)
			}
			return err == nil
		})
	}
	return err
}

func (c *Check) node(node syntax.Node, source string, functions map[string]bool) error {
	switch node := node.(type) {
	case *syntax.CallExpr:
		words := wordsOf(node, source)
		if len(words) > 0 && !words[0].computed && functions[words[0].text] {
			return c.paths(words[1:])
		}
		return c.command(words)
	case *syntax.Redirect:
		if node.Hdoc == nil && node.Op != syntax.WordHdoc {
			return c.paths([]word{wordOf(node.Word, source)})
		}
	case *syntax.WordIter:
		for _, item := range node.Items {
			if err := c.paths([]word{wordOf(item, source)}); err != nil {
				return err
			}
		}
		return c.Variable(node.Name.Value)
	case *syntax.Assign:
		if node.Name == nil { // export "$x"
			if argument := wordOf(node.Value, source); argument.computed || strings.Contains(argument.text, "=") {
				return c.Policy.Unchecked("a variable with a computed name")
			}
			return nil
		}
		if node.Value != nil {
			if err := c.paths([]word{wordOf(node.Value, source)}); err != nil {
				return err
			}
		}
		return c.Variable(node.Name.Value)
	}
	return nil
}

var homeAsTilde = strings.NewReplacer("$HOME", "~", "${HOME}", "~")

// paths checks each word, and what follows its =, from each directory that the script may be in.
func (c *Check) paths(words []word) error {
	if err := c.shell.spend(sizeOf(words)); err != nil || c.Paths == nil {
		return err
	}
	dirs := append([]string{c.Dir}, c.dirs...)
	for _, w := range words {
		_, value, _ := strings.Cut(w.text, "=")
		for _, name := range []string{w.text, value} {
			name = homeAsTilde.Replace(name)
			for _, dir := range dirs {
				if err := cmp.Or(c.shell.spend((len(dir)+len(name))/8), c.Paths.Check(name, dir)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *Check) command(words []word) error {
	if err := c.paths(words); err != nil {
		return err
	}
	for words := range unwrap(words) {
		if err := c.shell.spend(len(words)); err != nil {
			return err
		}
		if err := c.program(words[0]); err != nil {
			return err
		}
		if err := c.arguments(words); err != nil {
			return err
		}
	}
	return nil
}

func (c *Check) program(w word) error {
	if w.computed {
		return c.Policy.Unchecked("the computed command name " + strings.ToValidUTF8(w.text[:min(len(w.text), 100)], ""))
	}
	dir, name := path.Split(w.text)
	listed := func(list []string, subject string) bool {
		return slices.ContainsFunc(list, func(entry string) bool { return c.Policy.globs[entry].Match(subject) })
	}
	p := c.Policy
	plain := dir == "" || slices.Contains(systemBins, path.Clean(dir))
	if listed(p.deny, name) || listed(p.deny, path.Clean(w.text)) || slices.ContainsFunc(systemBins, func(bin string) bool { return plain && listed(p.deny, bin+"/"+name) }) {
		return refuse("the program %.100s is denied; do without it, or ask the hub's operator", name)
	}
	if p.allow != nil && !slices.Contains(harmlessBuiltins, w.text) && !listed(p.allow, w.text) && (!plain || !listed(p.allow, name)) {
		return refuse("%.100s is not among the allowed programs, which are: %s", w.text, strings.Join(p.allow, ", "))
	}
	return nil
}

// arguments checks the commands that a program runs from its arguments, as eval and find -exec do.
func (c *Check) arguments(words []word) error {
	name := path.Base(words[0].text)
	args := words[1:]
	body, language := inlineBody(words)
	switch {
	case language == kernel.Python:
		c.python = append(c.python, body.text)
		return nil
	case language == kernel.Bash:
		return c.nested([]word{body})
	case name == "eval":
		return c.nested(args)
	case name == "trap" && len(args) > 1 && !strings.HasPrefix(args[0].text, "-"):
		return c.nested(args[:1])
	case slices.Contains(shellNames, name) || slices.Contains([]string{"source", ".", "alias", "hash", "enable"}, name):
		return c.Policy.Unchecked("what " + name + " would run")
	case name == "cd" && len(args) > 0 && len(c.dirs) < 32:
		target := args[len(args)-1].text
		from := append([]string{c.Dir}, c.dirs...)
		if !path.IsAbs(target) && !strings.HasPrefix(target, "~") {
			target = path.Join(from[len(from)-1], target)
		}
		c.dirs = append(c.dirs, target)
	}
	for i, arg := range args {
		variable, _, _ := strings.Cut(arg.text, "=")
		var err error
		switch {
		case name == "find" && slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg.text):
			err = c.command(args[i+1 : i+1+commandLength(args[i+1:])])
		case name == "env" && (strings.HasPrefix(arg.text, "-S") || strings.HasPrefix(arg.text, "--split")):
			err = c.Policy.Unchecked("env -S")
		case name == "env" || name == "read" || name == "printf" && i == 1 && args[0].text == "-v":
			err = c.Variable(variable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// commandLength counts the words of the command after find's -exec.
func commandLength(words []word) int {
	if end := slices.IndexFunc(words, func(w word) bool { return w.text == ";" || w.text == "+" || strings.HasPrefix(w.text, "-exec") }); end >= 0 {
		return end
	}
	return len(words)
}

func (c *Check) nested(words []word) error {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
		if w.computed && c.Policy.allow != nil {
			return c.Policy.Unchecked("a computed script")
		}
	}
	return c.script(strings.Join(texts, " "))
}

// Python checks the imports of Python source.
func (c *Check) Python(source string) error {
	if len(c.Policy.modules) == 0 || !strings.Contains(source, "import") {
		return nil
	}
	survey, err := c.Survey(kernel.SurveyRequest{Source: source, Cell: true})
	if name := firstImported(survey, c.Policy.modules); name != "" {
		return refuse("the module %s is forbidden; do without it, or ask the hub's operator", name)
	}
	return err
}

// firstImported returns the first of modules that is imported, whole or in part. It ignores the tree's own
// modules.
func firstImported(survey kernel.Survey, modules []string) string {
	for _, imported := range survey.Imports {
		for _, module := range modules {
			within := func(name string) bool { return strings.HasPrefix(imported.Module+"."+name+".", module+".") }
			if !imported.Local && (within("") || slices.ContainsFunc(imported.Names, within)) {
				return module
			}
		}
	}
	return ""
}
