package client_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sandhub/server/hubtest"
)

// pythons returns the interpreters in PYTHONS, or else the usual one, that have the library's dependency and some more modules.
func pythons(t *testing.T, modules ...string) (found []string) {
	t.Helper()
	modules = append(modules, "websockets")
	probe := "import " + strings.Join(modules, ", ") + "; assert float(websockets.__version__[:4]) >= 15"
	for _, python := range filepath.SplitList(cmp.Or(os.Getenv("PYTHONS"), "python3")) {
		if exec.Command(python, "-c", probe).Run() == nil {
			found = append(found, python)
		}
	}
	if found == nil {
		hubtest.Missing(t, "a Python that can "+probe)
	}
	return found
}

var buildTypeScript = sync.OnceValues(exec.Command("npm", "--prefix", "typescript", "run", "build").CombinedOutput)

// node builds the TypeScript library, and returns the program that runs it.
func node(t *testing.T) string {
	t.Helper()
	hubtest.Need(t, "test", "-d", "typescript/node_modules")
	if out, err := buildTypeScript(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return "node"
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	check(t, err)
	return path
}

// program can import the Python library, and finds the hub at url unless that is empty.
func program(t *testing.T, url string, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*hubtest.Patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "PYTHONPATH=" + absolute(t, "python"), "PYTHONDONTWRITEBYTECODE=1"}
	if url != "" {
		command.Env = append(command.Env, "SANDHUB_URL="+url, "SANDHUB_TOKEN="+hubtest.Token)
	}
	return command
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() {
		reader.Close()
		writer.Close()
	})
	return reader, writer
}

// runSuite runs a library's own tests, which start their own hubs.
func runSuite(t *testing.T, argv ...string) {
	command := program(t, "", argv...)
	command.Env = append(command.Env, "SANDHUB_BINARY="+hubtest.Build(t))
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestThePythonLibrary(t *testing.T) {
	t.Parallel()
	for _, python := range pythons(t) {
		runSuite(t, python, "-m", "unittest", "discover", "-s", "python/tests")
	}
}

func TestTheTypeScriptLibrary(t *testing.T) {
	t.Parallel()
	runSuite(t, node(t), "--test-reporter=spec", "typescript/test/library.test.mjs")
}

// fakeModel asks for one cell, and then repeats the answer that it has got. It speaks both providers' APIs.
func fakeModel(w http.ResponseWriter, r *http.Request) {
	var request hubtest.Object
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &request)
	const arguments = `{"code": "6 * 7"}`
	w.Header().Set("Content-Type", "application/json")
	switch {
	case request.Text("messages.2.content.0.tool_use_id") == "1":
		fmt.Fprintf(w, `{"content": [{"type": "text", "text": %q}]}`, request.Text("messages.2.content.0.content.0.text"))
	case request.Text("messages.2.tool_call_id") == "1":
		fmt.Fprintf(w, `{"choices": [{"message": {"role": "assistant", "content": %q}}]}`, request.Text("messages.2.content"))
	case request.Text("tools.0.input_schema.required.0") == "cmd":
		fmt.Fprintf(w, `{"content": [{"type": "tool_use", "id": "1", "name": "kernel_run", "input": %s}]}`, arguments)
	case request.Text("tools.0.function.parameters.required.0") == "cmd":
		const reply = `{"choices": [{"message": {"role": "assistant", "tool_calls": [{"type": "function", "id": "1", "function": {"name": "kernel_run", "arguments": %q}}]}}]}`
		fmt.Fprintf(w, reply, arguments)
	default:
		http.Error(w, "{}", http.StatusBadRequest)
	}
}

func TestTheAgentsInTheManual(t *testing.T) {
	t.Parallel()
	model := httptest.NewServer(http.HandlerFunc(fakeModel))
	defer model.Close()
	h := hubtest.Start(t)
	answers := func(t *testing.T, argv ...string) {
		command := program(t, h.URL, append(argv, "a-model", "a task")...)
		command.Env = append(command.Env, "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=none", "OPENAI_BASE_URL="+model.URL, "OPENAI_API_KEY=none")
		if out, err := command.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != "42" {
			t.Errorf("%v: %s", err, out)
		}
	}
	t.Run("Python", func(t *testing.T) { answers(t, pythons(t, "anthropic")[0], "../../docs/examples/agent.py") })
	t.Run("JavaScript", func(t *testing.T) {
		openai := absolute(t, "../mcp/testdata/interop/node_modules/openai")
		hubtest.Need(t, "test", "-d", openai)
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS("../../docs/examples")))
		check(t, os.Mkdir(dir+"/node_modules", 0o755))
		check(t, os.Symlink(openai, dir+"/node_modules/openai"))
		check(t, os.Symlink(absolute(t, "typescript"), dir+"/node_modules/sandhub"))
		answers(t, node(t), dir+"/agent.mjs")
	})
}
