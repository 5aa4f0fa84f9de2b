// Package cgroup limits and measures workspaces with cgroups, v2 or v1, beneath the hub's own.
//
// The supervisor stays outside a workspace's group, so no limit can starve or kill it. Commands inherit
// the group from whatever spawns them: a thread of the supervisor under v1, and a process of its own under v2.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The controllers.
const (
	Memory  = "memory"
	CPU     = "cpu"
	PIDs    = "pids"
	cpuTime = "cpuacct"
)

const (
	prefix = "sandhub-"
	period = 100_000 // microseconds
	// spawnerThreads is how many threads the process that spawns commands has. They do not count against a limit.
	spawnerThreads = 5
	maxPIDs        = 1 << 22
)

// Limits are a group's resource limits. Zero means no limit.
type Limits struct {
	MemoryBytes, PIDs int64
	CPUs              float64
}

// Root is where a hub creates its groups. The zero value creates groups that limit nothing.
type Root struct {
	// Problem says why some controller is missing.
	Problem error
	unified bool
	dirs    map[string]string // by controller
}

// Open finds the controllers that the hub may use.
func Open() *Root {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	own := ownDirs(string(membership), string(mounts))
	name := prefix + strconv.Itoa(os.Getpid())
	r := &Root{dirs: map[string]string{}}
	r.unified = own[Memory] == "" && own[""] != ""
	if r.unified {
		r.Problem = r.openUnified(own[""], name)
		return r
	}
	for _, controller := range []string{Memory, CPU, PIDs, cpuTime} {
		if own[controller] == "" {
			r.Problem = fmt.Errorf("no cgroup has the controller %s", controller)
		} else if err := removeStaleGroups(own[controller]); err != nil {
			r.Problem = err
		} else {
			r.dirs[controller] = filepath.Join(own[controller], name)
		}
	}
	return r
}

// openUnified enables the controllers of cgroup v2. A group that enables controllers for its children
// cannot contain processes, so the hub moves itself into a leaf. That works only if the hub is the only
// process in its group.
func (r *Root) openUnified(own, name string) error {
	if filepath.Base(own) == prefix+"hub" { // an earlier hub in this process has already moved into the leaf
		own = filepath.Dir(own)
	}
	if err := removeStaleGroups(own); err != nil {
		return err
	}
	members := read(own, "cgroup.procs")
	isRoot := read(own, "cgroup.type") == "" // the rule does not apply there
	if members == strconv.Itoa(os.Getpid()) {
		leaf := filepath.Join(own, prefix+"hub")
		if err := errors.Join(os.MkdirAll(leaf, 0o755), write(leaf, "cgroup.procs", "0")); err != nil {
			return fmt.Errorf("the hub cannot move within its cgroup %s: %w", own, err)
		}
	} else if members != "" && !isRoot {
		return fmt.Errorf("the hub does not have its cgroup %s to itself", own)
	}
	available := strings.Fields(read(own, "cgroup.controllers"))
	var problem error
	for _, controller := range []string{Memory, CPU, PIDs} {
		err := write(own, "cgroup.subtree_control", "+"+controller)
		switch {
		case !slices.Contains(available, controller):
			problem = fmt.Errorf("the controller %s is not delegated to %s", controller, own)
		case err != nil:
			problem = fmt.Errorf("the controller %s cannot be enabled in %s: %w", controller, own, err)
		default:
			r.dirs[controller] = filepath.Join(own, name)
			r.dirs[cpuTime] = filepath.Join(own, name)
		}
	}
	return problem
}

// ownDirs maps each controller to the directory of the process's group. The key "" is for cgroup v2.
func ownDirs(membership, mounts string) map[string]string {
	dirs := map[string]string{}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		for mount := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(mount, " - ")
			mountFields := strings.Fields(before)
			fsFields := strings.Fields(after)
			if len(fields) < 3 || len(mountFields) < 5 || len(fsFields) < 3 {
				continue
			}
			inside, err := filepath.Rel(mountFields[3], fields[2])
			for controller := range strings.SplitSeq(fields[1], ",") {
				mountsController := controller == "" && fsFields[0] == "cgroup2" || fsFields[0] == "cgroup" && slices.Contains(strings.Split(fsFields[2], ","), controller)
				if mountsController && err == nil && filepath.IsLocal(inside) {
					dirs[controller] = filepath.Join(mountFields[4], inside)
				}
			}
		}
	}
	return dirs
}

// removeStaleGroups checks that dir is writable, and removes the groups that killed hubs left in it.
func removeStaleGroups(dir string) error {
	if err := syscall.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("the hub cannot write to its cgroup %s: %w", dir, err)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		owner, ours := strings.CutPrefix(entry.Name(), prefix)
		owner, _, _ = strings.Cut(owner, "-")
		pid, err := strconv.Atoi(owner)
		if !ours || err != nil || pid < 1 || !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			continue
		}
		// A live hub in another PID namespace also looks dead, and its new group is briefly empty. So keep
		// recent groups.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = remove(filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}

// Has reports whether the hub can use a controller.
func (r *Root) Has(controller string) bool { return r.dirs[controller] != "" }

// Version is 1 or 2, or 0 if the hub has no controller.
func (r *Root) Version() int {
	if len(r.dirs) > 0 && r.unified {
		return 2
	}
	return min(len(r.dirs), 1)
}

func remove(dir string) error {
	if err := syscall.Rmdir(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func read(dir, file string) string {
	content, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(content))
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
}
