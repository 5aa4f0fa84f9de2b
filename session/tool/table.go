// Package tool is the one table of tools. Every transport prepares a Call and dispatches it, so
// validation, rights, order, keys, history and error codes are the same on all of them.
//
// To add a tool, give it types in package wire, a function, and a row in its family's file.
package tool

import (
	"context"
	"encoding/json"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/hub"
	"sandhub/hub/container"
	"sandhub/session/guard"
	"sandhub/session/wire"
)

// Trait says how a tool differs from one that changes a running workspace.
type Trait uint

const (
	// Reads changes nothing, so it ignores keys, and a read-only token may call it.
	Reads Trait = 1 << iota
	// Passive is no activity, and wakes nothing.
	Passive
	// Global acts in no workspace.
	Global
	// Admin needs the admin token.
	Admin
	// Live answers in events, so it needs a WebSocket.
	Live
	// feedsProcess and feedsKernel take effect in the order sent, for each target.
	feedsProcess
	feedsKernel
	// subscribes holds back its caller's later calls until it is sure to see what they do.
	subscribes
	// evaluates can run the workspace's code, such as a property, so it is not for a read-only token.
	evaluates
	// keystroke is too frequent for the history, though watchers see it.
	keystroke
	// delegates only makes other calls, whose rights are checked one by one.
	delegates
	// startsKernel is for the policy to judge.
	startsKernel
	// needsBuilder is offered only by a hub that builds containers.
	needsBuilder
)

// Tool is a row of the table.
type Tool struct {
	Name, Description string
	Traits            Trait
	// Input and Output return the schemas of the arguments and the result. They must not be changed.
	Input, Output func() *jsonschema.Schema

	decode func(checked []byte) (any, error)
	run    func(ctx context.Context, call *Call, args any) (any, error)
}

// Has reports whether the tool has any of the traits.
func (t *Tool) Has(traits Trait) bool { return t.Traits&traits != 0 }

// define makes a row from a function.
func define[A, R any](name string, traits Trait, run func(context.Context, *Call, A) (R, error), description string) *Tool {
	input := sync.OnceValue(func() *jsonschema.Schema { return SchemaOf(reflect.TypeFor[A]()) })
	defaults := sync.OnceValue(func() (args A) {
		values := map[string]json.RawMessage{}
		for name, property := range input().Properties {
			if property.Default != nil {
				values[name] = property.Default
			}
		}
		encoded, _ := json.Marshal(values)
		_ = json.Unmarshal(encoded, &args)
		return args
	})
	return &Tool{
		Name: name, Description: description, Traits: traits, Input: input,
		Output: sync.OnceValue(func() *jsonschema.Schema { return SchemaOf(reflect.TypeFor[R]()) }),
		decode: func(checked []byte) (any, error) {
			args := defaults()
			err := json.Unmarshal(checked, &args)
			return args, err
		},
		run: func(ctx context.Context, call *Call, args any) (any, error) { return run(ctx, call, args.(A)) },
	}
}

// Family is a group of tools, as the reference lists them.
type Family struct {
	Title string
	Tools []*Tool
}

// Families returns every built-in tool.
func Families() []Family {
	return []Family{
		{"Jobs and processes", slices.Concat(execTools(), processTools())},
		{"Kernels", slices.Concat(kernelTools(), executeTools())},
		{"Files", fileTools()},
		{"Workspaces and trees", slices.Concat(workspaceTools(), treeTools())},
		{"Ports and tokens", accessTools()},
		{"Containers", containerTools()},
		{"History, batches and skills", slices.Concat(historyTools(), batchTools(), skillTools())},
	}
}

// Config configures a Table.
type Config struct {
	Log *slog.Logger
	// Policy and Builder may be nil.
	Policy  *guard.Policy
	Builder *container.Builder
	// PortURL returns the address of a workspace's port, for a client that reached the hub under a host name.
	PortURL func(w *hub.Workspace, port int, reachedAs string) string
	// Observe learns of the end of every call. There are only so many values of tool and outcome.
	Observe func(tool, outcome string, took time.Duration)
}

// Table is the tools of one hub. It is safe for concurrent use.
type Table struct {
	hub    *hub.Hub
	config Config
	tools  []*Tool
	byName map[string]*Tool
	keys   *keyring
}

// NewTable returns the table of a hub. Close it before the hub.
func NewTable(h *hub.Hub, config Config) *Table {
	t := &Table{hub: h, config: config, byName: map[string]*Tool{}, keys: newKeyring(h.Store(), config.Log)}
	for _, family := range Families() {
		for _, tool := range family.Tools {
			t.byName[tool.Name] = tool
			if !tool.Has(needsBuilder) || config.Builder != nil {
				t.tools = append(t.tools, tool)
			}
		}
	}
	return t
}

// Close ends the calls that have outlived their connections, and saves the answers of keyed calls.
func (t *Table) Close() { t.keys.close() }

// find returns the tool of a name. A skill wins over a built-in tool that came after it.
func (t *Table) find(name string, w *hub.Workspace) (*Tool, error) {
	if w != nil {
		if skill, ok := w.Skill(name); ok {
			return skillTool(skill), nil
		}
	}
	if tool := t.byName[name]; tool != nil {
		if tool.Has(needsBuilder) && t.config.Builder == nil {
			return nil, wire.UnknownTool.Errorf("this hub does not offer %s; its operator can start it with --container-builds", name)
		}
		return tool, nil
	}
	var names []string
	for _, tool := range t.offered(w) {
		names = append(names, tool.Name)
	}
	if near := nearest(name, names); near != "" {
		return nil, wire.UnknownTool.Errorf("no tool %.100q; did you mean %q?", name, near)
	}
	return nil, wire.UnknownTool.Errorf("no tool %.100q; the tool named tools lists them all", name)
}

// offered returns the built-in tools and, unless w is nil, its skills.
func (t *Table) offered(w *hub.Workspace) []*Tool {
	tools := slices.Clone(t.tools)
	if w != nil {
		for _, skill := range w.Skills() {
			tools = append(slices.DeleteFunc(tools, func(tool *Tool) bool { return tool.Name == skill.Name }), skillTool(skill))
		}
	}
	return tools
}
