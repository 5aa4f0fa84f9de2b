package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"sandhub/server/client"
	"sandhub/session/wire"
)

// hubFlags say which hub to call.
type hubFlags struct {
	URL     string `group:"Hub" help:"The hub's address. By default, that of the hub that runs on the data directory."`
	Token   string `group:"Hub" help:"A token for the hub. By default, the one in the data directory."`
	DataDir string `group:"Hub" default:"${data_dir}" type:"path" help:"The data directory of a local hub."`
}

// workspaceFlags also select a workspace and a tree.
type workspaceFlags struct {
	hubFlags
	Workspace string `group:"Hub" short:"w" help:"A workspace's name or id. A path, such as ., means the workspace on that directory, which is made if need be."`
	Tree      string `group:"Hub" help:"A tree of that workspace. By default, main."`
}

// action is what a command does with its hub.
type action func(context.Context, *client.Client) error

// locate returns the hub's address and token. A local hub's token is never sent to another hub.
func (f hubFlags) locate() (client.Config, error) {
	local := localURL(f.DataDir)
	config := client.Config{URL: strings.TrimRight(cmp.Or(f.URL, local), "/"), Token: f.Token}
	if config.URL == "" {
		return config, fmt.Errorf("no hub is running on %s; start one with \"sandhub serve\", or name one with --url and --token", f.DataDir)
	}
	if config.Token == "" && config.URL == local {
		kept, _ := os.ReadFile(filepath.Join(f.DataDir, tokenFile)) // the file is missing if the hub was given its token
		config.Token = strings.TrimSpace(string(kept))
	}
	return config, nil
}

func (f workspaceFlags) connect(ctx context.Context) (*client.Client, error) {
	config, err := f.locate()
	if err != nil {
		return nil, err
	}
	config.Workspace = f.Workspace
	config.Tree = f.Tree
	if isPath(f.Workspace) {
		if config.Workspace, err = workspaceOn(ctx, config, f.Workspace); err != nil {
			return nil, err
		}
	}
	return client.Dial(ctx, config)
}

// with connects and runs an action. SIGINT, SIGTERM and SIGHUP cancel the action's context.
func (f workspaceFlags) with(act action) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return f.within(ctx, act)
}

func (f hubFlags) with(act action) error { return workspaceFlags{hubFlags: f}.with(act) }

func (f workspaceFlags) within(ctx context.Context, act action) error {
	hub, err := f.connect(ctx)
	if err == nil {
		defer hub.Close()
		err = act(ctx, hub)
	}
	if err != nil && ctx.Err() != nil {
		return exit{code: exitInterrupted}
	}
	return f.explain(err)
}

// explain rewrites an error's advice in terms of commands and flags.
func (f hubFlags) explain(err error) error {
	problem, refused := errors.AsType[*wire.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w; give --url with a name that the certificate has, and for a private one, set SSL_CERT_FILE to it", err)
	case errors.Is(err, client.ErrUnreachable):
		return fmt.Errorf("%w; check --url, or start a hub with \"sandhub serve\"", err)
	case !refused:
		return err
	case problem.Code == wire.Unauthorized && f.Token == "":
		return errors.New("the hub needs a token that is not in the data directory; give it with --token or SANDHUB_TOKEN")
	case problem.Code == wire.Unauthorized:
		return errors.New("the hub refuses the token: it is wrong, expired or revoked; give another with --token or SANDHUB_TOKEN. A hub says where its own is when it starts")
	}
	return errors.New(strings.NewReplacer(
		"see workspace_list", `see "sandhub workspace list"`, "with workspace_create", `with "sandhub workspace create"`,
		"see process_list", `see "sandhub ps"`, "see token_list", `see "sandhub token list"`,
	).Replace(err.Error()))
}

func hasCode(err error, code wire.Code) bool {
	problem, ok := errors.AsType[*wire.Error](err)
	return ok && problem.Code == code
}

// isPath tells a path from a workspace name. It relies on the hub allowing no slash in a name.
func isPath(workspace string) bool {
	return workspace == "." || workspace == ".." || strings.Contains(workspace, "/")
}

// workspaceOn returns the id of the workspace on a directory. It creates the workspace if there is none.
func workspaceOn(ctx context.Context, config client.Config, dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("%w; --workspace takes a workspace's name, or a directory that exists", err)
	}
	config.Workspace = ""
	config.Tree = ""
	hub, err := client.Dial(ctx, config)
	if err != nil {
		return "", err
	}
	defer hub.Close()
	// The name is derived from the path. If two clients create it at once, one gets a conflict and lists again.
	name := fmt.Sprintf("%.40s-%.4x", strings.Trim(printable(filepath.Base(dir)), "/"), sha256.Sum256([]byte(dir)))
	for again := false; ; again = true {
		list, err := searchWorkspaces(ctx, hub, wire.WorkspaceFilter{})
		if err != nil {
			return "", err
		}
		for _, w := range list.Workspaces {
			if w.HostDir == dir {
				return w.ID, nil
			}
		}
		made, err := client.WorkspaceCreate.Call(ctx, hub, wire.WorkspaceCreate{Name: name, Dir: dir})
		if err == nil {
			return made.ID, nil
		} else if again || !hasCode(err, wire.Conflict) {
			return "", fmt.Errorf("no workspace can be made on %s: %w. To use one that exists, name it with --workspace", dir, err)
		}
	}
}
