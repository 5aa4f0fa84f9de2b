package server_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sandhub/server/hubtest"
)

func withRecords(t *testing.T, limitMB int64) *hubtest.Hub {
	options := Options{}
	options.Hub.RecordsMB = &limitMB
	return hubtest.Start(t, options)
}

// latestCall names the newest call of a tool.
func latestCall(s *hubtest.Session, tool string) O {
	return O{"call": s.Call("history", O{"tool": tool, "limit": 1}).Text("calls.0.call")}
}

// contentOf joins the files that match a glob.
func contentOf(glob string) (all string) {
	for _, name := range must(filepath.Glob(glob)) {
		all += string(must(os.ReadFile(name)))
	}
	return all
}

func TestARecordOutlastsARestart(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Call("write", O{"path": "a", "content": "one\n"})
	s.Call("edit", edits(edit("a", "one", "two")))
	s.Finish(s.Send("kernel_run", O{"code": "print('out'); display('shown'); 6 * 7", "stream": true}))
	s.Refused("not_found", "nope", "remove", O{"path": "nope"})
	s.Call("process_wait", s.Detach("echo last; exit 6"), patiently)
	h.Stop()
	h.Start()
	s = h.Session("")
	expect(t, s.Call("call_get", latestCall(s, "edit")), O{"running": false, "result.files.0.diff": Part("+two")})
	expect(t, s.Call("call_get", latestCall(s, "remove")), O{"arguments.path": "nope", "error.message": Part("nope")})
	expect(t, s.Call("call_get", latestCall(s, "exec")), O{"exit_code": 6, "output.stdout": "last\n"})
	events, last := s.Finish(s.Send("call_attach", latestCall(s, "kernel_run")))
	same(t, hubtest.Stream(events, "stdout"), "out\n")
	expect(t, last, O{"result.result.stdout": "out\n", "result.result.value": "42", "result.result.outputs.0.data": O{"text/plain": "'shown'"}})
	expect(t, s.Call("workspace_info"), O{"state": "stopped"})
	s.Refused("not_found", "history", "call_get", O{"call": "call-1"})
}

func TestAnyClientFollowsARunningCallFromAnyEvent(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("mkfifo gate")
	running := s.Send("exec", O{"cmd": "echo first; cat gate", "stream": true})
	expect(t, s.Next(running), O{"seq": 1, "data": "first\n"})
	other := h.Session("")
	call := latestCall(other, "exec")
	expect(t, other.Call("call_get", call), O{"running": true, "result": nil})
	whole := other.Send("call_attach", call)
	rest := other.Send("call_attach", call, O{"since": 1})
	expect(t, other.Next(whole), O{"seq": 1, "data": "first\n"})
	s.Sh("echo second >gate")
	expect(t, other.Next(rest), O{"seq": 2, "data": "second\n"})
	expect(t, other.Result(rest), O{"running": false, "result.stdout": "first\nsecond\n"})
}

func TestNoSecretReachesTheRecords(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	const secret = "hunter2"
	s.Sh("cat >/dev/null # marker", O{"env": O{"A": secret}, "stdin": secret})
	s.Call("process_write", s.Detach("cat >/dev/null"), O{"data": secret})
	s.Call("batch", O{"calls": []O{{"tool": "exec", "arguments": O{"cmd": "true", "env": O{"A": secret}}}}})
	s.Call("workspace_update", O{"env": O{"A": secret}})
	s.Refused("invalid", "", "exec", O{"cmd": "true", "enw": O{"A": secret}})
	s.Refused("invalid", "", "exec", O{"cmd": "true", "env": O{"A=" + secret: ""}})
	cell := s.Send("kernel_run", O{"code": "len(input())", "allow_input": true, "stream": true})
	expect(t, s.Next(cell), O{"event": "input_request"})
	s.Call("kernel_input", O{"text": secret})
	s.Finish(cell)
	token := s.Call("token_create").Text("token")
	h.Stop()
	stored := contentOf(h.Core.DataDir() + "/records/*/*")
	has(t, stored, "marker")
	lacks(t, stored, secret)
	lacks(t, stored, token)
}

func TestARecordShowsATokenOnlyWhatItCouldAskFor(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh("echo private >~/file; echo public")
	s.Call("read", O{"paths": []string{"~/file"}, "anywhere": true})
	s.Call("workspace_update", O{"limits": O{"pids": 400}})
	reader := h.Session("token=" + s.Call("token_create", O{"read_only": true}).Text("token"))
	writer := h.Session("token=" + s.Call("token_create").Text("token"))
	withheld := O{"missing": "withheld", "result": nil, "arguments": nil}
	expect(t, reader.Call("call_get", latestCall(s, "exec")), O{"result.stdout": "public\n"})
	expect(t, reader.Call("call_get", latestCall(s, "read")), withheld)
	expect(t, reader.Call("call_attach", latestCall(s, "read")), withheld)
	expect(t, writer.Call("call_get", latestCall(s, "read")), O{"result.files.0.content": "private\n"})
	expect(t, writer.Call("call_get", latestCall(s, "workspace_update")), withheld)
	inNew(h, nil).Refused("not_found", "no call", "call_get", latestCall(s, "exec"))
}

