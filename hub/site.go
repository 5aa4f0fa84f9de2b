package hub

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sandhub/hub/cgroup"
	"sandhub/hub/gitguard"
	"sandhub/hub/sandbox"
	"sandhub/hub/stream"
	"sandhub/hub/supervisor"
	"sandhub/session/wire"
)

// site is one run of a tree's sandbox, and the owner of the goroutines that serve it.
type site struct {
	*sandbox.Sandbox
	tree      *Tree
	startedAt time.Time
	// gitGuard is nil unless the sandbox is on a host directory.
	gitGuard *gitguard.Guard
	// ctx ends when the sandbox has gone.
	ctx   context.Context
	tasks sync.WaitGroup
	gone  chan struct{}

	mu     sync.Mutex
	why    error // set once the site takes no more work
	closed bool
	// stderrs maps the mark of a running family to its stderr, where the hub explains refusals.
	stderrs map[uint64]stderr
}

type stderr struct {
	pipe     *stream.Pipe
	terminal bool
}

func (s *site) usable() bool {
	if s == nil {
		return false
	}
	select {
	case <-s.Done():
		return false
	default:
		return true
	}
}

// start returns the tree's site, which it starts if need be. It needs the workspace's gate.
func (t *Tree) start() (*site, error) {
	w := t.workspace
	w.mu.Lock()
	old := t.site
	deleted := w.trees[t.Name] != t
	w.mu.Unlock()
	switch {
	case deleted:
		return nil, errNoTree(t.Name)
	case old.usable():
		return old, nil
	case old != nil:
		t.bury(old)
	}

	group, err := w.openGroup()
	if err != nil {
		return nil, err
	}
	box, gitGuard, err := t.launchSandbox(group)
	if err != nil {
		w.halt(errStopped, func() bool {
			return !slices.ContainsFunc(slices.Collect(maps.Values(w.trees)), func(t *Tree) bool { return t.site != nil })
		})
		return nil, wire.Unavailable.Errorf("the workspace's sandbox cannot start: %v", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &site{Sandbox: box, tree: t, startedAt: time.Now(), ctx: ctx, gone: make(chan struct{}), stderrs: map[uint64]stderr{}, gitGuard: gitGuard}
	if gitGuard != nil {
		gitGuard.Serve(s.refuseGit)
	}
	w.mu.Lock()
	t.site = s
	w.notify()
	w.mu.Unlock()
	w.hub.chores.Go(func() { s.watch(cancel) })
	w.feed.note(Activity{Kind: "workspace", State: "started"})
	return s, nil
}

func (t *Tree) launchSandbox(group *cgroup.Group) (*sandbox.Sandbox, *gitguard.Guard, error) {
	w := t.workspace
	spec, err := t.spec()
	if err != nil {
		return nil, nil, err
	}
	spec.Group = group
	spec.Memory = *w.Limits().MemoryMB << 20
	spec.Network = w.namespace
	spec.HostNetwork = w.Network().Mode == HostNetwork
	if w.proxied() {
		spec.Env = proxyEnvironment()
	}
	if err := spec.Prepare(); err != nil {
		return nil, nil, err
	}
	gitGuard, err := t.prepareGit(&spec)
	if err != nil {
		return nil, nil, err
	}
	box, err := w.hub.launcher.Start(spec)
	if err == nil {
		if err = w.openNetwork(box); err != nil {
			box.Stop()
		}
	}
	if err != nil && gitGuard != nil {
		gitGuard.Close()
	}
	return box, gitGuard, err
}

// watch clears up after the sandbox, however it ends.
func (s *site) watch(cancel context.CancelFunc) {
	<-s.Done()
	ending := s.Stop()
	if s.gitGuard != nil {
		s.gitGuard.Close()
	}
	s.mu.Lock()
	crashed := s.why == nil
	s.closed = true
	s.mu.Unlock()
	cancel()
	s.tree.dropKernels(s)
	s.tasks.Wait()
	close(s.gone)
	if w := s.tree.workspace; crashed {
		w.hub.config.Log.Warn("a sandbox ended by itself", "workspace", w.ID, "tree", s.tree.Name, "supervisor", ending)
		if w.enterGate(context.Background()) == nil {
			defer w.gate.leave()
			s.tree.bury(s)
		}
	}
}

// bury forgets a site that has died, so that its processes start again. It needs the workspace's gate.
func (t *Tree) bury(s *site) {
	w := t.workspace
	<-s.gone
	w.mu.Lock()
	current := t.site == s
	if current {
		t.site = nil
		w.awake = false
	}
	w.mu.Unlock()
	if current {
		w.shelveProcesses(t)
	}
}

// stop gives the site's processes the chance to end in order, and waits until all is gone.
func (s *site) stop(why error) {
	s.mu.Lock()
	s.why = why
	s.mu.Unlock()
	var endings sync.WaitGroup
	for _, p := range s.tree.workspace.Processes() {
		if p.site == s && p.Running() {
			p.suspended.Store(true)
			endings.Go(func() {
				p.child.Terminate()
				select { // the report of its exit may come after the supervisor's answer
				case <-p.child.Done():
				case <-time.After(time.Second):
				}
			})
		}
	}
	endings.Wait()
	s.Close()
	<-s.gone
}

// hold keeps the site from being cleared up until tasks.Done is called. Tasks start only under a hold.
func (s *site) hold() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.why != nil {
		return s.why
	}
	if s.closed {
		return supervisor.ErrGone
	}
	s.tasks.Add(1)
	return nil
}

// explain replaces the bare news that the sandbox has gone with the reason, if it was stopped.
func (s *site) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := wire.ErrorOf(err); known != nil && known.Code == wire.Unavailable && s.why != nil {
		return s.why
	}
	return err
}

