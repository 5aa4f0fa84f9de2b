// Package gitguard keeps a sandbox on a host directory from giving the host's git a program to run.
//
// Mounts do the enforcing: in the sandbox, each git directory is read-only, and so is whatever the
// host's configuration takes hooks or settings from. git still works there, because the hub writes
// for it. Package shim sends git's file system calls here, and the rules in this package decide, by
// name and by content, which of them the hub performs. A call that the hub does not recognise goes
// on to the kernel, and meets the read-only mount.
package gitguard

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"sandhub/hub/sandbox"
)

// maxListeners bounds the git commands that run at once in a sandbox. More wait for their turn.
const maxListeners = 256

// Config configures the guard of one sandbox.
type Config struct {
	Host Host
	// Outside is the git directory outside Host.Dir that the sandbox sees, or "".
	Outside string
	// Scratch is a directory for the guard's socket, and Settings a file for the git settings that
	// the sandbox has changed. No sandbox may reach either.
	Scratch, Settings string
}

// Guard guards the repositories in one sandbox. It is safe for concurrent use.
type Guard struct {
	host Host
	// shownAt is where the sandbox sees host.Dir.
	shownAt string
	socket  string
	accept  *net.UnixListener
	ctx     context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	layout  atomic.Pointer[layout]
	writer  *writer
	// listening is nil until Serve is called.
	listening atomic.Pointer[func(pid int, reason string)]

	// refreshing is held to use the rest.
	refreshing *semaphore.Weighted
	finder     *finder
	mounted    map[sandbox.Protection]fileID
}

// New returns a guard whose socket is ready. The caller must Close it.
func New(config Config) (*Guard, error) {
	settings, err := loadSettings(config.Settings)
	if err != nil {
		return nil, err
	}
	g := &Guard{
		host: config.Host, socket: filepath.Join(config.Scratch, "git-"+rand.Text()), writer: newWriter(config.Host.User, settings),
		refreshing: semaphore.NewWeighted(1), finder: newFinder(config.Host, config.Outside), mounted: map[sandbox.Protection]fileID{},
	}
	g.layout.Store(&layout{})
	if g.accept, err = listen(g.socket); err != nil {
		return nil, fmt.Errorf("making the socket of the guard on git: %w", err)
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	return g, nil
}

// listen goes through the directory's descriptor, since a socket's path can have only 107 bytes.
func listen(path string) (*net.UnixListener, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Prepare adds to a sandbox's spec what the guard needs from its start.
func (g *Guard) Prepare(spec *sandbox.Spec) {
	spec.Git.Socket = g.socket
	g.shownAt = cmp.Or(spec.ShowAt, g.host.Dir)
	if g.host.isShared() || spec.Image != nil { // all commands then need a filter, and git can have no second one
		spec.Mediator = &sandbox.Mediator{Filter: filter(), Serve: g.serveListener}
	}
	// This covers most repositories, so that their sandboxes need no mounts later.
	top := filepath.Join(g.host.Dir, ".git")
	if info, err := os.Lstat(top); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		spec.Git.ReadOnly = append(spec.Git.ReadOnly, top)
		g.mounted[sandbox.Protection{Path: top}] = idOf(top)
	}
}

// Refresh makes the mounts in a sandbox follow the host's repositories. It must have succeeded before
// anything runs there, and should be repeated before each call.
func (g *Guard) Refresh(ctx context.Context, box *sandbox.Sandbox) error {
	if g.refreshing.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer g.refreshing.Release(1)
	err := g.refresh(ctx, box)
	if err != nil && ctx.Err() == nil { // the host's git may have been replacing a file just then
		err = g.refresh(ctx, box)
	}
	return err
}

func (g *Guard) refresh(ctx context.Context, box *sandbox.Sandbox) error {
	found, err := g.finder.find(ctx)
	if err != nil {
		return err
	}
	wanted := map[sandbox.Protection]fileID{}
	var add, remove []sandbox.Protection
	for _, protection := range found.protections() {
		wanted[protection] = idOf(protection.Path)
		if id, ok := g.mounted[protection]; !ok || id != wanted[protection] { // a mount ends when the host replaces its file
			add = append(add, protection)
		}
	}
	for protection, id := range g.mounted {
		if _, stays := wanted[protection]; stays || id != idOf(protection.Path) {
			continue
		}
		if found.workTrees[protection.Path] && !protection.NameOnly { // the host has initialised a submodule
			remove = append(remove, protection)
		} else {
			wanted[protection] = id
		}
	}
	if err := box.Protect(add, remove); err != nil {
		return err
	}
	g.mounted = wanted
	g.layout.Store(found)
	return nil
}

// onHost returns the host's path for one that the sandbox sees.
func (g *Guard) onHost(path string) string {
	if sandbox.Contains(g.shownAt, path) {
		return g.host.Dir + path[len(g.shownAt):]
	}
	return path
}

// Protected lists the paths in the host's directory that no command can change, relative to that directory.
func (g *Guard) Protected() (paths []string) {
	for path := range g.layout.Load().readOnly {
		if below, err := filepath.Rel(g.host.Dir, path); err == nil && filepath.IsLocal(below) {
			paths = append(paths, below)
		}
	}
	return paths
}

// Serve starts to answer the shim. tell gets the process and the reason of each refusal.
func (g *Guard) Serve(tell func(pid int, reason string)) {
	g.listening.Store(&tell)
	places := make(chan struct{}, maxListeners)
	g.tasks.Go(func() {
		for g.ctx.Err() == nil {
			places <- struct{}{}
			conn, err := g.accept.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			g.tasks.Go(func() {
				defer func() { <-places }()
				if err == nil {
					g.serveCommand(conn)
				} else { // the hub is out of descriptors
					pause(g.ctx)
				}
			})
		}
	})
}

func (g *Guard) tell(pid int, reason string) {
	if tell := g.listening.Load(); tell != nil {
		(*tell)(pid, reason)
	}
}

// Close ends the guard, and removes the lock files that git commands have left.
func (g *Guard) Close() {
	g.stop()
	g.accept.Close()
	g.tasks.Wait()
	os.Remove(g.socket)
}
