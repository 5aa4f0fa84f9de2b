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

	"sandhub/hub/supervisor"
	"sandhub/kernel"
	"sandhub/server/hubtest"

	"nhooyr.io/websocket"
)

// The floors are the least that any WebSocket server must do for a row: they parse, check, confine and record nothing.

func startFloors(b *testing.B, env []string) string {
	drivers := hubtest.Dir(b)
	must(0, kernel.Install(drivers))
	url, _ := startServer(b, append(slices.Clone(env), "BENCH_FLOOR=ADDRESS", "BENCH_DRIVERS="+drivers, "HOME="+drivers), must(os.Executable()))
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
	serve("/eval", through(nil, "python3", "-c", "import os\nos.write(3, b'\\n')\nwhile code := os.read(3, 4096): os.write(3, b'%r\\n' % eval(code))"))
	serve("/driver", through(nil, kernel.Command(os.Getenv("BENCH_DRIVERS"), kernel.Python, "")...))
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

// through passes each message to a program that stays running, and answers with its next line. As a
// driver does, the program has a socket as descriptor 3, and first writes a line to say that it is ready.
func through(env []string, argv ...string) func(*websocket.Conn) func([]byte) []byte {
	return func(*websocket.Conn) func([]byte) []byte {
		conn, far, err := supervisor.SocketPair()
		program, lines := exec.Command(argv[0], argv[1:]...), bufio.NewReader(must(conn, err))
		program.Env, program.ExtraFiles = env, []*os.File{far}
		must(0, program.Start())
		must(lines.ReadSlice('\n'))
		return func(message []byte) []byte {
			must(conn.Write(append(message, '\n')))
			return must(lines.ReadSlice('\n'))
		}
	}
}

// spawnLines stands where a supervisor does: it runs each line, and answers with what that printed.
func spawnLines() {
	socket := os.NewFile(3, "socket")
	must(socket.WriteString("\n"))
	for lines := bufio.NewScanner(socket); lines.Scan(); {
		must(socket.Write(append(run(nil, "/bin/bash", "-c", lines.Text()), '\n')))
	}
	os.Exit(0)
}
