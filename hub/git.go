package hub

import (
	"context"
	"path/filepath"

	"sandhub/hub/git"
	"sandhub/hub/gitguard"
	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// explainedOutput is how much of the end of a command's output is searched for a failure that the hub can explain.
const explainedOutput = 4 << 10

// linkedRepository returns the repository outside a host directory that the directory is a work tree of,
// if a sandbox may see it.
func (h *Hub) linkedRepository(host gitguard.Host) git.Repository {
	repository, ok := host.Linked()
	if !ok {
		return git.Repository{}
	}
	if _, err := h.hostPath("the repository", repository.Common); err != nil {
		return git.Repository{}
	}
	return repository
}

// prepareGit fills in how git works in the tree's sandbox. It returns the guard that the sandbox needs, or nil.
func (t *Tree) prepareGit(spec *sandbox.Spec) (*gitguard.Guard, error) {
	w := t.workspace
	h := t.workspace.hub
	if w.HostDir == "" {
		return nil, nil
	}
	host := gitguard.Host{Dir: w.HostDir, User: spec.User}
	spec.Git.Identity = host.Identity(h.life)
	if !spec.Borrowed {
		return nil, nil
	}
	spec.Git.Linked = h.linkedRepository(host)
	if !h.promises(sandbox.GuardsGit) {
		return nil, nil
	}
	guard, err := gitguard.New(gitguard.Config{
		Host: host, Outside: spec.Git.Linked.Common, Scratch: h.path("scratch"), Settings: filepath.Join(h.treePath(w.ID, t.Name), "git-settings.json"),
	})
	if err != nil {
		return nil, err
	}
	guard.Prepare(spec)
	spec.BeforeUse = func(box *sandbox.Sandbox) error { return guard.Refresh(h.life, box) }
	return guard, nil
}

// refreshGit makes the guard follow what the host has done to its repositories since the last call.
func (s *site) refreshGit(ctx context.Context) error {
	if s.gitGuard == nil {
		return nil
	}
	if err := s.hold(); err != nil {
		return err
	}
	defer s.tasks.Done()
	if err := s.gitGuard.Refresh(ctx, s.Sandbox); err != nil {
		return wire.Unavailable.Errorf("nothing can run, since the host's git cannot be guarded in %s: %v", s.View.Files, err)
	}
	return nil
}

// refuseGit tells a command why the hub has not written a file for its git.
func (s *site) refuseGit(pid int, reason string) { s.tell(supervisor.MarkOf(pid), reason) }

// explainGit tells a command that has ended why git, or a write to the host's repository, has failed.
func (s *site) explainGit(mark uint64, logs stream.Pair, failure string) {
	dir := s.tree.workspace.HostDir
	if dir == "" {
		return
	}
	output := failure
	for _, log := range logs {
		output += "\n" + string(log.Read(nil, max(0, log.End()-explainedOutput), explainedOutput).Data)
	}
	line := gitguard.Host{Dir: dir, User: s.User}.ExplainNoRepository(output, s.tree.Name != MainTree)
	if line == "" && s.gitGuard != nil {
		line = s.gitGuard.Explain(output)
	}
	if line != "" {
		s.tell(mark, line)
	}
}
