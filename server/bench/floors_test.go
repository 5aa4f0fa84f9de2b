package bench

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"

	"nhooyr.io/websocket"
)

// The floors are the least that any WebSocket server must do for a row: they parse, check, confine and record nothing.

func startFloors(b *testing.B, env []string) string {
	url, _ := startServer(b, append(slices.Clone(env), "BENCH_FLOOR=ADDRESS"), must(os.Executable()))
	return url
}

func serveFloors(address string) {
	serve := func(path string, open func(*websocket.Conn) (reply func(message []byte) []byte)) {
		http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			conn, ctx := must(websocket.Accept(w, r, nil)), context.Background()
			reply := open(conn)
			for kind, message, err := conn.Read(ctx); err == nil; kind, message, err = conn.Read(ctx) {
				must(0, conn.Write(ctx, kind, reply(message)))
			}
		})
	}
	serve("/", func(*websocket.Conn) func([]byte) []byte { return func(m []byte) []byte { return m } })
	serve("/bash", bashFloor)
	serve("/python", pythonFloor)
	panic(http.ListenAndServe(address, nil))
}

// bashFloor runs each message, copies its output from the pipe to the socket, and then echoes it.
func bashFloor(conn *websocket.Conn) func([]byte) []byte {
	buffer := make([]byte, 64<<10)
	return func(script []byte) []byte {
		command := exec.Command("/bin/bash", "-c", string(script))
		out := must(command.StdoutPipe())
		must(0, command.Start())
		for n, err := out.Read(buffer); err != io.EOF; n, err = out.Read(buffer) {
			must(0, conn.Write(context.Background(), websocket.MessageBinary, buffer[:n]))
		}
		must(0, command.Wait())
		return script
	}
}

// pythonFloor passes each message to a Python that evaluates it.
func pythonFloor(*websocket.Conn) func([]byte) []byte {
	python := exec.Command("python3", "-c", "import os\nwhile code := os.read(0, 4096): os.write(1, b'%r\\n' % eval(code))")
	in, out := must(python.StdinPipe()), bufio.NewReader(must(python.StdoutPipe()))
	must(0, python.Start())
	return func(code []byte) []byte {
		must(in.Write(code))
		return must(out.ReadSlice('\n'))
	}
}
