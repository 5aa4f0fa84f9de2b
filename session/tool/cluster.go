package tool

import (
	"context"

	"sandhub/session/call"
	"sandhub/session/wire"
)

func clusterTools() []*call.Tool {
	const traits = call.Global | call.Admin | call.NeedsCluster
	return []*call.Tool{
		call.Define("node_list", traits|call.Reads, listNodes, "Lists the nodes of the cluster."),
		call.Define("node_drain", traits, drainNode, "Moves a node's workspaces to the others, and sends a move event for each. The node takes no new ones until it restarts."),
		call.Define("workspace_recover", traits, recoverWorkspace, "Takes a workspace from a node that is down, as it was at its last save. "+
			"If that node returns, its own copy becomes another workspace."),
	}
}

func listNodes(ctx context.Context, c *call.Call, _ wire.None) (wire.Nodes, error) {
	return wire.Nodes{Nodes: c.Router.Cluster.Nodes(ctx)}, nil
}

func drainNode(ctx context.Context, c *call.Call, args wire.NodeDrain) (wire.Drained, error) {
	return c.Router.Cluster.Drain(ctx, args, func(move wire.WorkspaceMove) { _ = c.Emit(ctx, move) }) // it fails only when the call ends
}

func recoverWorkspace(ctx context.Context, c *call.Call, args wire.WorkspaceRecover) (wire.Recovered, error) {
	return c.Router.Cluster.Recover(ctx, args.Workspace)
}
