package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretReachesTheDiskThroughNoWrapper(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	inBatch := O{"key": "batch", "calls": []O{{"tool": "exec", "arguments": O{"cmd": "true"}}, {"tool": "token_create"}}}
	secrets := []string{s.Call("token_create", O{"key": "plain"}).Text("token"), s.Call("batch", inBatch).Text("answers.1.result.token")}
	same(t, s.Call("batch", inBatch).Text("answers.1.result.token"), secrets[1])
	harmless := O{"key": "harmless", "calls": []O{{"tool": "exec", "arguments": O{"cmd": "echo $RANDOM$RANDOM"}}}}
	printed := s.Call("batch", harmless).Text("answers.0.result.stdout")
	h.Stop()
	for _, path := range must(filepath.Glob(h.Core.DataDir() + "/sandhub.db*")) {
		for _, secret := range secrets {
			lacks(t, string(must(os.ReadFile(path))), secret)
		}
	}
	h.Start()
	s = h.Session("")
	s.Refused("unavailable", "will not run again", "batch", inBatch)
	same(t, s.Call("batch", harmless).Text("answers.0.result.stdout"), printed)
}

func TestATerminalEndsWithItsToken(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	token := s.Call("token_create")
	h.Session("mode=pty&token=" + token.Text("token")).Write(sleeper("7611") + "\n")
	awaitSleepers(t, "7611", 1)
	s.Call("token_revoke", O{"id": token["id"]})
	awaitSleepers(t, "7611", 0)
	expect(t, s.Call("process_wait", O{"id": "p1"}, patiently), O{"running": false})
}

func TestAReadOnlyTokenStartsNothing(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	reader := h.Session("token=" + s.Call("token_create", O{"read_only": true}).Text("token"))
	expect(t, reader.Call("kernel_variables"), O{"variables": []O{}})
	expect(t, reader.Call("kernel_list"), O{"kernels": []O{}})
	reader.Refused("not_found", "j1", "process_output", O{"id": "j1"})

	s.Cell("x = 1")
	expect(t, reader.Call("kernel_variables"), O{"variables.0.name": "x"})
	process := s.Detach("echo ran >>runs; echo ran; sleep 600")
	s.Call("process_wait", process, patiently, O{"pattern": "ran"})
	for range 2 {
		s.Call("workspace_stop")
		expect(t, read(reader, "runs"), O{"content": "ran\n"})
		expect(t, reader.Call("process_output", process), O{"stdout": "ran\n", "running": false})
		expect(t, reader.Call("kernel_variables"), O{"variables": []O{}})
		expect(t, reader.Call("kernel_list"), O{"kernels.0.state": "dead"})
	}
	expect(t, s.Call("process_list"), O{"processes.0.running": true, "processes.0.restarts": 1, "processes.1": nil})
	s.Call("process_wait", process, patiently, O{"pattern": "ran"})
	expect(t, reader.Call("process_output", process), O{"stdout": "ran\nran\n", "running": true})
	expect(t, s.Cell("1"), O{"restarted": true})
}

func TestATokenIsNeverWiderThanAsked(t *testing.T) {
	t.Parallel()
	h, s := start(t)
	s.Call("tree_create", O{"name": "trial"})
	for _, tree := range []string{"trial", "main"} {
		s.Refused("invalid", "whole workspace", "token_create", O{"tree": tree})
	}
	expect(t, s.Call("batch", O{"tree": "trial", "calls": []O{{"tool": "token_create"}}}), O{"answers.0.error.code": "invalid"})
	same(t, h.HTTP(http.MethodPost, "/v1/tools/token_create?tree=trial", nil).Status, http.StatusBadRequest)
	expect(t, s.Call("token_list"), O{"tokens": []O{}})
}

func TestNoFileToolShowsADeniedPath(t *testing.T) {
	t.Parallel()
	h, s := start(t, withPolicy("deny_paths: [.env, private/keys]"))
	s.Call("tree_create", O{"name": "trial"})
	trial := h.Session("tree=trial")
	trial.Sh(`e=.en k=key; mkdir -p private/${k}s; echo HIDDEN | tee ${e}v >private/${k}s/HIDDEN; ln -s ${e}v link; echo shown >open`)

	diff := s.Call("tree_diff", O{"name": "trial"})
	expect(t, diff, O{"diff": Part("+shown"), "truncated": true, "skipped.0.path": ".env", "skipped.0.reason": Part("policy")})
	lacks(t, diff.Text("diff"), "HIDDEN")
	// The answer is the same whether a denied file matches or not.
	for _, pattern := range []string{"HIDDEN", "absent"} {
		found := trial.Call("grep", O{"pattern": pattern, "limit": 1})
		expect(t, found, O{"matches": []O{}, "truncated": false})
		same(t, column(found.List("skipped"), "path"), ".env private/keys")
	}
	lacks(t, column(trial.Call("list").List("entries"), "path"), "HIDDEN")
	expect(t, read(trial, "link"), O{"error.code": "refused"})
	same(t, h.HTTP(http.MethodGet, "/v1/workspaces/default/files/link?tree=trial", nil).Status, http.StatusForbidden)
	same(t, h.HTTP(http.MethodPut, "/v1/workspaces/default/files/link?tree=trial", strings.NewReader("x")).Status, http.StatusForbidden)
	trial.Refused("refused", "private/keys", "move", O{"from": "private", "to": "public"})
	trial.Refused("refused", "private/keys", "remove", O{"path": "private", "recursive": true})
}
