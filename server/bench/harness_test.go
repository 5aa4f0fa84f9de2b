package bench

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"nhooyr.io/websocket"

	"sandhub/server/hubtest"
)

func TestMain(m *testing.M) {
	if address := os.Getenv("BENCH_FLOOR"); address != "" {
		serveFloors(address)
	}
	defer hubtest.RemoveBuild()
	m.Run()
}

// samples are the times of one piece of work.
type samples []time.Duration

func (s samples) at(fraction float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(fraction*float64(len(s)-1)+0.5)]
}

func (s samples) median() float64 { return float64(s.at(0.5)) }

func (s samples) String() string {
	ms := func(d time.Duration) string { return strconv.FormatFloat(d.Seconds()*1000, 'g', 3, 64) }
	if s.at(0.5) > time.Second {
		return fmt.Sprintf("%.2f s (p99 %.2f)", s.at(0.5).Seconds(), s.at(0.99).Seconds())
	}
	return fmt.Sprintf("%s ms (p99 %s)", ms(s.at(0.5)), ms(s.at(0.99)))
}

func timed(work func()) func() time.Duration {
	return func() time.Duration {
		began := time.Now()
		work()
		return time.Since(began)
	}
}

// race runs the contenders in turn, in short runs, so that all meet the same machine. The first run warms up.
func race(rounds, run int, contenders ...func() time.Duration) []samples {
	results := make([]samples, len(contenders))
	for round := range rounds + 1 {
		for i, contender := range contenders {
			for range run {
				if took := contender(); round > 0 {
					results[i] = append(results[i], took)
				}
			}
		}
	}
	return results
}

// row prints a line of the table. goal is "≤ N" or "≥ N", or empty.
func row(work string, ours any, beside string, theirs any, ratio float64, goal string) {
	verdict := ""
	if sign, number, ok := strings.Cut(goal, " "); ok {
		if limit, _ := strconv.ParseFloat(number, 64); sign == "≤" && ratio > limit || sign == "≥" && ratio < limit {
			verdict = " **missed**"
		}
	}
	fmt.Printf("| %s | %v | %s | %v | %.3g | %s%s |\n", work, ours, beside, theirs, ratio, goal, verdict)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// client is the least that a WebSocket client can do, so that the hub and its floors pay the same for it.
type client struct {
	conn   *websocket.Conn
	buffer bytes.Buffer
}

// quickAck acknowledges at once, which spares a peer with Nagle's algorithm a 40 ms stall.
type quickAck struct{ *net.TCPConn }

func (c quickAck) Read(data []byte) (int, error) {
	_ = must(c.SyscallConn()).Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	return c.TCPConn.Read(data)
}

func dial(url string, quick bool) *client {
	transport := &http.Transport{}
	if quick {
		transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
			return quickAck{must(net.Dial(network, address)).(*net.TCPConn)}, nil
		}
	}
	conn, _, err := websocket.Dial(context.Background(), url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // the library closes it
	must(conn, err).SetReadLimit(-1)
	return &client{conn: conn}
}

func (c *client) send(text string) {
	must(0, c.conn.Write(context.Background(), websocket.MessageText, []byte(text)))
}

// read returns the next message, which lasts until the one after it, or nil at the end.
func (c *client) read() []byte {
	_, message, err := c.conn.Reader(context.Background())
	if c.buffer.Reset(); err != nil {
		return nil
	}
	_, _ = c.buffer.ReadFrom(message)
	return c.buffer.Bytes()
}

func (c *client) close() { _ = c.conn.CloseNow() }

func exchange(c *client, message string) func() time.Duration {
	return timed(func() {
		if c.send(message); c.read() == nil {
			panic("the connection has ended")
		}
	})
}

func isEvent(message []byte) bool {
	return bytes.Contains(message[:min(len(message), 24)], []byte(`"event"`))
}

// call makes a call whose result must hold want. events sees each event.
func (c *client) call(tool, arguments, want string, events ...func([]byte)) {
	c.send(`{"id":1,"tool":"` + tool + `","arguments":` + arguments + `}`)
	c.answer(want, events...)
}

// answer waits for the result of the call with the id 1.
func (c *client) answer(want string, events ...func([]byte)) {
	message := c.read()
	for ; isEvent(message); message = c.read() {
		for _, see := range events {
			see(message)
		}
	}
	if !bytes.HasPrefix(message, []byte(`{"id":1,"result"`)) || !bytes.Contains(message, []byte(want)) {
		panic(fmt.Sprintf("no %s in %.500s", want, message))
	}
}

type target struct{ *hubtest.Process }

// systemPath gives the hub and Jupyter the same Python, whatever others are installed.
const systemPath = "PATH=/usr/bin:/bin"

func startHub(b *testing.B, flags ...string) target {
	command := exec.Command(hubtest.Build(b), append([]string{"serve", "--data-dir", filepath.Join(hubtest.Dir(b), "data")}, flags...)...)
	command.Env = []string{systemPath}
	return target{hubtest.ServeCommand(b, command)}
}

func (h target) dial(query string) *client {
	return dial(h.URL+"/v1/ws?token="+hubtest.Token+"&"+query, false)
}

// environment returns what commands get in a sandbox, for the floors to run with too.
func (h target) environment(b *testing.B) []string {
	return strings.Split(strings.TrimSpace(hubtest.Dial(b, h.URL, "").Call("exec", hubtest.Object{"cmd": []string{"env"}}).Text("stdout")), "\n")
}

func run(env []string, argv ...string) []byte {
	command := exec.Command(argv[0], argv[1:]...)
	command.Env = env
	return must(command.Output())
}

// startServer runs a program that is to listen on the address in its arguments or its environment, given as ADDRESS or PORT.
func startServer(b *testing.B, env []string, argv ...string) (url string, pid int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	fill := strings.NewReplacer("ADDRESS", address, "PORT", strings.TrimPrefix(address, "127.0.0.1:"))
	command := exec.Command(argv[0])
	for _, argument := range argv[1:] {
		command.Args = append(command.Args, fill.Replace(argument))
	}
	for _, variable := range env {
		command.Env = append(command.Env, fill.Replace(variable))
	}
	must(0, command.Start())
	b.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
	hubtest.Eventually(b, argv[0]+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address, command.Process.Pid
}

// memory returns a field of a process's smaps_rollup, such as Rss or Pss, in MiB.
func memory(pid int, field string) float64 {
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(rollup), "\n"+field+":")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// familyMemory returns the PSS of a process and its descendants, in MiB.
func familyMemory(pid int) float64 {
	total := memory(pid, "Pss")
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += familyMemory(must(strconv.Atoi(child)))
		}
	}
	return total
}

func mib(size float64) string { return fmt.Sprintf("%.1f MiB", size) }
