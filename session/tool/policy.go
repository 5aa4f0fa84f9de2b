package tool

import (
	"cmp"
	"context"
	"encoding/json"

	"sandhub/hub"
	"sandhub/hub/files"
	"sandhub/kernel"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

func (c *Call) policy() *guard.Policy { return c.caller.table.config.Policy }

// check returns a check of the policy for a command that starts in cwd.
func (c *Call) check(ctx context.Context, cwd string) *guard.Check {
	return &guard.Check{Policy: c.policy(), Paths: c.deniedPaths(c.Tree), Dir: cwd, Survey: c.surveyor(ctx)}
}

// surveyor returns a function that has the tree's own Python parse source.
func (c *Call) surveyor(ctx context.Context) func(kernel.SurveyRequest) (kernel.Survey, error) {
	return func(request kernel.SurveyRequest) (survey kernel.Survey, _ error) {
		input, _ := json.Marshal(request) // it holds only strings
		out, _, err := c.Tree.Run(ctx, hub.Command{Argv: kernel.SurveyCommand(c.Tree.View().Support), Stdin: input})
		if excess := wire.CheckJSON(out); excess != nil {
			return survey, wire.Limit.Errorf("the source has too many imports to be checked; split it into modules")
		}
		_ = json.Unmarshal(out, &survey) // a Python that cannot survey will say why when it is asked to run
		return survey, err
	}
}

// vetCommand refuses a command that the policy does not allow.
func (c *Call) vetCommand(ctx context.Context, args wire.Exec) error {
	if c.policy() == nil {
		return nil
	}
	check := c.check(ctx, args.Cwd)
	err := c.vetPath(cmp.Or(args.Cwd, "."))
	if args.Pty {
		err = cmp.Or(err, c.policy().Unchecked("a terminal"))
	}
	for name := range args.Env {
		err = cmp.Or(err, check.Variable(name))
	}
	switch {
	case err != nil:
		return err
	case args.Cmd.Argv != nil:
		return check.Argv(ctx, args.Cmd.Argv)
	}
	return check.Script(ctx, args.Cmd.Script)
}

func (c *Call) vetCell(ctx context.Context, language, code string) error {
	switch {
	case c.policy() == nil:
	case language == kernel.Bash:
		return c.check(ctx, "").Script(ctx, code)
	case language == kernel.Python:
		return c.check(ctx, "").Python(code)
	}
	return nil
}

// vetArguments applies the parts of the policy that need only a call's tool and the paths that it names.
func (c *Call) vetArguments() error {
	if c.policy() == nil {
		return nil
	}
	if c.tool.Has(startsKernel) {
		return c.policy().Unchecked("a kernel")
	}
	for _, name := range wire.Paths(c.args) {
		if err := c.vetPath(name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) vetPath(name string) error {
	return c.deniedPaths(c.Tree).Check(name, "")
}

func (c *Call) deniedPaths(tree *hub.Tree) *guard.DeniedPaths {
	if c.policy() == nil {
		return nil
	}
	view := tree.View()
	return c.policy().PathsIn(view.Files, view.Home)
}

// files performs a file operation under the policy. Tools reach a tree's files only through it.
func (c *Call) files(ctx context.Context, tree *hub.Tree, operation files.Call) error {
	operation.Deny = c.deniedPaths(tree).Globs()
	return tree.Files(ctx, operation)
}
