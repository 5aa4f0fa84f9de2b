package mcp_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sandhub/server/hubtest"
)

func TestMain(m *testing.M) { hubtest.Main(m) }

type (
	object = hubtest.Object
	part   = hubtest.Part
)

// agent is the SDK's own client, which speaks the newest protocol.
type agent struct {
	t                 *testing.T
	session           *sdk.ClientSession
	changes, progress atomic.Int64
}

func connect(t *testing.T, h *hubtest.Hub, query string) *agent {
	t.Helper()
	a := &agent{t: t}
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { a.changes.Add(1) },
		ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { a.progress.Add(1) },
	})
	if !strings.Contains(query, "token=") {
		query += "&token=" + hubtest.Token
	}
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	var err error
	if a.session, err = client.Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: h.URL + "/mcp?" + query, HTTPClient: web}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.session.Close() })
	return a
}

func asObject(value any) (decoded object) {
	encoded, _ := json.Marshal(value)
	_ = json.Unmarshal(encoded, &decoded)
	return decoded
}

func (a *agent) call(name string, arguments object) object {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), &sdk.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		a.t.Fatal(err)
	}
	return asObject(result)
}

func (a *agent) says(text any, name string, arguments object) {
	a.t.Helper()
	hubtest.Expect(a.t, a.call(name, arguments), object{"content.0.text": text})
}

func (a *agent) tools() object {
	a.t.Helper()
	list, err := a.session.ListTools(a.t.Context(), nil)
	if err != nil {
		a.t.Fatal(err)
	}
	byName := map[string]*sdk.Tool{}
	for _, tool := range list.Tools {
		byName[tool.Name] = tool
	}
	return asObject(byName)
}

func TestADozenOrSoToolsAreOfferedAndAllOnRequest(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	few := connect(t, h, "").tools()
	all := connect(t, h, "tools=all").tools()
	if len(few) < 12 || len(few) > 20 || len(all) < 35 {
		t.Errorf("%d tools by default, and %d in all", len(few), len(all))
	}
	hubtest.Expect(t, few, object{
		"kernel_restart.name": "kernel_restart", "process_screen.name": "process_screen", "process_close_stdin.name": "process_close_stdin",
		"read.annotations.readOnlyHint": true, "exec.annotations.readOnlyHint": false,
		"exec.inputSchema.properties.cmd": object{"type": "string", "description": "a bash script"},
	})
	hubtest.ExpectOnlyIn(t, all, few, "workspace_create", "batch", "exec.inputSchema.properties.workspace")
	onWebSocket := object{}
	for _, tool := range h.Session("").Call("tools").List("tools") {
		onWebSocket[tool.Text("name")] = map[string]any{"inputSchema": tool["input_schema"]}
	}
	hubtest.ExpectOnlyIn(t, onWebSocket, all, "process_attach", "exec.inputSchema.properties.stream")
	hubtest.Expect(t, all, object{
		"workspace_create.name":                      "workspace_create",
		"exec.inputSchema.properties.workspace.type": "string", "batch.inputSchema.properties.calls.items.properties.arguments.type": "object",
	})
	rejected := regexp.MustCompile(`"type":\[|"oneOf"|"\$comment"|"(additionalProperties|items)":(true|false)|"title":"`)
	for name := range all {
		schema, _ := json.Marshal(all.At(name + ".inputSchema"))
		if found := rejected.Find(schema); found != nil || all.At(name+".inputSchema.anyOf") != nil {
			t.Errorf("the schema of %s has %s", name, found)
		}
	}
}

func TestByDefaultAnAgentCannotLeaveItsWorkspace(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	h.Session("").Call("workspace_create", object{"name": "mine"})
	a := connect(t, h, "workspace=mine")
	a.says("[wrote 1 bytes]", "write", object{"path": "here", "content": "x"})
	h.Session("workspace=mine").Sh("test -e here")
	a.says(part("forbidden: these tools work in one workspace"), "exec", object{"cmd": "true", "workspace": "default"})
	for _, name := range []string{"workspace_create", "batch", "nothing"} {
		if _, err := a.session.CallTool(t.Context(), &sdk.CallToolParams{Name: name}); err == nil || !strings.Contains(err.Error(), "is offered") {
			t.Errorf("%s: %v", name, err)
		}
	}
	connect(t, h, "tools=all").says("here\n[exit code 0]", "exec", object{"cmd": "ls", "workspace": "mine"})
}

