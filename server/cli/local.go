package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// More files of the data directory.
const (
	// hubLock is held by the hub for as long as it runs.
	hubLock = "lock"
	// startLock is held by whoever is starting a hub in the background, and logFile takes that hub's output.
	startLock = "start.lock"
	logFile   = "hub.log"
)

const startTimeout = 30 * time.Second

// localURL returns the address of the hub that runs on a data directory, or "". It ignores an address
// left by a killed hub: another program may listen there now, and must not get the token.
func localURL(dataDir string) string {
	written, _ := os.ReadFile(filepath.Join(dataDir, urlFile))
	address, whole := strings.CutSuffix(string(written), "\n")
	if !whole || !hubRuns(dataDir) {
		return ""
	}
	return address
}

func hubRuns(dataDir string) bool {
	lock, err := os.Open(filepath.Join(dataDir, hubLock))
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// ensureHub starts a hub on the data directory unless one runs there. The hub outlives this process,
// because other clients may come to rely on it.
func (f hubFlags) ensureHub(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf(`no hub came up on %s in %v; run "sandhub serve" to see why`, f.DataDir, startTimeout))
	defer cancel()
	_ = os.MkdirAll(f.DataDir, 0o700) // opening the lock reports it
	lock, err := os.OpenFile(filepath.Join(f.DataDir, startLock), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("the data directory cannot be used; choose another with --data-dir: %w", err)
	}
	defer lock.Close()
	running := false
	err = poll(ctx, func() bool {
		if errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return false
		}
		running = localURL(f.DataDir) != ""
		return running || !hubRuns(f.DataDir) // otherwise a hub is starting or stopping, so wait
	})
	if err != nil || running {
		return err
	}
	if err := os.Remove(filepath.Join(f.DataDir, urlFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = f.startHub(ctx)
	if err != nil && strings.Contains(err.Error(), syscall.EADDRINUSE.Error()) {
		err = f.startHub(ctx, "--listen=127.0.0.1:0")
	}
	return err
}

func (f hubFlags) startHub(ctx context.Context, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(f.DataDir, logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	hub := exec.Command(self, append([]string{"serve", "--data-dir=" + f.DataDir}, flags...)...)
	hub.Stdout = log
	hub.Stderr = log
	hub.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	hub.Dir = f.DataDir // in the project, a file such as .python-version would choose interpreters for every workspace
	hub.Env = append(hub.Environ(), "SANDHUB_TOKEN=")
	if err := hub.Start(); err != nil {
		return fmt.Errorf("starting a hub: %w", err)
	}
	fmt.Fprintf(log, "pid %d\n", hub.Process.Pid)
	alive, ended := context.WithCancel(ctx)
	go func() { // runs until the hub or this process exits
		_ = hub.Wait()
		ended()
	}()
	// Poll only the URL file. Testing the lock now could make the hub fail to take it.
	err = poll(alive, func() bool {
		written, _ := os.ReadFile(filepath.Join(f.DataDir, urlFile))
		return strings.HasSuffix(string(written), "\n")
	})
	switch {
	case err == nil:
		warn("started a hub at %s, as process %d; its log is %s", localURL(f.DataDir), hub.Process.Pid, log.Name())
		return nil
	case ctx.Err() != nil:
		return err
	}
	output, _ := os.ReadFile(log.Name())
	_, reason, _ := strings.Cut(string(output), "sandhub: ")
	return fmt.Errorf("no hub is running, and none could be started: %.2000s (see %s)", strings.TrimSpace(reason), log.Name())
}

func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