// held returns the tree's running site under a hold, which the caller ends with tasks.Done.
func (t *Tree) held(ctx context.Context) (*site, error) {
	s, err := t.running(ctx)
	if err != nil {
		return nil, err
	}
	return s, s.hold()
}

// pipe returns the two ends of a pipe. The hub's is non-blocking, and the one for the sandbox is not.
func (s *site) pipe(toSandbox bool) (near, far *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, wire.Unavailable.Errorf("the hub cannot make a pipe: %v; end some processes, or raise its limit on open files", err)
	}
	if toSandbox {
		fds[0], fds[1] = fds[1], fds[0]
	}
	_, err = unix.FcntlInt(uintptr(fds[0]), unix.F_SETFL, unix.O_NONBLOCK)
	if err == nil && s.User != sandbox.Self() { // or else the command could not open /dev/stderr
		err = unix.Fchown(fds[0], s.User.UID, s.User.GID)
	}
	near = os.NewFile(uintptr(fds[0]), "pipe")
	far = os.NewFile(uintptr(fds[1]), "pipe")
	if err != nil {
		closeAll(near, far)
		return nil, nil, fmt.Errorf("preparing a pipe: %w", err)
	}
	return near, far, nil
}

// pump moves what comes from file into log, for as long as the site lasts. It needs a hold.
func (s *site) pump(file *os.File, log *stream.Log, before func(int64)) *stream.Pipe {
	pipe := stream.NewPipe(file, log, before)
	s.tasks.Go(func() { pipe.Run(s.ctx) })
	return pipe
}

// setStderr records where a family's errors go, or with the zero value, that it has ended.
func (s *site) setStderr(mark uint64, to stderr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if to.pipe == nil {
		delete(s.stderrs, mark)
	} else {
		s.stderrs[mark] = to
	}
}

// tell adds a line to the stderr of a running family, unless it has just had the same.
func (s *site) tell(mark uint64, line string) {
	const recent = 8 << 10
	s.mu.Lock()
	to, running := s.stderrs[mark]
	s.mu.Unlock()
	if !running {
		return
	}
	if to.terminal {
		line += "\r"
	}
	to.pipe.Drain()
	log := to.pipe.Log()
	if !bytes.Contains(log.Read(nil, max(0, log.End()-recent), recent).Data, []byte(line)) {
		_, _ = log.Write([]byte(line + "\n"))
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close() // harmless on nil
	}
}
