package hubtest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"nhooyr.io/websocket"

	"sandhub/session/wire"
)

// Object is a JSON object: the arguments of a call, or a message. Tests see the protocol's own
// names, so that they notice when one changes.
type Object map[string]any

// At follows a path of names and indexes, such as files.0.path. It returns nil where that ends.
func (o Object) At(path string) any {
	var value any = map[string]any(o)
	for step := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		if index, err := strconv.Atoi(step); err == nil && index < len(list) {
			value = list[index]
		} else {
			value = object[step]
		}
	}
	return value
}

// Text returns the string at a path, or "".
func (o Object) Text(path string) string {
	text, _ := o.At(path).(string)
	return text
}

// Int returns the number at a path, or 0.
func (o Object) Int(path string) int {
	number, _ := o.At(path).(float64)
	return int(number)
}

// List returns the objects in the array at a path.
func (o Object) List(path string) (objects []Object) {
	list, _ := o.At(path).([]any)
	for _, item := range list {
		objects = append(objects, item.(map[string]any))
	}
	return objects
}

// Session is a WebSocket to a hub, for one goroutine. Every failure ends the test.
type Session struct {
	t     testing.TB
	conn  *websocket.Conn
	last  int
	inbox map[any][]Object
	// tools has the tool of each call that Send has made.
	tools map[any]string
}

// Dial opens a session on the hub at a URL. Unless the query has a token, it sends the admin's.
func Dial(t testing.TB, url, query string) *Session {
	t.Helper()
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: &http.Transport{}}}
	if !strings.Contains(query, "token=") {
		options.HTTPHeader = http.Header{"Authorization": {"Bearer " + Token}}
	}
	conn, _, err := websocket.Dial(t.Context(), url+"/v1/ws?"+query, options) //nolint:bodyclose // the library closes it
	if err != nil {
		t.Fatal(err)
	}
	conn.SetReadLimit(wire.MaxMessage)
	s := &Session{t: t, conn: conn, inbox: map[any][]Object{}, tools: map[any]string{}}
	cleanUp(t, s.Drop)
	return s
}

// Session opens a session with a query, which may be empty.
func (h *Hub) Session(query string) *Session {
	h.t.Helper()
	return Dial(h.t, h.URL, query)
}

// Drop ends the connection as a failing network does.
func (s *Session) Drop() { _ = s.conn.CloseNow() }

// Write sends a frame.
func (s *Session) Write(frame string) {
	s.t.Helper()
	if err := s.conn.Write(context.Background(), websocket.MessageBinary, []byte(frame)); err != nil {
		s.t.Fatal(err)
	}
}

// TryRead returns the next frame, or why there is none.
func (s *Session) TryRead() (frame []byte, binary bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	kind, frame, err := s.conn.Read(ctx)
	return frame, kind == websocket.MessageBinary, err
}

// Read returns the next frame.
func (s *Session) Read() string {
	s.t.Helper()
	frame, _, err := s.TryRead()
	if err != nil {
		s.t.Fatal(err)
	}
	return string(frame)
}

// ReadUntil returns the frames up to the one that completes a text.
func (s *Session) ReadUntil(text string) (seen string) {
	s.t.Helper()
	for !strings.Contains(seen, text) {
		frame, _, err := s.TryRead()
		seen += string(frame)
		if err != nil {
			s.t.Fatalf("no %q in %q: %v", text, seen, err)
		}
	}
	return seen
}

// Send starts a call with the union of the arguments, and returns its id. An argument "key" is its key.
func (s *Session) Send(tool string, arguments ...Object) int {
	s.t.Helper()
	all := Object{}
	for _, some := range arguments {
		maps.Copy(all, some)
	}
	s.last++
	s.tools[s.last] = tool
	call := Object{"id": s.last, "tool": tool, "arguments": all, "key": all["key"]}
	delete(all, "key")
	frame, err := json.Marshal(call)
	if err != nil {
		s.t.Fatal(err)
	}
	s.Write(string(frame))
	return s.last
}

// Cancel cancels a call.
func (s *Session) Cancel(id int) { s.Write(fmt.Sprintf(`{"cancel": %d}`, id)) }

// Next returns the next message with an id, which is an int, a string or nil.
func (s *Session) Next(id any) Object {
	s.t.Helper()
	if number, ok := id.(int); ok {
		id = float64(number)
	}
	for len(s.inbox[id]) == 0 {
		var message Object
		frame := s.Read()
		if err := json.Unmarshal([]byte(frame), &message); err != nil || strings.Contains(frame, "\n") || message["event"] == "output" && len(frame) > 65535 {
			s.t.Fatalf("a message of %d bytes breaks the protocol (%v): %.200s", len(frame), err, frame)
		}
		s.inbox[message["id"]] = append(s.inbox[message["id"]], message)
	}
	message := s.inbox[id][0]
	s.inbox[id] = s.inbox[id][1:]
	return message
}

// Finish returns a call's remaining events, and its last message.
func (s *Session) Finish(id any) (events []Object, last Object) {
	s.t.Helper()
	for last = s.Next(id); last["event"] != nil; last = s.Next(id) {
		events = append(events, last)
	}
	return events, last
}

func (s *Session) answer(id any, field string) Object {
	s.t.Helper()
	_, last := s.Finish(id)
	value, ok := last[field].(map[string]any)
	if !ok {
		s.t.Fatalf("no %s in %.600s", field, fmt.Sprint(last))
	}
	return value
}

// Result returns the result of a call that must succeed.
func (s *Session) Result(id any) Object {
	s.t.Helper()
	result := s.answer(id, "result")
	if err := checkResult(s.tools[id], result); err != nil {
		s.t.Fatalf("the result of %s does not meet its schema: %.1000v", s.tools[id], err)
	}
	return result
}

// Failure returns the error of a call that must fail.
func (s *Session) Failure(id any) Object {
	s.t.Helper()
	return s.answer(id, "error")
}

// Call makes a call that must succeed.
func (s *Session) Call(tool string, arguments ...Object) Object {
	s.t.Helper()
	return s.Result(s.Send(tool, arguments...))
}

// Refused makes a call that must fail with a code, and with a message that holds words.
func (s *Session) Refused(code, words, tool string, arguments ...Object) {
	s.t.Helper()
	Expect(s.t, s.Failure(s.Send(tool, arguments...)), Object{"code": code, "message": Part(words)})
}

// Exec runs a script.
func (s *Session) Exec(script string, more ...Object) Object {
	s.t.Helper()
	return s.Call("exec", append(more, Object{"cmd": script})...)
}

// Sh runs a script that must succeed, and returns its output.
func (s *Session) Sh(script string, more ...Object) string {
	s.t.Helper()
	result := s.Exec(script, more...)
	if result["success"] != true {
		s.t.Fatalf("%.200s gave %.600s", script, fmt.Sprint(result))
	}
	return result.Text("stdout")
}

// Detach starts a process, and returns the argument that names it.
func (s *Session) Detach(script string, more ...Object) Object {
	s.t.Helper()
	return Object{"id": s.Exec(script, append(more, Object{"detach": true})...)["id"]}
}

// Cell runs a cell.
func (s *Session) Cell(code string, more ...Object) Object {
	s.t.Helper()
	return s.Call("kernel_run", append(more, Object{"code": code})...)
}

// Stream joins the data of a stream's output events.
func Stream(events []Object, name string) string {
	var text strings.Builder
	for _, event := range events {
		if event["event"] == "output" && event["stream"] == name {
			text.WriteString(event.Text("data"))
		}
	}
	return text.String()
}
