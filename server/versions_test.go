package server_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// versioner numbers the states of a workspace in a storm, takes snapshots of them, restores those, and branches from them.
type versioner struct {
	*storm
	workspace string
	// dirs has one directory in each part of the tree.
	dirs   string
	random *rand.Rand

	number int
	kept   []version
}

type version struct {
	number   int
	snapshot string
	// hasKernel says that the snapshot has the variable "number".
	hasKernel bool
}

func (v *versioner) run(ctx context.Context) {
	for ctx.Err() == nil {
		if !v.write() {
			continue
		}
		v.snapshot()
		if len(v.kept) == 0 {
			continue
		}
		chosen := v.kept[v.random.IntN(len(v.kept))]
		switch v.random.IntN(5) {
		case 0, 1:
			v.restore(chosen)
		case 2, 3:
			v.branch(chosen)
		default:
			v.post(v.workspace, []string{"workspace_pause", "workspace_stop"}[v.random.IntN(2)], O{})
		}
		v.kept = v.kept[max(0, len(v.kept)-3):]
		v.deleteOthers()
	}
}

// write makes the next version. Each renames a directory, removes a file, and adds one.
func (v *versioner) write() bool {
	v.number++
	script := fmt.Sprintf(`for dir in %s; do mkdir -p $dir/old; mv $dir/new $dir/old; rm -rf $dir/old; mkdir $dir/new && echo %d >$dir/new/%[2]d || exit; done; echo wrote %[2]d`, v.dirs, v.number)
	if v.post(v.workspace, "exec", O{"cmd": script})["success"] != true {
		return false
	}
	v.checkRecord(fmt.Sprint("wrote ", v.number, "\n"))
	return v.post(v.workspace, "kernel_run", O{"code": fmt.Sprint("number = ", v.number)})["status"] == "ok"
}

// checkRecord looks at the latest command. Only a kill of the hub may have lost its record.
func (v *versioner) checkRecord(printed string) {
	hub := v.current()
	if v.post(v.workspace, "exec", O{"cmd": "cat", "stdin": printed})["success"] != true {
		return
	}
	record := v.post(v.workspace, "call_get", O{"call": v.post(v.workspace, "history", O{"tool": "exec", "limit": 1}).Text("calls.0.call")})
	if record != nil && v.current() == hub && record.Text("result.stdout") != printed {
		v.t.Errorf("the record of a command that printed %q is %v", printed, record)
	}
}

func (v *versioner) snapshot() {
	taken := v.post(v.workspace, "snapshot_create", O{})
	if taken != nil {
		v.kept = append(v.kept, version{v.number, taken.Text("id"), taken["lost"] == nil})
		v.post(v.workspace, "snapshot_update", O{"snapshot": taken["id"], "warm": v.random.IntN(2)})
	}
}

func (v *versioner) restore(chosen version) {
	if v.post(v.workspace, "snapshot_restore", O{"snapshot": chosen.snapshot}) == nil {
		v.check("a restore with no answer", v.workspace, version{number: v.number}, version{number: chosen.number})
		return
	}
	v.check("a restore", v.workspace, chosen)
}

func (v *versioner) branch(chosen version) {
	name := v.workspace + "-branch"
	v.post("default", "workspace_delete", O{"workspace": name})
	if v.post("default", "workspace_create", O{"name": name, "snapshot": chosen.snapshot}) != nil {
		v.check("a branch", name, chosen)
	}
}

// check wants a workspace to be wholly one of some versions.
func (v *versioner) check(what, workspace string, allowed ...version) {
	found := v.post(workspace, "exec", O{"cmd": "for dir in " + v.dirs + "; do (cd $dir && grep -r .); done"})
	if found == nil {
		return
	}
	matches := func(each version) bool {
		return found.Text("stdout") == strings.Repeat(fmt.Sprintf("new/%d:%[1]d\n", each.number), len(strings.Fields(v.dirs)))
	}
	if !slices.ContainsFunc(allowed, matches) {
		v.t.Errorf("after %s, %s has %v, and should be one of %v", what, workspace, found, allowed)
	}
	cell := v.post(workspace, "kernel_run", O{"code": "number"})
	lossReported := cell["restarted"] == true && cell["restored"] == nil
	if cell["status"] == "ok" && len(allowed) == 1 && cell.Text("value") != fmt.Sprint(allowed[0].number) || cell["status"] == "error" && allowed[0].hasKernel && !lossReported {
		v.t.Errorf("after %s, the kernel of %s gives %v, and should have %v", what, workspace, cell, allowed)
	}
	v.locked(func() { v.answers[what]++ })
}

// deleteOthers deletes the workspace's snapshots that are not kept, also those whose answer was lost.
func (v *versioner) deleteOthers() {
	id := v.post(v.workspace, "workspace_info", O{}).Text("id")
	for _, each := range v.post("default", "snapshot_list", O{}).List("snapshots") {
		isKept := slices.ContainsFunc(v.kept, func(kept version) bool { return kept.snapshot == each.Text("id") })
		if each.Text("workspace") == id && !isKept {
			v.post("default", "snapshot_delete", O{"snapshot": each["id"]})
		}
	}
}

// finish checks the last snapshots on a calm hub, and deletes all that it has made.
func (v *versioner) finish() {
	for _, each := range v.kept {
		before := v.count("a branch")
		if v.branch(each); v.count("a branch") == before {
			v.t.Errorf("%v cannot be used", each)
		}
	}
	v.kept = nil
	v.deleteOthers()
	for _, name := range []string{v.workspace, v.workspace + "-branch"} {
		v.post("default", "workspace_delete", O{"workspace": name})
	}
}
