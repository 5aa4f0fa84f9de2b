package files

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"sandhub/session/wire"
)

// Operation names something that a tree can do.
type Operation string

// The operations. Those that are tools use the tool's JSON for their arguments and result.
const (
	Read     Operation = "read"
	Write    Operation = "write"
	Edit     Operation = "edit"
	Grep     Operation = "grep"
	List     Operation = "list"
	Move     Operation = "move"
	Remove   Operation = "remove"
	Watch    Operation = "watch"
	Upload   Operation = "upload"
	Download Operation = "download"
	Pack     Operation = "download_archive"
	Unpack   Operation = "upload_archive"
	Stat     Operation = "stat"
	Mkdir    Operation = "mkdir"
	Copy     Operation = "copy"
	Diff     Operation = "diff"
)

// A connection carries one operation: a line with the request, lines with events, and a line with the
// result or the error. An upload's bytes follow the request. A download's bytes follow the result.
// Closing the connection cancels the operation.
type request struct {
	Operation Operation       `json:"operation"`
	Arguments json.RawMessage `json:"arguments"`
	Deny      []string        `json:"deny"`
	Anywhere  bool            `json:"anywhere"`
}

type response struct {
	Ready  bool            `json:"ready,omitempty"`
	Event  json.RawMessage `json:"event,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *wire.Error     `json:"error,omitempty"`
}

// exchange is the server's end of a connection.
type exchange struct {
	in        *bufio.Reader
	out       io.Writer
	operation Operation
	anywhere  bool
	// file, if an operation sets it, is served after the result, and closed.
	file openFile
	// stream, if an operation sets it, is sent after the result in chunks, whose end says that it is whole.
	stream    func(io.Writer) error
	closeView func()
}

type handler func(t *Tree, x *exchange, arguments []byte) (any, error)

var handlers = map[Operation]handler{
	Read: unary((*Tree).read), Write: unary((*Tree).write), Edit: unary((*Tree).edit),
	Grep: unary((*Tree).grep), List: unary((*Tree).list), Move: unary((*Tree).move),
	Remove: unary((*Tree).remove), Copy: unary((*Tree).copy), Diff: unary((*Tree).diff),
	Watch: streaming((*Tree).watch), Upload: streaming((*Tree).upload), Download: streaming((*Tree).download),
	Pack: streaming((*Tree).pack), Unpack: streaming((*Tree).receiveArchive), Stat: unary((*Tree).stat), Mkdir: unary((*Tree).mkdir),
}

func streaming[A, R any](run func(*Tree, *exchange, A) (R, error)) handler {
	return func(t *Tree, x *exchange, encoded []byte) (any, error) {
		var arguments A
		if err := json.Unmarshal(encoded, &arguments); err != nil {
			return nil, err
		}
		if !x.anywhere || x.operation == Read { // a read takes a view for each of its files
			return run(t, x, arguments)
		}
		view, err := t.reaching(x.operation, arguments, wire.Paths(arguments))
		if err != nil {
			return nil, err
		}
		x.closeView = view.closeView
		return run(view, x, arguments)
	}
}

func unary[A, R any](run func(*Tree, context.Context, A) (R, error)) handler {
	return streaming(func(t *Tree, x *exchange, arguments A) (R, error) { return run(t, x.untilClosed(), arguments) })
}

// untilClosed returns a context that is cancelled when the connection closes. It discards all further input.
func (x *exchange) untilClosed() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, x.in)
	}()
	return ctx
}

func (x *exchange) emit(event any) error {
	return json.NewEncoder(x.out).Encode(map[string]any{"event": event})
}

// Serve performs one operation for Call, and closes conn.
func (t *Tree) Serve(conn io.ReadWriteCloser) {
	defer conn.Close()
	x := &exchange{in: bufio.NewReader(conn), out: conn, closeView: func() {}}
	defer func() { x.closeView() }()
	result, err := t.perform(x)
	answer := map[string]any{"result": result}
	if err != nil {
		answer = map[string]any{"error": wire.ErrorOf(err)}
	}
	encoder := json.NewEncoder(conn)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(answer) // a failure means that the caller has gone
	if x.file != nil {
		defer x.file.Close()
		x.serveRanges()
	}
	if x.stream != nil {
		content, sink := io.Pipe()
		defer content.Close()
		go func() { sink.CloseWithError(x.stream(sink)) }()
		_ = sendChunks(conn, content) // the receiver misses the end
	}
}

func (t *Tree) perform(x *exchange) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil { // a crash of the supervisor would kill every process in the sandbox
			err = fmt.Errorf("a file operation panicked: %v", cause)
		}
	}()
	line, err := x.in.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	var req request
	if err := json.Unmarshal(line, &req); err != nil {
		return nil, err
	}
	view, err := t.withDenyRules(req.Deny)
	if err != nil {
		return nil, err
	}
	x.operation = req.Operation
	x.anywhere = req.Anywhere
	return handlers[req.Operation](view, x, req.Arguments)
}