func TestRecordsKeepToTheirBound(t *testing.T) {
	t.Parallel()
	for _, limitMB := range []int64{0, 1} {
		h := withRecords(t, limitMB)
		s := inNew(h, O{"name": "busy"})
		s.Sh("echo oldest")
		oldest := latestCall(s, "exec")
		for range 30 {
			s.Sh("seq 20000")
		}
		expect(t, s.Call("call_get", oldest), O{"summary": "echo oldest", "exit_code": 0, "missing": "dropped"})
		newest := s.Call("call_get", latestCall(s, "exec"))
		same(t, newest["result"] != nil, limitMB > 0)
		records := h.Core.DataDir() + "/records/*/*"
		if size := int64(len(contentOf(records))); size > limitMB<<20 {
			t.Errorf("the records take %d bytes under a limit of %d MiB", size, limitMB)
		}
		h.Session("").Call("workspace_delete", O{"workspace": "busy"})
		eventually(t, "the records go with their workspace", func() bool { return len(must(filepath.Glob(records))) == 0 })
	}
}

func TestACrashLeavesItsCallsInTheHistory(t *testing.T) {
	t.Parallel()
	binary, data := hubtest.Build(t), filepath.Join(hubtest.Dir(t), "data")
	first := hubtest.Serve(t, binary, data)
	s := hubtest.Dial(t, first.URL, "")
	finished := O{"key": "k", "cmd": "echo >>count; echo kept", "stream": true}
	s.Finish(s.Send("exec", finished))
	s.Send("exec", O{"cmd": sleeper("7901")})
	awaitSleepers(t, "7901", 1)
	expect(t, s.Call("history"), O{"calls.0.running": true})
	first.Stop(syscall.SIGKILL)

	s = hubtest.Dial(t, hubtest.Serve(t, binary, data).URL, "")
	expect(t, s.Call("history"), O{"calls.0.error": "unavailable", "calls.0.running": nil})
	events, _ := s.Finish(s.Send("exec", finished))
	same(t, hubtest.Stream(events, "stdout"), "kept\n")
	same(t, s.Sh("wc -l <count"), "1\n")
}

func TestAReplayOverHTTPHasTheOutput(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Finish(s.Send("exec", O{"key": "k", "cmd": "echo streamed", "stream": true}))
	has(t, h.HTTP("POST", "/v1/tools/exec", strings.NewReader(`{"cmd": "echo streamed", "stream": true}`), "Idempotency-Key", "k").Body, `"stdout":"streamed\n"`)
}

func TestHistoryHasFiltersAndSearchesWholeCommands(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Sh(": " + strings.Repeat("x", 3000) + " needle")
	s.Exec("exit 3")
	s.Refused("not_found", "", "remove", O{"path": "nope"})
	h.Session("token="+s.Call("token_create", O{"name": "agent"}).Text("token")).Call("exec", O{"cmd": []string{"echo", "a b", "$x"}})
	expect(t, s.Call("history", O{"search": "NEEDLE"}), O{"calls.0.summary": Part("xxx…"), "calls.1": nil})
	same(t, column(s.Call("history", O{"failed": true}).List("calls"), "tool"), "remove exec")
	expect(t, s.Call("history", O{"by": "agent"}), O{"calls.0.summary": "echo 'a b' '$x'", "calls.1": nil})
}

func TestABusyNeighbourChangesNoAnswer(t *testing.T) {
	t.Parallel()
	h := withRecords(t, 0)
	quiet, busy := inNew(h, nil), inNew(h, nil)
	keyed := O{"key": "k", "cmd": "seq 1000", "tail": 1}
	job := quiet.Call("exec", keyed)
	for n := range 20 {
		busy.Exec("yes 0123456789abcde | head -c 4M", O{"key": fmt.Sprint(n), "max_bytes": 4<<20 - 1})
	}
	expect(t, quiet.Call("exec", keyed), O{"id": job["id"]})
	expect(t, quiet.Call("process_output", O{"id": job["id"]}), O{"stdout": Part("\n500\n"), "dropped": 0})
}

func TestFoldersAreMadeAndDownloaded(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Call("mkdir", O{"path": "top/empty"})
	s.Sh("echo text >top/é.txt; ln -s /etc/passwd top/link")
	s.Refused("outside_workspace", "", "mkdir", O{"path": "../out"})
	body := h.HTTP("GET", "/v1/workspaces/default/files/top?archive=zip", nil).Body
	archive := must(zip.NewReader(strings.NewReader(body), int64(len(body))))
	same(t, string(must(fs.ReadFile(archive, "é.txt"))), "text\n")
	same(t, string(must(fs.ReadFile(archive, "link"))), "/etc/passwd")
	same(t, must(fs.Stat(archive, "empty")).IsDir(), true)
}

func TestAnUpdateKeepsTheVariablesThatItNames(t *testing.T) {
	t.Parallel()
	s := inNew(hubtest.Start(t), O{"env": O{"A": "1", "B": "2"}})
	expect(t, s.Call("workspace_update", O{"env": O{"C": "3"}, "keep_env": []string{"A", "UNSET"}}), O{"env_names": []string{"A", "C"}})
	same(t, s.Sh("echo $A$B$C"), "13\n")
}
