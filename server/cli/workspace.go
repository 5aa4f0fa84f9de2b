package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type workspaceCommand struct {
	List   workspaceList   `cmd:"" default:"withargs" help:"List the workspaces."`
	Create workspaceCreate `cmd:"" help:"Make a workspace, and print its name."`
	Info   workspaceInfo   `cmd:"" help:"Describe a workspace."`
	Update workspaceUpdate `cmd:"" help:"Change a workspace's settings."`
	Pause  workspacePause  `cmd:"" help:"Freeze a workspace until it is next used."`
	Stop   workspaceStop   `cmd:"" help:"Stop a workspace's sandboxes. Its files stay, and its kernels are saved."`
	Delete workspaceDelete `cmd:"" help:"Delete a workspace with its files. A directory that it was made on stays."`
}

type workspaceList struct {
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *workspaceList) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := client.WorkspaceList.Call(ctx, hub, wire.None{})
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "ID", "STATE", "NETWORK", "CREATED", "DIRECTORY"}}
		for _, w := range list.Workspaces {
			rows = append(rows, []string{w.Name, w.ID, workspaceState(w), shorten(networkText(w.Network)), localTime(w.CreatedAt), cmp.Or(w.HostDir, "-")})
		}
		return c.show(list, rows...)
	})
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

type settingFlags struct {
	Network     []string       `env:"-" placeholder:"NETWORK" help:"none, public, host, or hosts to allow, with commas between them."`
	Env         []string       `short:"e" env:"-" sep:"none" placeholder:"NAME[=VALUE]" help:"A variable for every command. Can be repeated. An update replaces them all."`
	IdleTimeout *time.Duration `env:"-" help:"Pause after this long without activity; 0 means never."`
	MemoryMB    *int64         `name:"memory-mb" env:"-" help:"The most memory, in MiB; 0 is no limit."`
	CPUs        *float64       `name:"cpus" env:"-" help:"The most processor time, in cores; 0 is no limit."`
	PIDs        *int64         `name:"pids" env:"-" help:"The most processes and threads; 0 is no limit."`
	DiskMB      *int64         `name:"disk-mb" env:"-" help:"The most disk space, in MiB; 0 is no limit."`
	TmpMB       *int64         `name:"tmp-mb" env:"-" help:"The most disk space for /tmp and /var/tmp, in MiB; 0 is no limit."`
}

func (f settingFlags) settings() (settings wire.Settings, err error) {
	if len(f.Network) == 1 && slices.Contains([]string{"none", "public", "host"}, f.Network[0]) {
		settings.Network = &wire.Network{Mode: f.Network[0]}
	} else if f.Network != nil {
		settings.Network = &wire.Network{Hosts: f.Network}
	}
	if limits := (wire.Limits{MemoryMB: f.MemoryMB, CPUs: f.CPUs, PIDs: f.PIDs, DiskMB: f.DiskMB, TmpMB: f.TmpMB}); limits != (wire.Limits{}) {
		settings.Limits = &limits
	}
	if f.IdleTimeout != nil {
		if *f.IdleTimeout < 0 {
			return settings, errors.New("--idle-timeout must be at least 0")
		}
		settings.IdleTimeoutMS = new(millis(*f.IdleTimeout))
	}
	settings.Env, err = environment(f.Env)
	return settings, err
}

type workspaceCreate struct {
	Name     string   `arg:"" optional:"" help:"Its name. By default, its id."`
	Dir      string   `env:"-" type:"path" help:"An existing directory of the hub's host to work in."`
	From     string   `env:"-" help:"A workspace whose files, home, skills and settings to copy."`
	Image    string   `env:"-" help:"An image to use as the system: a reference such as python:3.12-slim, or docker-archive:PATH or oci:PATH."`
	Snapshot string   `env:"-" help:"A snapshot to branch from."`
	Workdir  string   `env:"-" placeholder:"PATH" help:"Where commands see the files."`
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
			Name: c.Name, Dir: c.Dir, From: c.From, Image: withAbsolutePath(c.Image), Snapshot: c.Snapshot, Workdir: c.Workdir, Mounts: c.Mount, Settings: settings,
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
		{"network", networkText(w.Network)}, {"idle timeout", idle},
		{"memory", amount(w.Usage.MemoryMB, "%.0f MiB") + ", " + limit(w.Limits.MemoryMB, "%d MiB")},
		{"processor", amount(w.Usage.CPUSeconds, "%.1f s") + ", " + limit(w.Limits.CPUs, "%g cores")},
		{"processes", amount(w.Usage.PIDs, "%d") + ", " + limit(w.Limits.PIDs, "%d")},
		{"disk", amount(w.Usage.DiskMB, "%.0f MiB") + ", " + limit(w.Limits.DiskMB, "%d MiB")},
		{"/tmp", limit(w.Limits.TmpMB, "%d MiB")},
	}
	for _, row := range [][]string{{"image", w.Image}, {"snapshot", w.Snapshot}, {"mounts", strings.Join(w.Mounts, ", ")}} {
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
