package files

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"sandhub/session/wire"
)

// maxResponse limits a line from the sandbox. It leaves room for the enclosing message.
const maxResponse = 15 << 20

var errSandboxEnded = wire.Unavailable.Errorf("the sandbox ended during this call; the next call starts a new one")

// Call is one operation, as the hub sees it.
type Call struct {
	Operation Operation
	Arguments any
	// Deny lists the paths to refuse or skip, as globs for pattern.NewPathRule.
	Deny []string
	// Anywhere allows paths outside the working directory.
	Anywhere bool
	// Result is a pointer to decode the result into.
	Result any
	// Ready is called once a watch is in place. Event is called for each of its events.
	Ready func()
	Event func(json.RawMessage) error
	// Send is the content of an upload. If it fails, the file stays as it was.
	Send io.Reader
	// Receive is called after Result is filled, with the connection for NewRemoteFile or ReceiveChunks.
	Receive func(io.ReadWriter) error
}

// Run performs the call over a connection to Tree.Serve, and closes it.
func (c Call) Run(ctx context.Context, conn io.ReadWriteCloser) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	err := c.roundTrip(conn)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c Call) roundTrip(conn io.ReadWriter) error {
	encoder := json.NewEncoder(conn)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(map[string]any{"operation": c.Operation, "arguments": c.Arguments, "deny": c.Deny, "anywhere": c.Anywhere}) != nil {
		return errSandboxEnded
	}
	if c.Send != nil {
		if err := sendChunks(conn, c.Send); err != nil {
			return err
		}
	}
	in := bufio.NewReader(conn)
	for {
		answer, err := readResponse(in)
		switch {
		case err != nil:
			return err
		case answer.Error != nil:
			return answer.Error
		case answer.Ready && c.Ready != nil:
			c.Ready()
		case answer.Event != nil && c.Event != nil:
			if err := c.Event(answer.Event); err != nil {
				return err
			}
		default:
			if err := json.Unmarshal(answer.Result, c.Result); err != nil || c.Receive == nil {
				return err
			}
			return c.Receive(struct {
				io.Reader
				io.Writer
			}{in, conn})
		}
	}
}

func readResponse(in *bufio.Reader) (answer response, err error) {
	var line []byte
	for {
		part, err := in.ReadSlice('\n')
		line = append(line, part...)
		if len(line) > maxResponse {
			return answer, wire.Limit.Errorf("the answer would be above %d MiB; ask for less at a time", maxResponse>>20)
		}
		if err == nil {
			return answer, json.Unmarshal(line, &answer)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return answer, errSandboxEnded
		}
	}
}

// sendChunks writes content as length-prefixed chunks. An empty chunk marks the end, so the receiver can
// tell the end from a broken connection.
func sendChunks(conn io.Writer, content io.Reader) error {
	buffer := make([]byte, 4+128<<10)
	for {
		n, err := content.Read(buffer[4:])
		if n > 0 {
			binary.BigEndian.PutUint32(buffer, uint32(n))
			if _, writeErr := conn.Write(buffer[:4+n]); writeErr != nil {
				return nil //nolint:nilerr // the response says why the sandbox stopped reading
			}
		}
		if errors.Is(err, io.EOF) {
			_, _ = conn.Write(make([]byte, 4))
			return nil
		}
		if refusal, ok := errors.AsType[*wire.Error](err); ok {
			return refusal
		}
		if err != nil {
			return wire.Invalid.Errorf("the upload was interrupted, and has changed nothing: %v", err)
		}
	}
}

// ReceiveChunks copies the content of an upload or a Pack. It fails unless that is whole.
func ReceiveChunks(out io.Writer, in io.Reader) error {
	buffer := make([]byte, 128<<10)
	for {
		var size uint32
		if err := binary.Read(in, binary.BigEndian, &size); err != nil || size == 0 {
			return err
		}
		if int(size) > len(buffer) {
			return errSandboxEnded
		}
		if _, err := io.ReadFull(in, buffer[:size]); err != nil {
			return err
		}
		if _, err := out.Write(buffer[:size]); err != nil {
			return err
		}
	}
}