func TestByDefaultAnAgentRestoresOnlyItsOwnSnapshots(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	admin := h.Session("")
	foreign := admin.Call("snapshot_create")
	admin.Call("workspace_create", object{"name": "mine"})
	admin.Call("snapshot_create", object{"workspace": "mine", "name": "admins"})
	a := connect(t, h, "workspace=mine")
	a.says(part("cannot name"), "snapshot_create", object{"name": "taken"})
	own := a.call("snapshot_create", nil).Text("structuredContent.id")
	a.call("write", object{"path": "later", "content": "x"})
	for _, other := range []string{foreign.Text("id"), "admins"} {
		a.says(part("its latest is "+own), "snapshot_restore", object{"snapshot": other})
	}
	a.says("[done]", "snapshot_restore", object{"snapshot": own})
	h.Session("workspace=mine").Sh("test ! -e later")
}

func TestAnswersAreTextAndData(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "")
	failed := a.call("exec", object{"cmd": `printf '\033[31mred\033[0m\n'; echo oops >&2; exit 2`})
	hubtest.Expect(t, failed, object{"content.0.text": "red\n[stderr]\noops\n[exit code 2]", "structuredContent.exit_code": 2})
	hubtest.ExpectOnlyIn(t, a.call("exec", object{}), failed, "isError")
	hubtest.Expect(t, a.call("exec", object{"cdm": "true"}), object{"isError": true, "structuredContent.error.code": "invalid", "content.0.text": part("cdm")})
	a.says(part("needs events"), "exec", object{"cmd": "true", "stream": true})
	a.says(part("time limit"), "exec", object{"cmd": "sleep 600", "timeout_ms": 1})
	a.says(part("started the process p1"), "exec", object{"cmd": "echo up; cat", "detach": true})
	a.says(part("up\n[the pattern matched]"), "process_wait", object{"id": "p1", "pattern": "up\n"})
	a.says("up\n[still running]\n[for what follows: {\"since\": 3, \"since_err\": 0}]", "process_output", object{"id": "p1"})
	a.call("write", object{"path": "d/f", "content": "one\ntwo\n"})
	a.says(part("-two\n+2"), "edit", object{"files": []object{{"path": "d/f", "edits": []object{{"old": "two", "new": "2"}}}}})
	a.says("d/f\n1-one\n2:2", "grep", object{"pattern": "2", "context": 1})
	a.says("d/f", "grep", object{"pattern": "one|2", "files_only": true})
	a.says("[no matches]", "grep", object{"pattern": "3"})
	a.says("d/\nd/f (6 bytes)", "list", nil)
	a.says(part("]\n1\tone\n2\t2\n[gone: not_found:"), "read", object{"paths": []string{"d/f", "gone"}})
	a.says("hi\n42", "kernel_run", object{"code": "print('hi')\n42"})
	a.says(part("ZeroDivisionError"), "kernel_run", object{"code": "1/0"})
}

func TestAnswersFitAModelsContextAndSayHowToGoOn(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "")
	a.call("exec", object{"cmd": "seq 200000 > lines; yes $(printf %400s x) | head -5000 > wide; d=deep/$(printf %0100d 0); mkdir -p $d; seq 5000 >$d/f"})
	a.call("skill_save", object{"name": "flood", "description": "Floods.", "cmd": "cat lines; cat lines >&2"})
	for _, c := range []struct {
		tool      string
		arguments object
		says      string
	}{
		{"exec", object{"cmd": "cat lines"}, "stdout is cut; process_output with"},
		{"flood", nil, `"since": 3276} reads the rest`},
		{"exec", object{"cmd": `echo "{\"a\": [$(paste -sd, lines)]}"`, "parse": "json"}, "not parsed: the value is too large"},
		{"kernel_run", object{"code": "for i in range(300): display('x' * 300)"}, "more outputs did not fit"},
		{"grep", object{"pattern": "0$", "glob": "**/deep/**", "context": 20}, "there are more matches"},
		{"kernel_run", object{"code": "'é' * 500000"}, "bytes cut"},
		{"read", object{"paths": []string{"lines", "wide"}}, `go on with "offset"`},
		{"grep", object{"pattern": "x", "context": 100}, "there are more matches"},
	} {
		answer := a.call(c.tool, c.arguments)
		data, _ := json.Marshal(answer["structuredContent"])
		if text := answer.Text("content.0.text"); len(text) > 100<<10 || len(data) > 100<<10 || !strings.Contains(text, c.says) || strings.Contains(text, "\uFFFD") {
			t.Errorf("%s gave %d bytes of text and %d of data: %.200s", c.tool, len(text), len(data), text)
		}
		if notes := fmt.Sprint(answer.At("structuredContent.notes")); !strings.Contains(notes, c.says) && c.says != "bytes cut" {
			t.Errorf("the structured form of %s advises only %s", c.tool, notes)
		}
	}
	page := regexp.MustCompile(`(\d+)\n\[lines is cut here; go on with "offset": (\d+)\]$`).FindStringSubmatch(a.call("read", object{"paths": []string{"lines"}, "offset": 7}).Text("content.0.text"))
	var last int
	_, _ = fmt.Sscan(page[1], &last)
	a.says(part(fmt.Sprintf("]\n%[1]d\t%[1]d", last+1)), "read", object{"paths": []string{"lines"}, "offset": json.Number(page[2]), "limit": 1})
	if whole := a.call("exec", object{"cmd": "cat lines", "max_bytes": 2 << 20}).Text("structuredContent.stdout"); strings.Count(whole, "\n") != 200000 {
		t.Errorf("max_bytes gave only %d bytes", len(whole))
	}
}

