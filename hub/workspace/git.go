package workspace

import (
	"context"
	"path/filepath"
	"regexp"

	"sandhub/hub/git"
	"sandhub/hub/gitguard"
	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

// linkedRepository returns the repository outside a host directory that the directory is a work tree of,
// if a sandbox may see it.
func (s *Services) linkedRepository(host gitguard.Host) git.Repository {
	repository, ok := host.Linked()
	if !ok {
		return git.Repository{}
	}
	if _, err := s.Data.HostPath("the repository", repository.Common); err != nil {
		return git.Repository{}
	}
	return repository
}

// prepareGit fills in how git works in a sandbox. It returns the guard that the sandbox needs, or nil.
// treeDir is the tree's directory in the data directory.
func (s *Services) prepareGit(spec *sandbox.Spec, hostDir, treeDir string) (*gitguard.Guard, error) {
	if hostDir == "" {
		return nil, nil
	}
	host := gitguard.Host{Dir: hostDir, User: spec.User}
	spec.Git.Identity = host.Identity(s.Life)
	if !spec.Borrowed {
		return nil, nil
	}
	spec.Git.Linked = s.linkedRepository(host)
	if !s.Launcher.Promises(sandbox.GuardsGit) {
		return nil, nil
	}
	guard, err := gitguard.New(gitguard.Config{
		Host: host, Outside: spec.Git.Linked.Common, Scratch: s.Data.Scratch(), Settings: filepath.Join(treeDir, "git-settings.json"),
	})
	if err != nil {
		return nil, err
	}
	guard.Prepare(spec)
	spec.BeforeUse = func(box *sandbox.Sandbox) error { return guard.Refresh(s.Life, box) }
	return guard, nil
}

// refreshGit makes the guard follow what the host has done to its repositories since the last call.
func (in *instance) refreshGit(ctx context.Context) error {
	if in.guard == nil {
		return nil
	}
	if err := in.Acquire(); err != nil {
		return err
	}
	defer in.Release()
	if err := in.guard.Refresh(ctx, in.Sandbox); err != nil {
		return wire.Unavailable.Errorf("nothing can run, since the host's git cannot be guarded in %s: %v", in.View.Files, err)
	}
	return nil
}

var refusedSetgid = regexp.MustCompile(`(changing|preserving|setting) permissions .*not permitted|Could not make .* writable by group`)

// gitAdvisor returns a function that explains why git, or a write to the host's repository, has failed.
// It returns nil for a workspace that has no host directory.
func gitAdvisor(hostDir string, box *sandbox.Sandbox, tree string, guard *gitguard.Guard) func(output string) string {
	if hostDir == "" {
		return nil
	}
	host := gitguard.Host{Dir: hostDir, User: box.User}
	return func(output string) string {
		if guard != nil && !box.AllowsSetgid() && refusedSetgid.MatchString(output) {
			return "sandhub: no file can be setuid or setgid. On a dir, a directory can be setgid only if the dir itself is; run chmod g+s on it on the host, and call workspace_stop"
		}
		line := host.ExplainNoRepository(output, tree != MainTree)
		if line == "" && guard != nil {
			return guard.Explain(output)
		}
		return line
	}
}
