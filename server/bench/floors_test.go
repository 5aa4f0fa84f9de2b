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
	if address == "spawner" {
		spawnLines()
	}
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
	serve("/spawner", through(append(os.Environ(), "BENCH_FLOOR=spawner"), must(os.Executable())))
	serve("/python", through(nil, "python3", "-c", "import os\nwhile code := os.read(0, 4096): os.write(1, b'%r\\n' % eval(code))"))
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

// through passes each message to a program that stays running, and answers with its next line.
func through(env []string, argv ...string) func(*websocket.Conn) func([]byte) []byte {
	return func(*websocket.Conn) func([]byte) []byte {
		program := exec.Command(argv[0], argv[1:]...)
		program.Env = env
		in, out := must(program.StdinPipe()), bufio.NewReader(must(program.StdoutPipe()))
		must(0, program.Start())
		return func(message []byte) []byte {
			must(in.Write(append(message, '\n')))
			return must(out.ReadSlice('\n'))
		}
	}
}

// spawnLines stands where a supervisor does: it runs each line of its input, and prints what that printed.
func spawnLines() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		must(os.Stdout.Write(append(run(nil, "/bin/bash", "-c", lines.Text()), '\n')))
	}
	os.Exit(0)
}
