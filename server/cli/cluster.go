package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"time"

	"sandhub/server/client"
	"sandhub/server/cluster"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// clusterFlags are those of serve.
type clusterFlags struct {
	Cluster         string        `placeholder:"nats://HOST:4222" help:"Join the cluster on these NATS servers, with commas between them. All its nodes need the same token."`
	Advertise       string        `placeholder:"URL" help:"Where the other nodes reach this one; by default at --listen."`
	NodeName        string        `placeholder:"NAME" help:"This node's name, the first time that it joins; by default from the host's name."`
	ClusterCreds    string        `type:"existingfile" placeholder:"FILE" help:"A credentials file for NATS. A user and a password go in the URL."`
	ClusterCA       string        `name:"cluster-ca" type:"existingfile" placeholder:"FILE" help:"The authority of NATS's certificate, in PEM, if the system does not trust it."`
	ClusterCert     string        `type:"existingfile" and:"nats" placeholder:"FILE" help:"A client certificate for NATS, in PEM."`
	ClusterKey      string        `type:"existingfile" and:"nats" placeholder:"FILE" help:"Its private key."`
	ClusterReplicas int           `placeholder:"3" help:"How many NATS servers keep the cluster's data; by default 3, or 1 if there is only one."`
	ClusterLease    time.Duration `default:"20s" help:"How long a silent node counts as up. The first node decides for all."`
}

func (f clusterFlags) checkCluster() error {
	address, err := url.Parse(f.Advertise)
	isAddress := err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Host != "" && address.User == nil && len(address.Path) <= 1
	switch {
	case f.Cluster == "" && f.Advertise+f.NodeName+f.ClusterCreds+f.ClusterCA+f.ClusterCert != "":
		return errors.New("the flags of a node need --cluster")
	case f.Advertise != "" && !isAddress:
		return errors.New("--advertise is a URL with no path, such as http://10.0.0.5:7788")
	case f.ClusterReplicas < 0 || f.ClusterReplicas > 5:
		return errors.New("--cluster-replicas is from 1 to 5")
	case f.ClusterLease < time.Second || f.ClusterLease > time.Hour:
		return errors.New("--cluster-lease is from 1s to 1h")
	case f.NodeName != "":
		return cluster.CheckName(f.NodeName)
	}
	return nil
}

func (f clusterFlags) newNode(log *slog.Logger) *cluster.Node {
	return cluster.New(cluster.Config{
		NATS: shared.Config{URL: f.Cluster, Credentials: f.ClusterCreds, CA: f.ClusterCA, Cert: f.ClusterCert, Key: f.ClusterKey, Replicas: f.ClusterReplicas},
		Name: f.NodeName, Advertise: f.Advertise, Lease: f.ClusterLease, Log: log,
	})
}

type clusterCommand struct {
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *clusterCommand) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		list, err := client.NodeList.Call(ctx, hub, wire.None{})
		if err != nil {
			return err
		}
		rows := [][]string{{"NODE", "STATE", "WORKSPACES", "RUNNING", "UNSAVED", "ROOM", "URL", "VERSION"}}
		for _, node := range list.Nodes {
			rows = append(rows, []string{
				node.Name, node.State, strconv.Itoa(node.Workspaces), strconv.Itoa(node.Running), strconv.Itoa(node.Unsaved), strconv.Itoa(node.Room), node.URL, node.Version,
			})
		}
		return c.show(list, rows...)
	})
}

type drainCommand struct {
	Node  string        `arg:"" optional:"" help:"The node's name; by default the one that is called."`
	Grace time.Duration `env:"-" default:"10s" help:"How long the calls in a workspace may go on before its move ends them."`
	Undo  bool          `env:"-" help:"Move nothing, and let the node take workspaces again."`
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *drainCommand) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		call := client.NodeDrain.Stream(ctx, hub, wire.NodeDrain{Node: c.Node, GraceMS: max(c.Grace.Milliseconds(), 1), Undo: c.Undo})
		for event := range call.Events() {
			move, isMove := event.(wire.WorkspaceMove)
			switch {
			case !isMove:
			case move.Problem == "":
				warn("%s has moved to %s; %d to go", move.Name, move.To, move.Left)
			default:
				warn("%s stays: %s; %d to go", move.Name, move.Problem, move.Left)
			}
		}
		drained, err := call.Result()
		if err != nil {
			return err
		}
		summary := fmt.Sprintf("%s: %d moved, %d stayed", drained.Node, drained.Moved, len(drained.Stayed))
		if c.Undo {
			summary = drained.Node + " takes workspaces again"
		}
		if err := c.show(drained, []string{summary}); err != nil || len(drained.Stayed) == 0 {
			return err
		}
		return exit{code: 1}
	})
}

type workspaceRecover struct {
	Name string `arg:"" help:"Its name or its id."`
	jsonFlag
	hubFlags
}

// Run is called by kong.
func (c *workspaceRecover) Run() error {
	return c.with(func(ctx context.Context, hub *client.Client) error {
		recovered, err := client.WorkspaceRecover.Call(ctx, hub, wire.WorkspaceRecover{Workspace: c.Name})
		if err != nil {
			return err
		}
		state := "afresh, since it had never been saved"
		if recovered.SavedAt != nil {
			state = "as it was saved at " + localTime(*recovered.SavedAt)
		}
		return c.show(recovered, []string{fmt.Sprintf("%s is on %s, %s", c.Name, recovered.Node, state)})
	})
}
