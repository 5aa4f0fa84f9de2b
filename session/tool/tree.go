package tool

import (
	"context"
	"time"

	"sandhub/hub"
	"sandhub/hub/files"
	"sandhub/session/wire"
)

func treeTools() []*Tool {
	return []*Tool{
		define("tree_create", 0, createTree, "Makes a separate working copy of a tree's files, with its own sandbox on the workspace's network, for work in parallel."),
		define("tree_list", Reads, listTrees, "Lists a workspace's trees."),
		define("tree_diff", Reads, diffTree, "Gives a tree's changes since it was made, as a patch for git apply. It skips .git, and what git ignores."),
		define("tree_delete", 0, deleteTree, "Deletes a tree with its files, processes and kernels."),
	}
}

func describeTree(t *hub.Tree) wire.Tree {
	return wire.Tree{Name: t.Name, From: t.Parent, Dir: t.View().Files, CreatedAt: t.CreatedAt.UTC().Truncate(time.Millisecond)}
}

func createTree(ctx context.Context, call *Call, args wire.TreeCreate) (wire.Tree, error) {
	tree, err := call.Workspace.Tree(args.From)
	if err == nil {
		tree, err = call.Workspace.CreateTree(ctx, args.Name, tree)
	}
	if err != nil {
		return wire.Tree{}, err
	}
	return describeTree(tree), nil
}

func listTrees(_ context.Context, call *Call, _ wire.Target) (list wire.Trees, _ error) {
	for _, tree := range call.Workspace.Trees() {
		list.Trees = append(list.Trees, describeTree(tree))
	}
	return list, nil
}

func diffTree(ctx context.Context, call *Call, args wire.Named) (diff wire.TreeDiff, _ error) {
	if args.Name == hub.MainTree {
		return diff, wire.Invalid.Errorf("the tree %q was copied from nothing, so there is nothing to compare it with; name another, or use git diff", hub.MainTree)
	}
	tree, err := call.Workspace.Tree(args.Name)
	if err == nil {
		err = call.files(ctx, tree, files.Call{Operation: files.Diff, Result: &diff})
	}
	return diff, err
}

func deleteTree(ctx context.Context, call *Call, args wire.Named) (wire.None, error) {
	tree, err := call.Workspace.Tree(args.Name)
	if err == nil {
		err = tree.Delete(ctx)
	}
	return wire.None{}, err
}
