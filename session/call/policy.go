package call

import (
	"cmp"
	"context"
	"encoding/json"

	"sandhub/hub/files"
	"sandhub/hub/process"
	"sandhub/hub/workspace"
	"sandhub/kernel"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

// newCheck returns a check of the policy for a command that starts in cwd.
func (c *Call) newCheck(ctx context.Context, cwd string) *guard.Check {
	return &guard.Check{Policy: c.Router.Policy, Paths: c.DeniedPaths(c.Tree), Dir: cwd, Survey: c.Surveyor(ctx)}
}

// Surveyor returns a function that parses source with the tree's own Python.
func (c *Call) Surveyor(ctx context.Context) func(kernel.SurveyRequest) (kernel.Survey, error) {
	return func(request kernel.SurveyRequest) (survey kernel.Survey, _ error) {
		input, _ := json.Marshal(request) // it holds only strings
		out, _, err := c.Lease.Run(ctx, process.Command{Argv: kernel.SurveyCommand(c.Tree.View.Support), Stdin: input})
		if excess := wire.CheckJSON(out); excess != nil {
			return survey, wire.Limit.Errorf("the source has too many imports to be checked; split it into modules")
		}
		_ = json.Unmarshal(out, &survey) // a Python that cannot survey will say why when it is asked to run
		return survey, err
	}
}

// CheckCommand refuses a command that the policy does not allow.
func (c *Call) CheckCommand(ctx context.Context, args wire.Exec) error {
	if c.Router.Policy == nil {
		return nil
	}
	check := c.newCheck(ctx, args.Cwd)
	err := c.CheckPath(cmp.Or(args.Cwd, "."))
	if args.Pty {
		err = cmp.Or(err, c.Router.Policy.Unchecked("a terminal"))
	}
	if args.Profile {
		err = cmp.Or(err, c.Router.Policy.Unchecked("a profile"))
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

// CheckCell refuses code that the policy does not allow.
func (c *Call) CheckCell(ctx context.Context, language, code string) error {
	switch {
	case c.Router.Policy == nil:
	case language == kernel.Bash:
		return c.newCheck(ctx, "").Script(ctx, code)
	case language == kernel.Python:
		return c.newCheck(ctx, "").Python(code)
	}
	return nil
}

// checkArguments applies the parts of the policy that need only a call's tool and the paths that it names.
func (c *Call) checkArguments() error {
	if c.Router.Policy == nil {
		return nil
	}
	if c.tool.Has(StartsKernel) {
		return c.Router.Policy.Unchecked("a kernel")
	}
	for _, name := range wire.Paths(c.args) {
		if err := c.CheckPath(name); err != nil {
			return err
		}
	}
	return nil
}

// CheckPath refuses a path that the policy denies.
func (c *Call) CheckPath(name string) error {
	return c.DeniedPaths(c.Tree).Check(name, "")
}

// DeniedPaths returns the paths that the policy denies in a tree, or nil.
func (c *Call) DeniedPaths(tree *workspace.Tree) *guard.DeniedPaths {
	if c.Router.Policy == nil {
		return nil
	}
	view := tree.View
	return c.Router.Policy.PathsIn(view.Files, view.Home)
}

// Files performs a file operation under the policy. Tools reach a tree's files only through it.
func (c *Call) Files(ctx context.Context, lease *workspace.Lease, operation files.Call) error {
	operation.Deny = c.DeniedPaths(lease.Tree()).Globs()
	operation.Anywhere = c.anywhere
	if operation.Send != nil {
		operation.Send = c.Workspace.Admitting(operation.Send)
	}
	return lease.Files(ctx, operation)
}
