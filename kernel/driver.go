package kernel

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"sandhub/kernel/clock"
	"sandhub/session/wire"
)

// driver is a process and its control socket.
type driver struct {
	language string
	process  Process
	conn     *net.UnixConn
	clock    *clock.Clock
	messages chan message // closed at the socket's end, or at a line that is not a message
}

type request struct {
	Op         string `json:"op"`
	Code       string `json:"code,omitempty"`
	Cursor     int    `json:"cursor,omitempty"`
	Count      int    `json:"count,omitempty"`
	Atomic     bool   `json:"atomic,omitempty"`
	Merge      bool   `json:"merge,omitempty"`
	File       string `json:"file,omitempty"`
	AllowInput bool   `json:"allow_input,omitempty"`
	Lockstep   bool   `json:"lockstep,omitempty"`
	TypeScript bool   `json:"typescript,omitempty"`
	ValueData  bool   `json:"value_data,omitempty"`
	Mark       uint64 `json:"mark,omitempty"`
	Text       string `json:"text,omitempty"`
	// Path is that of a save, Room is how many bytes it may take, and Skip lists the variables not to restore.
	Path string   `json:"path,omitempty"`
	Room int64    `json:"room,omitempty"`
	Skip []string `json:"skip,omitempty"`
	// Env has null for a variable to unset.
	Env map[string]*string `json:"env,omitempty"`
}

type message struct {
	Type string `json:"type"`
	PID  int    `json:"pid"`
	wire.Display
	wire.ClearOutput
	// Ack says that the driver waits until the message has been shown.
	Ack bool `json:"ack"`
	wire.InputRequest
	Status   Status          `json:"status"`
	Value    *string         `json:"value"`
	Error    *wire.CellError `json:"error"`
	ExitCode *int            `json:"exit_code"`
	Answer   json.RawMessage `json:"answer"`
	// Refusal says why the driver has not made a copy of itself.
	Refusal string `json:"refusal"`
	// Name is the variable that is being restored, and Lost lists what a save or a restore has left out.
	Name string   `json:"name"`
	Lost []string `json:"lost"`
}

func newDriver(language string, conn *net.UnixConn, clock *clock.Clock) *driver {
	d := &driver{language: language, conn: conn, clock: clock, messages: make(chan message, 1)}
	go func() {
		defer close(d.messages)
		lines := bufio.NewScanner(conn)
		lines.Buffer(nil, maxMessage)
		for lines.Scan() {
			var m message
			if json.Unmarshal(lines.Bytes(), &m) != nil {
				return
			}
			d.messages <- m
		}
	}()
	return d
}

// send closes the socket if it fails, which the reader of messages then sees.
func (d *driver) send(req request, files ...*os.File) {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if fds != nil {
		rights = syscall.UnixRights(fds...)
	}
	line := encode(d.language, req)
	stopTimer := d.clock.AfterFunc(writeLimit, func() { d.conn.Close() })
	defer stopTimer()
	n, _, err := d.conn.WriteMsgUnix(line, rights, nil)
	runtime.KeepAlive(files)
	if err == nil && n < len(line) {
		_, err = d.conn.Write(line[n:])
	}
	if err != nil {
		d.conn.Close()
	}
}

// await skips to the next message of a type.
func (d *driver) await(ctx context.Context, kind string, limit time.Duration) (message, error) {
	ctx, cancel := d.clock.WithTimeout(ctx, limit)
	defer cancel()
	var exited <-chan struct{}
	if d.process != nil { // a copy is known only once it has answered
		exited = d.process.Done()
	}
	for {
		select {
		case m, open := <-d.messages:
			if !open {
				return message{}, ErrNoAnswer
			}
			if m.Type == kind {
				return m, nil
			}
		case <-exited: // what it had sent is still read, and then comes the end
			exited = nil
			_ = d.conn.CloseRead()
		case <-ctx.Done():
			return message{}, context.Cause(ctx)
		}
	}
}

// end kills the process, if it still runs, and waits for it and for the reader. It can be repeated.
func (d *driver) end(family bool) (wire.Ending, error) {
	d.process.Kill(family)
	d.disconnect()
	return d.process.Wait()
}

func (d *driver) disconnect() {
	d.conn.Close()
	for range d.messages { // the reader ends once nothing holds it up
	}
}
