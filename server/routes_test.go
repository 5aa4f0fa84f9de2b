package server_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"sandhub/server"
	"sandhub/server/hubtest"
	"sandhub/session/wire"
)

func decoded(reply hubtest.Reply) O {
	body := O{}
	_ = json.Unmarshal([]byte(reply.Body), &body)
	body["status"] = reply.Status
	return body
}

func post(h *hubtest.Hub, tool, arguments string, headers ...string) O {
	return decoded(h.HTTP("POST", "/v1/tools/"+tool, strings.NewReader(arguments), headers...))
}

func TestTheDoor(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	same(t, h.HTTP("GET", "/healthz", nil, "Authorization", "").Status, 200)
	for _, path := range []string{"/v1/ws", "/v1/tools", "/metrics", "/v1/workspaces/default/files/a"} {
		expect(t, decoded(h.HTTP("GET", path, nil, "Authorization", "")), O{"status": 401, "error.code": "unauthorized"})
		same(t, h.HTTP("GET", path+"?token=wrong", nil, "Authorization", "").Status, 401)
		same(t, h.HTTP("GET", path, nil, "Origin", "http://other.example").Status, 403)
		same(t, h.HTTP("GET", path, nil, "Origin", "null").Status, 403)
	}
	same(t, h.HTTP("GET", "/v1/tools?token="+hubtest.Token, nil, "Authorization", "", "Origin", h.URL).Status, 200)
	for query, words := range map[string]string{"wrokspace=x": "wrokspace", "cols=wide": "cols", "mode=lisp": "lisp", "frames=x": "binary", "": "WebSocket"} {
		expect(t, decoded(h.HTTP("GET", "/v1/ws?"+query, nil)), O{"status": 400, "error.message": Part(words)})
	}
	lacks(t, h.Log(), hubtest.Token)
}

func TestCallsOverHTTP(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, Options{Direct: true})
	expect(t, post(h, "exec", `{"cmd": "echo hi; exit 3", "stream": true}`), O{"status": 200, "result.exit_code": 3, "result.stdout": "hi\n"})
	expect(t, post(h, "workspace_list", ""), O{"result.workspaces.0.name": "default"})
	for _, c := range []struct {
		tool, arguments, code string
		status                int
	}{
		{"exec", `{}`, "invalid", 400}, {"exec", `[]`, "invalid", 400}, {"exec", `{"cmd": "a"} {}`, "invalid", 400}, {"events", `{}`, "invalid", 400},
		{"exce", `{}`, "unknown_tool", 404}, {"exec?workspace=none", `{"cmd": "true"}`, "not_found", 404},
		{"write", `{"path": "../x", "content": ""}`, "outside_workspace", 403}, {"workspace_create", `{"name": "default"}`, "conflict", 409},
		{"exec", strings.Repeat(" ", wire.MaxMessage+1), "limit", 413},
	} {
		expect(t, post(h, c.tool, c.arguments), O{"status": c.status, "error.code": c.code})
	}
	for range 2 {
		expect(t, post(h, "exec", `{"cmd": "echo x >>n; wc -l <n"}`, "Idempotency-Key", "k"), O{"result.stdout": "1\n"})
	}
	expect(t, decoded(h.HTTP("GET", "/v1/tools", nil)), O{"tools.0.name": "exec", "tools.0.input_schema.required": []string{"cmd"}})
	has(t, h.Log(), "tool=exec workspace=ws-")
	has(t, h.Log(), "outcome=not_found")
}

func TestMetricsAndTheLimitOnSessions(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Server: server.Config{MaxSessions: 1}, Direct: true})
	s.Sh("true")
	s.Refused("unknown_tool", "", "a name of the client's choice")
	expect(t, decoded(h.HTTP("GET", "/v1/ws", nil, "Upgrade", "websocket")), O{"status": 429, "error.message": Part("--max-sessions")})
	page := h.HTTP("GET", "/metrics", nil).Body
	for _, line := range []string{
		`sandhub_calls_total{outcome="ok",tool="exec"} 1`, `sandhub_calls_total{outcome="unknown_tool",tool="other"} 1`, `sandhub_call_seconds_count{tool="exec"} 1`,
		"sandhub_sessions 1", "sandhub_workspaces_running 1", `sandhub_refusals_total{reason="sessions"} 1`, `sandhub_traffic_bytes_total{direction="sent"}`,
	} {
		has(t, page, line)
	}
}

// rawConnection sends the start of a request.
func rawConnection(t *testing.T, h *hubtest.Hub, request string) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(h.URL, "http://")))
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(hubtest.Patience))
	fmt.Fprint(conn, request)
	return conn
}

const authorized = "Host: hub\r\nAuthorization: Bearer " + hubtest.Token + "\r\n"

func TestAClientThatNeverFinishesHoldsUpNobody(t *testing.T) {
	t.Parallel()
	h, s := start(t, Options{Server: server.Config{HeaderTimeout: 100 * time.Millisecond}})
	rawConnection(t, h, "POST /v1/tools/exec HTTP/1.1\r\n"+authorized+"Content-Length: 100\r\n\r\n{")
	rawConnection(t, h, "PUT /v1/workspaces/default/files/half HTTP/1.1\r\n"+authorized+"Content-Length: 100\r\n\r\nsome")
	must(io.ReadAll(rawConnection(t, h, "GET /healthz HTTP/1.1\r\nHo")))
	same(t, s.Sh("echo fine"), "fine\n")
	h.Stop()
	h.Start()
	same(t, h.Session("").Sh("ls -A"), "")
}

func TestAPeerThatAnswersNoPingIsDropped(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, Options{Server: server.Config{PingEvery: 10 * time.Millisecond, PongWithin: time.Second}})
	conn := rawConnection(t, h, "GET /v1/ws HTTP/1.1\r\n"+authorized+
		"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
	in := bufio.NewReader(conn)
	same(t, must(http.ReadResponse(in, nil)).StatusCode, 101) //nolint:bodyclose // it has none
	has(t, string(must(io.ReadAll(in))), "\x89")
	same(t, h.Session("").Sh("sleep 1.5; echo one that answers stays"), "one that answers stays\n")
}
