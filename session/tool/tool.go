// Package tool holds the built-in tools. Package call validates their arguments and runs them.
//
// To add a tool, give it types in package wire, a function, and a row in its family's file.
package tool

import (
	"slices"

	"sandhub/session/call"
)

// Family is a group of tools, as the reference lists them.
type Family struct {
	Title string
	Tools []*call.Tool
}

// Families returns every built-in tool, in groups.
func Families() []Family {
	return []Family{
		{"Jobs and processes", slices.Concat(execTools(), processTools())},
		{"Kernels", slices.Concat(kernelTools(), executeTools())},
		{"Files", fileTools()},
		{"Workspaces and trees", slices.Concat(workspaceTools(), treeTools())},
		{"Images and snapshots", slices.Concat(imageTools(), snapshotTools())},
		{"Ports and tokens", accessTools()},
		{"Containers", containerTools()},
		{"The cluster", clusterTools()},
		{"History, batches and skills", slices.Concat(historyTools(), batchTools(), skillTools())},
		{"For models", modelTools()},
	}
}

// All returns every built-in tool.
func All() (tools []*call.Tool) {
	for _, family := range Families() {
		tools = append(tools, family.Tools...)
	}
	return tools
}
