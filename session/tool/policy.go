package tool

import (
	"cmp"
	"context"
	"encoding/json"

	"sandhub/hub"
	"sandhub/kernel"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

func (c *Call) policy() *guard.Policy { return c.caller.table.config.Policy }

// check returns a check of the policy for a command that starts in cwd.
func (c *Call) check(ctx context.Context, cwd string) *guard.Check {
	view := c.Tree.View()
	return &guard.Check{Policy: c.policy(), Place: guard.Place{Top: view.Files, Dir: cwd, Home: view.Home}, Survey: c.surveyor(ctx)}
}

// surveyor returns a function that has the tree's own Python parse source.
func (c *Call) surveyor(ctx context.Context) func(kernel.SurveyRequest) (kernel.Survey, error) {
	return func(request kernel.SurveyRequest) (survey kernel.Survey, _ error) {
		input, _ := json.Marshal(request) // it holds only strings
		out, _, err := c.Tree.Run(ctx, hub.Command{Argv: kernel.SurveyCommand(c.Tree.View().Support), Stdin: input})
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
	err := c.policy().Path(cmp.Or(args.Cwd, "."), c.check(ctx, "").Place)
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
		return check.Argv(args.Cmd.Argv)
	}
	return check.Script(args.Cmd.Script)
}

func (c *Call) vetCell(ctx context.Context, language, code string) error {
	switch {
	case c.policy() == nil:
	case language == kernel.Bash:
		return c.check(ctx, "").Script(code)
	case language == kernel.Python:
		return c.check(ctx, "").Python(code)
	}
	return nil
}

// vetArguments applies the parts of the policy that need only a call's tool and the paths that it names.
func (c *Call) vetArguments(a *arguments) error {
	if c.policy() == nil {
		return nil
	}
	if c.tool.Has(startsKernel) {
		return c.policy().Unchecked("a kernel")
	}
	if !c.tool.Has(namesPaths) {
		return nil
	}
	for _, name := range a.texts("path", "paths", "files", "from", "to", "filename", "context", "dockerfile") {
		if err := c.vetPath(name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) vetPath(name string) error {
	if c.policy() == nil {
		return nil
	}
	view := c.Tree.View()
	return c.policy().Path(name, guard.Place{Top: view.Files, Home: view.Home})
}
