package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type workspaceCommand struct {
	List    workspaceList    `cmd:"" default:"withargs" help:"List the workspaces."`
	Create  workspaceCreate  `cmd:"" help:"Make a workspace, and print its name."`
	Info    workspaceInfo    `cmd:"" help:"Describe a workspace."`
	Update  workspaceUpdate  `cmd:"" help:"Change a workspace's settings."`
	Pause   workspacePause   `cmd:"" help:"Freeze a workspace until it is next used."`
	Stop    workspaceStop    `cmd:"" help:"Stop a workspace's sandboxes. Its files stay, and its kernels are saved."`
	Delete  workspaceDelete  `cmd:"" help:"Delete a workspace with its files. A directory that it was made on stays."`
	Recover workspaceRecover `cmd:"" help:"Take a workspace from a node that is down, as it was at its last save."`
}

type workspaceList struct {
	Search string            `arg:"" optional:"" help:"Only those whose name, id or a label's value contains this text."`
	Label  map[string]string `short:"l" env:"-" mapsep:"none" placeholder:"NAME=VALUE" help:"Only those with this label. Can be repeated."`
	State  string            `env:"-" enum:",running,stopped,paused" default:"" help:"Only those that are running, stopped or paused."`
	Limit  int               `env:"-" help:"List at most this many."`
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *workspaceList) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := searchWorkspaces(ctx, hub, wire.WorkspaceFilter{Labels: c.Label, State: c.State, Search: c.Search, Limit: c.Limit})
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "ID", "STATE", "NETWORK", "CREATED", "DIRECTORY", "ACTIVE", "LABELS"}}
		for _, w := range list.Workspaces {
			rows = append(rows, []string{
				w.Name, w.ID, workspaceState(w), shorten(networkText(w.Network)), localTime(w.CreatedAt), cmp.Or(w.HostDir, "-"),
				localTime(w.LastActiveAt), cmp.Or(shorten(labelsText(w.Labels)), "-"),
			})
		}
		if len(list.Workspaces) > 0 && list.Workspaces[0].Node != "" {
			rows[0] = append(rows[0], "NODE")
			for i, w := range list.Workspaces {
				rows[i+1] = append(rows[i+1], w.Node)
			}
		}
		return c.show(list, rows...)
	})
}

// searchWorkspaces follows the pages, unless the filter has a limit.
func searchWorkspaces(ctx context.Context, hub *client.Client, filter wire.WorkspaceFilter) (wire.Workspaces, error) {
	all, err := client.WorkspaceSearch.Call(ctx, hub, filter)
	for err == nil && all.Next != "" && filter.Limit == 0 {
		var page wire.Workspaces
		filter.After = all.Next
		page, err = client.WorkspaceSearch.Call(ctx, hub, filter)
		all = wire.Workspaces{Workspaces: append(all.Workspaces, page.Workspaces...), Next: page.Next}
	}
	return all, err
}

func labelsText(labels map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return strings.Join(pairs, ",")
}

func workspaceState(w wire.Workspace) string {
	if w.Paused {
		return "paused"
	}
	return w.State
}

func networkText(network wire.Network) string {
	return cmp.Or(network.Mode, strings.Join(network.Hosts, ","), "none")
}

type workspaceCreate struct {
	Name     string   `arg:"" optional:"" help:"Its name. By default, its id."`
	Dir      string   `env:"-" type:"path" help:"An existing directory of the hub's host to work in."`
	From     string   `env:"-" help:"A workspace whose files, home, skills and settings to copy."`
	Image    string   `env:"-" help:"An image to use as the system: a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH."`
	Snapshot string   `env:"-" help:"A snapshot to branch from."`
	Workdir  string   `env:"-" placeholder:"PATH" help:"Where commands see the files."`
	User     string   `env:"-" placeholder:"NAME" help:"The name of the commands' user, whose home is /home/NAME."`
	Mount    []string `env:"-" type:"path" sep:"none" placeholder:"PATH" help:"A path of the hub's host to show, read-only. Can be repeated."`
	settingFlags
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *workspaceCreate) Run() error {
	settings, err := c.settings()
	if err != nil {
		return err
	}
	return c.with(func(ctx context.Context, hub *client.Client) error {
		w, err := showingPull(client.WorkspaceCreate.Stream(ctx, hub, wire.WorkspaceCreate{
			Name: c.Name, Dir: c.Dir, From: c.From, Image: withAbsolutePath(c.Image), Snapshot: c.Snapshot, Workdir: c.Workdir, User: c.User,
			Mounts: c.Mount, Settings: settings,
		}))
		if err != nil {
			return err
		}
		return c.show(w, []string{w.Name})
	})
}

