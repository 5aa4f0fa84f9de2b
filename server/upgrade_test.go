package server_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sandhub/hub/sandbox"
	"sandhub/server/hubtest"
)

// testdata/first-release.sh has made it.
//
//go:embed testdata/first-release.tar.gz
var firstRelease []byte

// leaves maps the path of each plain value in an answer to that value.
func leaves(path string, value any, found O) O {
	switch value := value.(type) {
	case map[string]any:
		for name, each := range value {
			leaves(path+name+".", each, found)
		}
	case []any:
		for i, each := range value {
			leaves(fmt.Sprint(path, i, "."), each, found)
		}
	default:
		found[path[:len(path)-1]] = value
	}
	return found
}

func TestTheFirstReleasesDataOpensWhole(t *testing.T) {
	t.Parallel()
	dir := hubtest.Dir(t)
	unpack := exec.Command("tar", "-C", dir, "-xzp")
	unpack.Stdin = bytes.NewReader(firstRelease)
	must(0, unpack.Run())
	answered := func(tool string) map[string]any {
		var answer struct{ Result map[string]any }
		must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "answers", tool))), &answer))
		return answer.Result
	}
	options := under(t, sandbox.Bwrap)
	options.Hub.DataDir = filepath.Join(dir, "data")
	h, admin := start(t, options)
	s := h.Session("workspace=café")

	same(t, column(admin.Call("workspace_list").List("workspaces"), "name"), "default café offline")
	expect(t, admin.Call("workspace_info", O{"workspace": "offline"}), O{"network": "none"})
	settings := answered("workspace_info")
	delete(settings, "state")
	delete(settings, "usage")
	delete(settings["limits"].(map[string]any), "cpus") // it follows from the machine
	expect(t, s.Call("workspace_info"), leaves("", settings, O{}))
	expect(t, s.Call("history", O{"tool": "exec"}), leaves("", answered("history"), O{}))
	for _, tool := range []string{"tree_list", "skill_list", "token_list"} {
		expect(t, s.Call(tool), leaves("", answered(tool), O{}))
	}
	expect(t, s.Call("tree_diff", O{"name": "side"}), leaves("", answered("tree_diff"), O{}))

	same(t, admin.Sh("cat note"), "in default\n")
	same(t, s.Sh("./run; cat link ~/.rc; od -An -tx1 binary; stat -c %a run; stat -c %Y src/a; rmdir empty; echo more >>src/b"), "ran\none\nhome\n 00 ff\n750\n1000000000\n")
	same(t, s.Sh("cat src/* ~/.rc", O{"tree": "side"}), "one\ntwo\nnew\nside\n")
	expect(t, s.Call("greet", O{"who": "you"}), O{"stdout": "hello you\n"})
	expect(t, s.Cell("'x' in dir()", O{"kernel": "notes"}), O{"value": "False", "restarted": true})
	s.Call("process_wait", O{"id": "p1", "pattern": "started", "since": len("started\n")}, patiently)
	expect(t, s.Call("process_output", O{"id": "p1"}), O{"stdout": "started\nstarted\n", "running": true})
	same(t, s.Detach("true").Text("id"), "p2")

	reader := h.Session("token=" + O(answered("token_create")).Text("token"))
	expect(t, reader.Call("read", O{"paths": []string{"src/a"}}), O{"files.0.content": "one\n"})
	reader.Refused("forbidden", "read-only", "exec", O{"cmd": "true"})

	branch := inNew(h, O{"snapshot": s.Call("snapshot_create")["id"]})
	same(t, branch.Sh("cat src/b"), "gone\nmore\n")
}
