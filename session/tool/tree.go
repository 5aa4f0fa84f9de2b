package tool

import (
	"context"

	"sandhub/hub/files"
	"sandhub/hub/workspace"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func treeTools() []*call.Tool {
	return []*call.Tool{
		call.Define("tree_create", 0, createTree, "Makes a separate working copy of a tree's files, with its own sandbox on the workspace's network, for work in parallel."),
		call.Define("tree_list", call.Reads|call.Passive, listTrees, "Lists a workspace's trees."),
		call.Define("tree_diff", call.Reads, diffTree, "Gives a tree's changes since it was made, as a patch for git apply. It skips .git, and what git ignores."),
		call.Define("tree_delete", call.FreesSpace, deleteTree, "Deletes a tree with its files, processes and kernels."),
	}
}

func createTree(ctx context.Context, c *call.Call, args wire.TreeCreate) (wire.Tree, error) {
	tree, err := c.Workspace.Tree(args.From)
	if err == nil {
		tree, err = c.Workspace.CreateTree(ctx, args.Name, tree)
	}
	if err != nil {
		return wire.Tree{}, err
	}
	return tree.Describe(), nil
}

func listTrees(_ context.Context, c *call.Call, _ wire.Target) (list wire.Trees, _ error) {
	for _, tree := range c.Workspace.Trees() {
		list.Trees = append(list.Trees, tree.Describe())
	}
	return list, nil
}

func diffTree(ctx context.Context, c *call.Call, args wire.Named) (diff wire.TreeDiff, _ error) {
	if args.Name == workspace.MainTree {
		return diff, wire.Invalid.Errorf("the tree %q was copied from nothing, so there is nothing to compare it with; name another, or use git diff", workspace.MainTree)
	}
	tree, err := c.Workspace.Tree(args.Name)
	if err != nil {
		return diff, err
	}
	lease, err := c.Workspace.Use(ctx, tree, c.Lease.Level())
	if err != nil {
		return diff, err
	}
	defer lease.Release()
	err = c.Files(ctx, lease, files.Call{Operation: files.Diff, Result: &diff})
	return diff, err
}

func deleteTree(ctx context.Context, c *call.Call, args wire.Named) (wire.None, error) {
	return wire.None{}, c.Workspace.DeleteTree(ctx, args.Name)
}
