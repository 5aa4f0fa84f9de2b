package client

import "sandhub/session/wire"

// The tools for jobs and processes. docs/tools.md describes each.
const (
	Exec              Tool[wire.Exec, wire.Ran]                = "exec"
	ProcessOutput     Tool[wire.ProcessOutput, wire.NewOutput] = "process_output"
	ProcessAttach     Tool[wire.ProcessAttach, wire.Ending]    = "process_attach"
	ProcessWrite      Tool[wire.ProcessWrite, wire.Written]    = "process_write"
	ProcessCloseStdin Tool[wire.ProcessRef, wire.None]         = "process_close_stdin"
	ProcessWait       Tool[wire.ProcessWait, wire.Waited]      = "process_wait"
	ProcessKill       Tool[wire.ProcessKill, wire.State]       = "process_kill"
	ProcessList       Tool[wire.Target, wire.Processes]        = "process_list"
	ProcessResize     Tool[wire.ProcessResize, wire.None]      = "process_resize"
	ProcessScreen     Tool[wire.ProcessScreen, wire.Screen]    = "process_screen"
)

// The tools for kernels.
const (
	KernelRun       Tool[wire.KernelRun, wire.Cell]           = "kernel_run"
	KernelInterrupt Tool[wire.KernelRef, wire.None]           = "kernel_interrupt"
	KernelRestart   Tool[wire.KernelRef, wire.None]           = "kernel_restart"
	KernelStop      Tool[wire.KernelRef, wire.None]           = "kernel_stop"
	KernelList      Tool[wire.Target, wire.Kernels]           = "kernel_list"
	KernelFork      Tool[wire.KernelFork, wire.Forked]        = "kernel_fork"
	KernelInput     Tool[wire.KernelInput, wire.None]         = "kernel_input"
	KernelVariables Tool[wire.KernelRef, wire.Variables]      = "kernel_variables"
	KernelComplete  Tool[wire.KernelCursor, wire.Completions] = "kernel_complete"
	KernelInspect   Tool[wire.KernelCursor, wire.Inspection]  = "kernel_inspect"
	KernelCheck     Tool[wire.KernelCheck, wire.Checked]      = "kernel_check"
	Execute         Tool[wire.Execute, wire.Executed]         = "execute"
)

// The tools for files.
const (
	Read   Tool[wire.Read, wire.Files]    = "read"
	Write  Tool[wire.Write, wire.Sized]   = "write"
	Edit   Tool[wire.Edit, wire.Edited]   = "edit"
	Grep   Tool[wire.Grep, wire.Matches]  = "grep"
	List   Tool[wire.List, wire.Entries]  = "list"
	Stat   Tool[wire.Stat, wire.FileInfo] = "stat"
	Mkdir  Tool[wire.Mkdir, wire.None]    = "mkdir"
	Move   Tool[wire.Move, wire.None]     = "move"
	Remove Tool[wire.Remove, wire.None]   = "remove"
	Watch  Tool[wire.Watch, wire.None]    = "watch"
)

// The tools of a cluster.
const (
	NodeList         Tool[wire.None, wire.Nodes]                 = "node_list"
	NodeDrain        Tool[wire.NodeDrain, wire.Drained]          = "node_drain"
	WorkspaceRecover Tool[wire.WorkspaceRecover, wire.Recovered] = "workspace_recover"
)

// The tools for workspaces, trees and tokens.
const (
	WorkspaceCreate Tool[wire.WorkspaceCreate, wire.Workspace] = "workspace_create"
	WorkspaceUpdate Tool[wire.WorkspaceUpdate, wire.Workspace] = "workspace_update"
	WorkspaceInfo   Tool[wire.Target, wire.Workspace]          = "workspace_info"
	WorkspaceList   Tool[wire.None, wire.Workspaces]           = "workspace_list"
	WorkspacePause  Tool[wire.Target, wire.None]               = "workspace_pause"
	WorkspaceStop   Tool[wire.Target, wire.None]               = "workspace_stop"
	WorkspaceDelete Tool[wire.WorkspaceDelete, wire.None]      = "workspace_delete"
	TreeCreate      Tool[wire.TreeCreate, wire.Tree]           = "tree_create"
	TreeList        Tool[wire.Target, wire.Trees]              = "tree_list"
	TreeDiff        Tool[wire.Named, wire.TreeDiff]            = "tree_diff"
	TreeDelete      Tool[wire.Named, wire.None]                = "tree_delete"
	PortList        Tool[wire.Target, wire.Ports]              = "port_list"
	TokenCreate     Tool[wire.TokenCreate, wire.Token]         = "token_create"
	TokenList       Tool[wire.TokenList, wire.Tokens]          = "token_list"
	TokenRevoke     Tool[wire.TokenRevoke, wire.None]          = "token_revoke"
)

// Two tools again, with the arguments that choose among many workspaces.
const (
	WorkspaceSearch Tool[wire.WorkspaceFilter, wire.Workspaces] = "workspace_list"
	FilteredEvents  Tool[wire.EventFilter, wire.None]           = "events"
)

// The tools for a model's calls.
const (
	ModelTools Tool[wire.Target, wire.ModelTools]     = "model_tools"
	ModelCall  Tool[wire.ModelCall, wire.ModelAnswer] = "model_call"
)

// The tools for images and snapshots.
const (
	ImagePull       Tool[wire.ImageRef, wire.Image]           = "image_pull"
	ImageList       Tool[wire.None, wire.Images]              = "image_list"
	ImageDelete     Tool[wire.ImageRef, wire.None]            = "image_delete"
	SnapshotCreate  Tool[wire.SnapshotCreate, wire.Snapshot]  = "snapshot_create"
	SnapshotRestore Tool[wire.SnapshotRestore, wire.Restored] = "snapshot_restore"
	SnapshotList    Tool[wire.SnapshotList, wire.Snapshots]   = "snapshot_list"
	SnapshotUpdate  Tool[wire.SnapshotUpdate, wire.Snapshot]  = "snapshot_update"
	SnapshotDelete  Tool[wire.SnapshotRef, wire.None]         = "snapshot_delete"
)

// The tools for history, batches and skills.
const (
	History     Tool[wire.History, wire.Calls]         = "history"
	CallGet     Tool[wire.CallRef, wire.CallRecord]    = "call_get"
	CallAttach  Tool[wire.CallAttach, wire.CallRecord] = "call_attach"
	Events      Tool[wire.Target, wire.None]           = "events"
	Batch       Tool[wire.Batch, wire.Answers]         = "batch"
	SkillSave   Tool[wire.SkillSave, wire.Skill]       = "skill_save"
	SkillList   Tool[wire.Target, wire.Skills]         = "skill_list"
	SkillDelete Tool[wire.Named, wire.None]            = "skill_delete"
	Tools       Tool[wire.Target, wire.Tools]          = "tools"
)

// The tools of a hub that builds containers.
const (
	ContainerBuild Tool[wire.ContainerBuild, wire.Container] = "container_build"
	ContainerPush  Tool[wire.ContainerPush, wire.Container]  = "container_push"
)
