// Package cgroup limits and measures workspaces with cgroups, v2 or v1, beneath the hub's own.
//
// Commands enter a group by descent: the supervisor's spawning thread joins it, and its other threads
// stay out, so that no limit on processes or processor time can starve them. Version 2 does not
// count memory by thread, so there the supervisor's few megabytes count against the limit too.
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
)

// Limits bound a group. Zero is no limit.
type Limits struct {
	MemoryBytes, PIDs int64
	CPUs              float64
}

// Root is where a hub makes its groups. The zero value makes groups that limit nothing.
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
	r := &Root{dirs: map[string]string{}, unified: own[Memory] == "" && own[""] != ""}
	if r.unified {
		r.Problem = r.openUnified(own[""], name)
		return r
	}
	for _, controller := range []string{Memory, CPU, PIDs, cpuTime} {
		if own[controller] == "" {
			r.Problem = fmt.Errorf("no cgroup has the controller %s", controller)
		} else if err := sweep(own[controller]); err != nil {
			r.Problem = err
		} else {
			r.dirs[controller] = filepath.Join(own[controller], name)
		}
	}
	return r
}

// openUnified moves the hub into a leaf, since a group of version 2 that hands controllers down can
// hold no process. That works only if the hub has its group to itself.
func (r *Root) openUnified(own, name string) error {
	if filepath.Base(own) == prefix+"hub" { // an earlier hub of this process has moved it
		own = filepath.Dir(own)
	}
	if err := sweep(own); err != nil {
		return err
	}
	offered := strings.Fields(read(own, "cgroup.controllers"))
	var problem error
	for _, controller := range []string{Memory, CPU, PIDs} {
		err := write(own, "cgroup.subtree_control", "+"+controller)
		if errors.Is(err, syscall.EBUSY) && read(own, "cgroup.procs") == strconv.Itoa(os.Getpid()) {
			leaf := filepath.Join(own, prefix+"hub")
			err = errors.Join(os.MkdirAll(leaf, 0o755), write(leaf, "cgroup.procs", "0"), write(own, "cgroup.subtree_control", "+"+controller))
		}
		switch {
		case !slices.Contains(offered, controller):
			problem = fmt.Errorf("the controller %s is not delegated to %s", controller, own)
		case err != nil:
			return fmt.Errorf("the hub does not have its cgroup %s to itself: %w", own, err)
		default:
			r.dirs[controller] = filepath.Join(own, name)
			r.dirs[cpuTime] = filepath.Join(own, name)
		}
	}
	return problem
}

// ownDirs returns the directories of a process's groups by controller, with that of version 2 under "".
func ownDirs(membership, mounts string) map[string]string {
	dirs := map[string]string{}
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		for mount := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(mount, " - ")
			place := strings.Fields(before)
			kind := strings.Fields(after)
			if len(fields) < 3 || len(place) < 5 || len(kind) < 3 {
				continue
			}
			inside, err := filepath.Rel(place[3], fields[2])
			for controller := range strings.SplitSeq(fields[1], ",") {
				serves := controller == "" && kind[0] == "cgroup2" || kind[0] == "cgroup" && slices.Contains(strings.Split(kind[2], ","), controller)
				if serves && err == nil && filepath.IsLocal(inside) {
					dirs[controller] = filepath.Join(place[4], inside)
				}
			}
		}
	}
	return dirs
}

// sweep checks that groups can be made in dir, and removes those of hubs that were killed.
func sweep(dir string) error {
	if err := syscall.Access(dir, 2); err != nil {
		return fmt.Errorf("the hub cannot write to its cgroup %s: %w", dir, err)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		owner, ours := strings.CutPrefix(entry.Name(), prefix)
		owner, _, _ = strings.Cut(owner, "-")
		if pid, err := strconv.Atoi(owner); !ours || err != nil || pid < 1 || !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			continue
		}
		// A hub in another process namespace looks dead too, and its new group is empty for a moment.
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
	_ = syscall.Rmdir(filepath.Join(dir, "jobs"))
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
