package tool

import (
	"context"
	"math"
	"time"

	"sandhub/hub"
	"sandhub/session/wire"
)

func workspaceTools() []*Tool {
	return []*Tool{
		define("workspace_create", Global|Admin, createWorkspace, "Makes a workspace: files, a sandbox and a network of its own. It starts empty, on a directory of the host, or as a copy of another."),
		define("workspace_update", Passive|Admin, updateWorkspace, "Changes a workspace's settings. What is left out stays as it is."),
		define("workspace_info", Passive|Reads, describeWorkspace, "Describes a workspace: its state, its confinement and what it uses."),
		define("workspace_list", Global|Reads, listWorkspaces, "Lists the workspaces that the token may use."),
		define("workspace_stop", Passive, stopWorkspace, "Stops a workspace's sandboxes. Files stay, kernels lose their state, and processes start again at the next call."),
		define("workspace_delete", Global|Admin, deleteWorkspace, "Deletes a workspace with its files and its history. A directory of the host that it was made on stays."),
	}
}

func applySettings(given wire.Settings, settings *hub.Settings) {
	if given.Env != nil {
		settings.Env = given.Env
	}
	if given.IdleTimeoutMS != nil {
		settings.IdleTimeoutMS = given.IdleTimeoutMS
	}
	if given.Network != nil {
		settings.Network = (*hub.Network)(given.Network)
	}
	if given.Limits != nil {
		settings.Limits = hub.Limits(*given.Limits).Over(settings.Limits)
	}
}

func (t *Table) describe(w *hub.Workspace, tree *hub.Tree) wire.Workspace {
	if tree == nil {
		tree, _ = w.Tree(hub.MainTree)
	}
	info := wire.Workspace{
		ID: w.ID, Name: w.Name, State: "stopped", Dir: tree.View().Files, HostDir: w.HostDir, Sandbox: string(t.hub.Backend()),
		CreatedAt: w.CreatedAt.UTC().Truncate(time.Millisecond), IdleTimeoutMS: w.IdleTimeout().Milliseconds(),
		Network: wire.Network(w.Network()), Limits: wire.Limits(w.Limits()), Usage: usageOf(w), Unenforced: tree.Unenforced(),
	}
	if w.Running() {
		info.State = "running"
	}
	return info
}

func usageOf(w *hub.Workspace) (usage wire.Usage) {
	measured := func(value int64, unit float64) *float64 {
		if value < 0 {
			return nil
		}
		return new(math.Round(100*float64(value)/unit) / 100)
	}
	used := w.Usage()
	usage = wire.Usage{MemoryMB: measured(used.MemoryBytes, 1<<20), CPUSeconds: measured(int64(used.CPU), 1e9), DiskMB: measured(w.DiskUsage(0), 1<<20)}
	if used.PIDs >= 0 {
		usage.PIDs = &used.PIDs
	}
	return usage
}

func createWorkspace(ctx context.Context, call *Call, args wire.WorkspaceCreate) (_ wire.Workspace, err error) {
	table := call.caller.table
	plan := hub.Blueprint{Name: args.Name, Dir: args.Dir}
	if args.From != "" && args.Dir != "" {
		return wire.Workspace{}, wire.Invalid.Errorf("give dir or from, not both: a copy gets a directory of its own")
	}
	if args.From != "" {
		if plan.From, err = table.hub.Workspace(args.From); err != nil {
			return wire.Workspace{}, err
		}
		plan.Settings = plan.From.Settings()
	}
	applySettings(args.Settings, &plan.Settings)
	if call.Workspace, err = table.hub.Create(ctx, plan); err != nil {
		return wire.Workspace{}, err
	}
	return table.describe(call.Workspace, nil), nil
}

func updateWorkspace(ctx context.Context, call *Call, args wire.WorkspaceUpdate) (wire.Workspace, error) {
	err := call.Workspace.Update(ctx, func(settings *hub.Settings) { applySettings(args.Settings, settings) })
	return call.caller.table.describe(call.Workspace, call.Tree), err
}

func describeWorkspace(_ context.Context, call *Call, _ wire.Target) (wire.Workspace, error) {
	call.Workspace.DiskUsage(100 * time.Millisecond)
	return call.caller.table.describe(call.Workspace, call.Tree), nil
}

func listWorkspaces(_ context.Context, call *Call, _ wire.None) (wire.Workspaces, error) {
	list := wire.Workspaces{Workspaces: []wire.Workspace{}}
	for _, w := range call.caller.table.hub.Workspaces() {
		if _, err := call.caller.workspace(w.ID); err == nil {
			list.Workspaces = append(list.Workspaces, call.caller.table.describe(w, nil))
		}
	}
	return list, nil
}

func stopWorkspace(ctx context.Context, call *Call, _ wire.Target) (wire.None, error) {
	return wire.None{}, call.Workspace.Stop(ctx)
}

func deleteWorkspace(_ context.Context, call *Call, args wire.WorkspaceDelete) (_ wire.None, err error) {
	if call.Workspace, err = call.caller.workspace(args.Workspace); err != nil {
		return wire.None{}, err
	}
	return wire.None{}, call.caller.table.hub.Delete(call.Workspace)
}
