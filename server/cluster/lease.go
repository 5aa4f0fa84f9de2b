package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/workspace"
	"sandhub/server/cluster/shared"
	"sandhub/session/wire"
)

// lease says that a node is up, and how much it has to do. NATS removes one that is not renewed.
type lease struct {
	Run string `json:"run"`
	// Place is the machine and the data directory, which only one process at a time can have.
	Place string `json:"place"`
	URL   string `json:"url"`
	load
}

// ownLease is what a node knows of its own. The node's mu guards it.
type ownLease struct {
	revision uint64
	// until is when the node stops to rely on it. That is a fifth of its life before NATS can remove it.
	until time.Time
	// term is 0 while the node has no lease, and otherwise differs from all earlier ones. terms counts them.
	term, terms int
	// regained closes when the next term begins.
	regained chan struct{}
}

// beat is how often a lease is renewed.
func (n *Node) beat() time.Duration { return n.leaseBucket.TTL / 10 }

func (n *Node) errNoLease() error {
	return wire.Unavailable.Errorf("the node %s cannot reach the cluster's NATS, so it has paused its workspaces; call again later, or call another node", n.name)
}

func (n *Node) currentTerm() (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.termLocked()
}

// termLocked also looks at the wall clock, since the other stands still while the host sleeps. It needs mu.
func (n *Node) termLocked() (int, error) {
	if now := time.Now(); n.lease.term == 0 || now.After(n.lease.until) || now.Round(0).After(n.lease.until.Round(0)) {
		return 0, n.errNoLease()
	}
	return n.lease.term, nil
}

func (n *Node) checkLease() error {
	_, err := n.currentTerm()
	return err
}

func (n *Node) place() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	var dir unix.Stat_t
	_ = unix.Stat(n.Hub.DataDir(), &dir) // the hub has it open
	return fmt.Sprintf("%.36s %d %d", boot, dir.Dev, dir.Ino)
}

var errTwin = errors.New("another hub runs under this node's name, from a copy of its data directory; stop that one, or start this one on a new directory")

// acquireLease waits for the end of a lease from before a reboot.
func (n *Node) acquireLease(ctx context.Context) error {
	n.mu.Lock()
	n.lease.regained = make(chan struct{})
	n.mu.Unlock()
	if err := n.state.CatchUp(ctx); err != nil {
		return err
	}
	for start := time.Now(); ; {
		err := n.renew(ctx)
		if err == nil {
			break
		}
		if !errors.Is(err, errTwin) || time.Since(start) > n.leaseBucket.TTL+2*n.beat() {
			return err
		}
		if err := shared.Sleep(ctx, n.beat()); err != nil {
			return err
		}
	}
	n.every(n.beat(), func() {
		ctx, cancel := context.WithTimeout(n.life, n.leaseBucket.TTL/2)
		defer cancel()
		if err := n.renew(ctx); errors.Is(err, errTwin) {
			n.warn("renewing the lease", err)
		}
	})
	n.every(n.beat(), func() { _ = n.leaseBucket.Refresh(n.life) }) // a lease that is lost is reported
	n.every(n.beat()/4, n.fenceIfLapsed)
	return n.leaseBucket.Refresh(ctx)
}

// renew begins a new term if the lease has lapsed.
func (n *Node) renew(ctx context.Context) error {
	end, err := n.turns.take(ctx, "lease")
	if err != nil {
		return err
	}
	defer end()
	own := &lease{Run: n.run, Place: n.place(), URL: n.url, load: n.measureLoad()}
	n.mu.Lock()
	revision := n.lease.revision
	n.mu.Unlock()
	for {
		sent := time.Now()
		next, err := n.leases.Write(ctx, n.name, own, revision)
		if err == nil {
			return n.extend(ctx, next, sent)
		}
		if !errors.Is(err, shared.ErrConflict) {
			return err
		}
		var present *lease
		if present, revision, err = n.leases.Read(ctx, n.name); err != nil {
			return err
		}
		if present == nil || present.Run != n.run {
			n.endTerm()
		}
		if present != nil && present.Place != own.Place {
			return errTwin
		}
	}
}

func (n *Node) extend(ctx context.Context, revision uint64, sent time.Time) error {
	n.fenceIfLapsed()
	n.mu.Lock()
	n.lease.revision = revision
	n.lease.until = sent.Add(n.leaseBucket.TTL * 4 / 5)
	hasTerm := n.lease.term != 0
	n.mu.Unlock()
	if hasTerm {
		return nil
	}
	if err := n.state.Refresh(ctx); err != nil {
		return err
	}
	n.mu.Lock()
	n.lease.terms++
	n.lease.term = n.lease.terms
	close(n.lease.regained)
	n.lease.regained = make(chan struct{})
	joined := n.joined
	n.mu.Unlock()
	if joined {
		n.log.Info("the node has its lease again")
		n.settleEverything()
	}
	return nil
}

func (n *Node) fenceIfLapsed() {
	if n.checkLease() != nil {
		n.endTerm()
	}
}

// endTerm pauses whatever runs. It is called again and again while there is no lease, so it also finds a workspace that was starting.
func (n *Node) endTerm() {
	n.mu.Lock()
	hadTerm := n.lease.term != 0
	n.lease.term = 0
	regained := n.lease.regained
	n.mu.Unlock()
	if hadTerm {
		n.log.Error("the node cannot renew its lease in NATS, so it pauses its workspaces")
	}
	for _, w := range n.Hub.Workspaces() {
		if !w.IsRunning() {
			continue
		}
		if end, _ := n.turns.try("fence " + w.ID); end != nil {
			n.tasks.Go(func() {
				w.Fence(n.life)
				end()
				n.resumeAfter(regained, w)
			})
		}
	}
}

// resumeAfter lets a workspace that has been fenced go on, if it is still this node's when the lease is back.
func (n *Node) resumeAfter(regained <-chan struct{}, w *workspace.Workspace) {
	select {
	case <-regained:
	case <-n.life.Done():
		return
	}
	if w.IsStopped() {
		return
	}
	if lease, err := w.Use(n.life, w.Main(), workspace.WakePaused); err == nil { // otherwise the next call does that
		lease.Release()
	}
}

func (n *Node) releaseLease() {
	n.mu.Lock()
	revision := n.lease.revision
	n.mu.Unlock()
	if revision == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.beat())
	defer cancel()
	if present, revision, _ := n.leases.Read(ctx, n.name); present != nil && present.Run == n.run {
		_, _ = n.leases.Write(ctx, n.name, nil, revision) // otherwise it expires
	}
}
