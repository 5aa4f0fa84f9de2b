package tool

import (
	"context"
	"time"

	"sandhub/hub"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func workspaceTools() []*call.Tool {
	return []*call.Tool{
		call.Define("workspace_create", call.Global|call.Admin, createWorkspace, "Makes a workspace: files, a sandbox and a network of its own. It starts empty, on a directory of the host, on an image, as a branch of a snapshot, or as a copy of another."),
		call.Define("workspace_update", call.Passive|call.Admin, updateWorkspace, "Changes a workspace's settings. What is left out stays as it is."),
		call.Define("workspace_info", call.Passive|call.Reads, describeWorkspace, "Describes a workspace: its state, its confinement and what it uses."),
		call.Define("workspace_list", call.Global|call.Reads, listWorkspaces, "Lists the workspaces that the token may use, oldest first."),
		call.Define("workspace_pause", call.Passive, pauseWorkspace, "Freezes a workspace now, as idleness does. It uses no processor time, and the next call that needs it finds everything as it was."),
		call.Define("workspace_stop", call.Passive|call.FreesSpace, stopWorkspace, "Stops a workspace's sandboxes, and frees its memory. Files stay, Python and bash kernels are saved, and processes start again at the next call."),
		call.Define("workspace_delete", call.Global|call.Admin|call.FreesSpace, deleteWorkspace, "Deletes a workspace with its files and its history. A directory of the host that it was made on stays."),
	}
}

// diskWait is how long workspace_info waits for a new measurement of the files.
const diskWait = 100 * time.Millisecond

func createWorkspace(ctx context.Context, c *call.Call, args wire.WorkspaceCreate) (wire.Workspace, error) {
	w, err := c.Router.Hub.Create(ctx, args, progressOf(ctx, c))
	if err != nil {
		return wire.Workspace{}, err
	}
	c.Workspace = w
	return w.Describe(w.Main(), 0), nil
}

func updateWorkspace(ctx context.Context, c *call.Call, args wire.WorkspaceUpdate) (wire.Workspace, error) {
	err := c.Router.Hub.Update(ctx, c.Workspace, args)
	return c.Workspace.Describe(c.Tree, 0), err
}

func describeWorkspace(_ context.Context, c *call.Call, _ wire.Target) (wire.Workspace, error) {
	return c.Workspace.Describe(c.Tree, diskWait), nil
}

func listWorkspaces(_ context.Context, c *call.Call, args wire.WorkspaceFilter) (wire.Workspaces, error) {
	list := wire.Workspaces{Workspaces: []wire.Workspace{}}
	last, err := hub.ParsePosition(args.After)
	if err != nil {
		return list, err
	}
	room := answerRoom
	for _, w := range c.Router.Hub.WorkspacesAfter(last) {
		if !c.Grant.Covers(w.ID) || !w.Matches(args) {
			continue
		}
		described := w.Describe(w.Main(), 0)
		encoded, _ := wire.Marshal(described) // it holds only strings, numbers and times
		room -= len(encoded) + 1
		if count := len(list.Workspaces); count > 0 && (count == args.Limit || room < 0) {
			list.Next = last.String()
			break
		}
		list.Workspaces = append(list.Workspaces, described)
		last = hub.PositionOf(w)
	}
	return list, nil
}

func pauseWorkspace(ctx context.Context, c *call.Call, _ wire.Target) (wire.None, error) {
	return wire.None{}, c.Workspace.Pause(ctx)
}

func stopWorkspace(ctx context.Context, c *call.Call, _ wire.Target) (wire.None, error) {
	return wire.None{}, c.Workspace.Stop(ctx)
}

func deleteWorkspace(_ context.Context, c *call.Call, args wire.WorkspaceDelete) (_ wire.None, err error) {
	if c.Workspace, err = c.Router.Workspace(c.Grant, args.Workspace); err != nil {
		return wire.None{}, err
	}
	return wire.None{}, c.Router.Hub.Delete(c.Workspace)
}