func TestALongBatchKeepsEveryAnswer(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "tools=all")
	call := func(tool string, arguments object) object { return object{"tool": tool, "arguments": arguments} }
	calls := slices.Repeat([]object{call("exec", object{"cmd": "seq 300000 | tee f", "max_bytes": 5000})}, 90)
	calls = append(calls, call("read", object{"paths": []string{"f"}, "limit": 1000}), call("exec", object{"cmd": "echo boom; exit 3"}))
	answer := a.call("batch", object{"calls": calls})
	hubtest.Expect(t, answer.List("structuredContent.answers")[0], object{"result.truncated": true, "result.cut": nil})
	hubtest.Expect(t, answer, object{
		"structuredContent.answers.90.result.files.0.content": part("bytes cut"), "structuredContent.answers.90.result.files.0.truncated": true,
		"structuredContent.answers.91.result.stdout": "boom\n",
	})
	if size := len(answer.Text("content.0.text")); size > 60<<10 {
		t.Errorf("the text has %d bytes", size)
	}
}

// blankPNG returns an image in base64.
func blankPNG(width, height int) string {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, height)))
	return base64.StdEncoding.EncodeToString(encoded.Bytes())
}

func TestReadGivesPicturesThatAModelAccepts(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "")
	a.call("write", object{"path": "wide.png", "content": blankPNG(9408, 600), "encoding": "base64"})
	a.call("exec", object{"cmd": "head -c 100 wide.png >cut.png"})
	answer := a.call("read", object{"paths": []string{"wide.png", "cut.png"}})
	hubtest.Expect(t, answer, object{"content.0.text": part("9408 by 600 pixels]\n[cut.png: this picture cannot be shown"), "content.2": nil})
	size, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(answer.Text("content.1.data"))))
	if size.Width != 1568 || size.Height != 100 {
		t.Errorf("the picture has %d by %d pixels: %v", size.Width, size.Height, err)
	}
}

func TestALongCallAnswersEarlyAndGoesOn(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "")
	a.call("kernel_run", object{"code": "import os"})
	const gate = "until [ -e go ]; do sleep 0.01; done; rm go"
	for tool, c := range map[string]struct{ field, code, rest string }{
		"exec":       {"cmd", gate + "; echo late; exit 3", "late\n[exit code 3]"},
		"kernel_run": {"code", "os.system('" + gate + "'); print('late'); 42", "late\n42"},
	} {
		early := a.call(tool, object{c.field: c.code, "answer_after_ms": 3000})
		hubtest.Expect(t, early, object{"structuredContent.running": true, "content.0.text": part("process_wait"), "structuredContent.notes.0": part("process_wait")})
		a.call("write", object{"path": "go", "content": ""})
		a.says(c.rest, "process_wait", object{"id": early.At("structuredContent.id"), "timeout_ms": 600000})
	}
}

func TestPlotsAreImagesAndFalseOnesAreLeftOut(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "")
	a.call("kernel_run", object{"code": "class P:\n  def __init__(self, data): self.data = data\n  def _repr_png_(self): return self.data"})
	plot := a.call("kernel_run", object{"code": fmt.Sprintf("import base64; P(base64.b64decode(%q))", blankPNG(1, 1))})
	hubtest.Expect(t, plot, object{"content.0.text": part("[image 1]"), "content.1": object{"type": "image", "mimeType": "image/png", "data": blankPNG(1, 1)}})
	hubtest.ExpectOnlyIn(t, a.call("kernel_run", object{"code": "1"}), plot, "structuredContent")
	hubtest.Expect(t, a.call("kernel_run", object{"code": `P(b"text")`}), object{"content.1": nil, "content.0.text": part("left out")})
}

func TestSkillsAppearAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	a := connect(t, h, "")
	other := h.Session("")
	hubtest.Eventually(t, "the client was told", func() bool {
		other.Call("skill_save", object{"name": "greet", "description": "Greets.", "cmd": `echo "$stream"`, "params": object{"stream": "a word"}})
		_ = a.tools()
		return a.changes.Load() > 0
	})
	hubtest.Expect(t, a.tools(), object{"greet.inputSchema.properties": object{"stream": object{"type": "string", "description": "a word"}}})
	a.says("hello\n[exit code 0]", "greet", object{"stream": "hello"})
	before := a.tools()
	other.Call("skill_delete", object{"name": "greet"})
	hubtest.ExpectOnlyIn(t, before, a.tools(), "greet")
}

func TestALongCallReportsProgressAndACancelKillsIt(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	a := connect(t, h, "")
	other := h.Session("")
	var calling sync.WaitGroup
	defer calling.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	params := &sdk.CallToolParams{Name: "exec", Arguments: object{"cmd": "flock lock sh -c 'touch held; sleep 600'", "timeout_ms": 600000}}
	params.SetProgressToken("mine")
	calling.Go(func() { _, _ = a.session.CallTool(ctx, params) })
	hubtest.Eventually(t, "progress came", func() bool { return a.progress.Load() > 0 })
	other.Sh("until [ -e held ]; do sleep 0.01; done")
	cancel()
	other.Sh("flock lock true")
}

func TestTheRouteRefusesWhatIsWrong(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	post := func(query, body string, headers ...string) hubtest.Reply {
		return h.HTTP("POST", "/mcp"+query, strings.NewReader(body), slices.Concat([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers)...)
	}
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for words, c := range map[string]struct {
		reply  hubtest.Reply
		status int
	}{
		"token":        {post("", list, "Authorization", "Bearer wrong"), 401},
		"a page from":  {post("", list, "Origin", "http://example.com"), 403},
		`use \"all\"`:  {post("?tools=some", list), 400},
		"no workspace": {post("?workspace=none", list), 200},
		"malformed":    {post("", "{"), 400},
		"kernel_run":   {post("", list, "Host", "behind-a-proxy.example.com"), 200},
	} {
		if c.reply.Status != c.status || !strings.Contains(c.reply.Body, words) {
			t.Errorf("got %d %.200s, want %d and %s", c.reply.Status, c.reply.Body, c.status, words)
		}
	}
}

func TestAReadOnlyTokenIsOfferedOnlyWhatReads(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := h.Session("")
	s.Call("workspace_create", object{"name": "mine"})
	s.Sh("touch here", object{"workspace": "mine"})
	a := connect(t, h, "token="+s.Call("token_create", object{"workspace": "mine", "read_only": true}).Text("token"))
	hubtest.Expect(t, a.tools(), object{"port_list.annotations.readOnlyHint": true})
	hubtest.ExpectOnlyIn(t, connect(t, h, "").tools(), a.tools(), "exec", "write")
	a.says("here (0 bytes)", "list", nil)
	a.says(part("forbidden"), "exec", object{"cmd": "true"})
}

func TestADiffLosesOnlyWholeFilesToTheBudget(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	s := h.Session("")
	a := connect(t, h, "tools=all")
	s.Call("tree_create", object{"name": "trial"})
	s.Sh("echo one >a; seq 30000 >'é long'; echo two >z", object{"tree": "trial"})
	for path, answer := range map[string]object{
		"structuredContent":                  a.call("tree_diff", object{"name": "trial"}),
		"structuredContent.answers.0.result": a.call("batch", object{"calls": []object{{"tool": "tree_diff", "arguments": object{"name": "trial"}}}}),
	} {
		hubtest.Expect(t, answer, object{path + ".truncated": true, path + ".skipped.0.path": "é long", "content.0.text": part("é long")})
		if got := s.Sh("git apply; cat *; rm *", object{"stdin": answer.Text(path + ".diff")}); got != "one\ntwo\n" {
			t.Errorf("the patch made %q", got)
		}
	}
}

func TestPagesOfAListMissNothingThatTheBudgetCuts(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	h.Session("").Sh("seq -f '%0200.0f' 500 | xargs touch")
	a := connect(t, h, "")
	seen := 0
	for page := (object{"truncated": true}); page["truncated"] == true; seen += len(page.List("entries")) {
		page = a.call("list", object{"after": page["next"]}).At("structuredContent").(map[string]any)
	}
	if seen != 500 {
		t.Errorf("the pages had %d entries", seen)
	}
}

func TestAHugeParsedValueIsLeftOutUndecoded(t *testing.T) {
	t.Parallel()
	a := connect(t, hubtest.Start(t), "tools=all")
	a.says(part("too large"), "exec", object{"cmd": `yes '{"a":0}' | head -n 400000`, "parse": "jsonl", "max_bytes": 10})
}
