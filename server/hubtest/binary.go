package hubtest

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
)

// buildDir holds the binary that this process has built, or is "".
var buildDir string

var build = sync.OnceValues(func() (binary string, err error) {
	buildDir, err = os.MkdirTemp("", "sandhub-build-")
	if err != nil {
		return "", err
	}
	binary = filepath.Join(buildDir, "sandhub")
	command := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "sandhub") //nolint:noctx // it belongs to no one test
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return binary, os.Chmod(buildDir, 0o755)
})

// RemoveBuild removes what Build has made. It is for a TestMain that does not call Main.
func RemoveBuild() { _ = os.RemoveAll(buildDir) }

// Build returns the path of the product, which it builds once. Main removes it. SANDHUB_BINARY names one to use instead.
func Build(t testing.TB) string {
	t.Helper()
	if given := os.Getenv("SANDHUB_BINARY"); given != "" {
		return given
	}
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Process is a hub in a process of its own, for tests that kill it. It ends with the test.
type Process struct {
	URL string
	// Log is the path of the file that its log goes to.
	Log string
	Cmd *exec.Cmd
}

var announced = regexp.MustCompile(`https?://127\.0\.0\.1:\d+`)

// Serve runs "binary serve" on a data directory and a free port, with more flags.
func Serve(t testing.TB, binary, dataDir string, flags ...string) *Process {
	t.Helper()
	return ServeCommand(t, exec.Command(binary, append([]string{"serve", "--data-dir", dataDir}, flags...)...)) //nolint:noctx // Stop ends it
}

// ServeCommand is Serve for a command line of the caller's.
func ServeCommand(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Log: filepath.Join(Dir(t), "log"), Cmd: command}
	log, err := os.Create(p.Log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command.Env = append(command.Environ(), "SANDHUB_TOKEN="+Token, "SANDHUB_LISTEN=127.0.0.1:0")
	command.Stderr = log
	banner, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Stop(os.Interrupt) })
	line, _ := bufio.NewReader(banner).ReadString('\n')
	p.URL = announced.FindString(line)
	if p.URL == "" {
		words, _ := os.ReadFile(p.Log)
		t.Fatalf("the hub did not start: %s", words)
	}
	return p
}

// Stop sends a signal, waits for the hub's end, and returns its exit code.
func (p *Process) Stop(signal os.Signal) int {
	if p.Cmd.ProcessState == nil {
		_ = p.Cmd.Process.Signal(signal)
		_ = p.Cmd.Wait()
	}
	return p.Cmd.ProcessState.ExitCode()
}
