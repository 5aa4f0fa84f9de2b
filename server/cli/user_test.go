package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"sandhub/server/hubtest"
)

// user runs the real binary in a directory of the test's, with a data directory of the test's.
type user struct {
	t                    *testing.T
	binary, dir, dataDir string
	env                  []string
	hub                  *hubtest.Process
}

func userWithoutHub(t *testing.T, binary string) *user {
	u := &user{t: t, binary: binary, dir: hubtest.Dir(t), dataDir: filepath.Join(hubtest.Dir(t), "data")}
	u.env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "SANDHUB_") })
	u.env = append(u.env, "SANDHUB_DATA_DIR="+u.dataDir, "SANDHUB_LISTEN=127.0.0.1:0")
	return u
}

func userWithHub(t *testing.T, binary string) *user {
	u := userWithoutHub(t, binary)
	u.hub = hubtest.Serve(t, binary, u.dataDir)
	u.must(os.WriteFile(filepath.Join(u.dataDir, "token"), []byte(hubtest.Token+"\n"), 0o600))
	return u
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) program(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), hubtest.Patience)
	u.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, name, args...)
	command.Dir = u.dir
	command.Env = append(slices.Clone(u.env), "PATH="+filepath.Dir(u.binary)+":"+os.Getenv("PATH"))
	return command
}

// sh runs a line as it would be typed, and gives its code, stdout and stderr.
func (u *user) sh(line string) hubtest.Object {
	u.t.Helper()
	var stdout, stderr strings.Builder
	command := u.program("bash", "-o", "pipefail", "-c", line)
	command.Stdout = &stdout
	command.Stderr = &stderr
	if err := command.Run(); command.ProcessState == nil {
		u.t.Fatal(err)
	}
	var decoded any
	_ = json.Unmarshal([]byte(stdout.String()), &decoded)
	return hubtest.Object{"line": line, "code": command.ProcessState.ExitCode(), "stdout": stdout.String(), "stderr": stderr.String(), "json": decoded}
}

// prints expects a success with this output, which is a string or a hubtest.Part.
func (u *user) prints(line string, stdout any) {
	u.t.Helper()
	hubtest.Expect(u.t, u.sh(line), hubtest.Object{"code": 0, "stdout": stdout})
}

func (u *user) fails(line string, code int, words hubtest.Part) {
	u.t.Helper()
	hubtest.Expect(u.t, u.sh(line), hubtest.Object{"code": code, "stderr": words})
}

// window is a terminal with the binary running on it.
type window struct {
	*user
	command *exec.Cmd
	pty     *os.File

	mu     sync.Mutex
	unread []byte
}

func (u *user) window(args ...string) *window {
	w := &window{user: u, command: u.program(u.binary, args...)}
	var err error
	w.pty, err = pty.StartWithSize(w.command, &pty.Winsize{Cols: 100, Rows: 30})
	u.must(err)
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = w.pty.WriteTo(w) })
	u.t.Cleanup(func() {
		_ = w.command.Process.Kill()
		_ = w.command.Wait()
		reading.Wait()
		if w.pty.Close(); u.t.Failed() {
			u.t.Logf("the terminal ended with %q", w.unread)
		}
	})
	return w
}

func (w *window) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unread = append(w.unread, data...)
	return len(data), nil
}

// shows types keys, and waits for a text after the last one that it waited for.
func (w *window) shows(keys, text string) {
	w.t.Helper()
	_, err := w.pty.WriteString(keys)
	w.must(err)
	hubtest.Eventually(w.t, "the terminal showed "+text, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		_, rest, found := bytes.Cut(w.unread, []byte(text))
		if found {
			w.unread = rest
		}
		return found
	})
}

func (w *window) exits(keys string, code int) {
	w.t.Helper()
	w.shows(keys, "")
	if _ = w.command.Wait(); w.command.ProcessState.ExitCode() != code {
		w.t.Errorf("%v ended with %v, want %d", w.command.Args[1:], w.command.ProcessState, code)
	}
}