// oneWorkspace selects a workspace by a positional argument, or else by --workspace.
type oneWorkspace struct {
	Name string `arg:"" optional:"" help:"Its name or id. By default, that of --workspace."`
	workspaceFlags
}

func (o oneWorkspace) with(act action) error {
	o.Workspace = cmp.Or(o.Name, o.Workspace)
	return o.workspaceFlags.with(act)
}

type workspaceInfo struct {
	jsonFlag
	oneWorkspace
}

// Run is called by kong.
func (c *workspaceInfo) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		w, err := client.WorkspaceInfo.Call(ctx, hub, wire.Target{})
		if err != nil {
			return err
		}
		return c.show(w, workspaceRows(w)...)
	})
}

func workspaceRows(w wire.Workspace) [][]string {
	idle := "never"
	if w.IdleTimeoutMS > 0 {
		idle = duration(w.IdleTimeoutMS)
	}
	rows := [][]string{
		{"name", w.Name}, {"id", w.ID}, {"state", workspaceState(w)}, {"directory", w.Dir}, {"sandbox", w.Sandbox},
		{"network", networkText(w.Network)}, {"idle timeout", idle}, {"last active", localTime(w.LastActiveAt)},
		{"memory", amount(w.Usage.MemoryMB, "%.0f MiB") + ", " + limit(w.Limits.MemoryMB, "%d MiB")},
		{"processor", amount(w.Usage.CPUSeconds, "%.1f s") + ", " + limit(w.Limits.CPUs, "%g cores")},
		{"processes", amount(w.Usage.PIDs, "%d") + ", " + limit(w.Limits.PIDs, "%d")},
		{"disk", amount(w.Usage.DiskMB, "%.0f MiB") + ", " + limit(w.Limits.DiskMB, "%d MiB")},
		{"/tmp", limit(w.Limits.TmpMB, "%d MiB")},
	}
	if w.DeleteAfterMS > 0 {
		rows = append(rows, []string{"deleted after", duration(w.DeleteAfterMS) + " without activity"})
	}
	for _, name := range slices.Sorted(maps.Keys(w.SecretHosts)) {
		rows = append(rows, []string{"secret", name + " for " + strings.Join(w.SecretHosts[name], ", ")})
	}
	for _, row := range [][]string{{"labels", labelsText(w.Labels)}, {"image", w.Image}, {"snapshot", w.Snapshot}, {"mounts", strings.Join(w.Mounts, ", ")}} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	for _, sentence := range w.Unenforced {
		rows = append(rows, []string{"not enforced", sentence})
	}
	return rows
}

func amount[T int64 | float64](used *T, format string) string {
	if used == nil {
		return "not measured"
	}
	return fmt.Sprintf(format, *used)
}

func limit[T int64 | float64](most *T, format string) string {
	if most == nil || *most == 0 {
		return "no limit"
	}
	return "at most " + fmt.Sprintf(format, *most)
}

type workspaceUpdate struct {
	settingFlags
	jsonFlag
	oneWorkspace
}

// Run is called by kong.
func (c *workspaceUpdate) Run() error {
	settings, err := c.settings()
	if err != nil {
		return err
	}
	return c.with(func(ctx context.Context, hub *client.Client) error {
		w, err := client.WorkspaceUpdate.Call(ctx, hub, wire.WorkspaceUpdate{Settings: settings})
		if err != nil {
			return err
		}
		return c.show(w, workspaceRows(w)...)
	})
}

type workspacePause struct{ oneWorkspace }

// Run is called by kong.
func (c *workspacePause) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.WorkspacePause.Call(ctx, hub, wire.Target{})
		return err
	})
}

type workspaceStop struct{ oneWorkspace }

// Run is called by kong.
func (c *workspaceStop) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.WorkspaceStop.Call(ctx, hub, wire.Target{})
		return err
	})
}

type workspaceDelete struct {
	Name string `arg:"" help:"Its name or id."`
	hubFlags
}

// Run is called by kong.
func (c *workspaceDelete) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		_, err := client.WorkspaceDelete.Call(ctx, hub, wire.WorkspaceDelete{Workspace: c.Name})
		return err
	})
}
