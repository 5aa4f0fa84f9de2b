package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

func inRepository(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", "..", path))
	if err != nil {
		t.Fatal(err)
	}
	return absolute
}

// interop returns a path in the npm package of these tests, which must have been installed.
func interop(t *testing.T, path string) string {
	t.Helper()
	dir := inRepository(t, "server/mcp/testdata/interop")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		hubtest.Missing(t, "npm ci in server/mcp/testdata/interop")
	}
	hubtest.Need(t, "node", "--version")
	return filepath.Join(dir, path)
}

// program is another project's client, with a hub's address in its environment.
func program(t *testing.T, url string, argv ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*hubtest.Patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = hubtest.Dir(t)
	command.Env = append(os.Environ(), "SANDHUB_URL="+url, "SANDHUB_TOKEN="+hubtest.Token, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
	return command
}

func prints(t *testing.T, command *exec.Cmd, wanted ...string) {
	t.Helper()
	out, err := command.CombinedOutput()
	for _, want := range wanted {
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("%v gave no %q (%v):\n%.3000s", command.Args, want, err, out)
		}
	}
}

func TestTheTypeScriptClientOverHTTP(t *testing.T) {
	t.Parallel()
	script := interop(t, "client.js")
	h := hubtest.Start(t)
	prints(t, program(t, h.URL, "node", script, "http", h.URL+"/mcp", hubtest.Token), "passed")
}

// The command is the plugin's, so that this also checks what Claude Code would run.
func TestTheTypeScriptClientOverStdio(t *testing.T) {
	t.Parallel()
	script := interop(t, "client.js")
	h := hubtest.Start(t)
	var plugin, marketplace object
	for name, into := range map[string]*object{"plugin.json": &plugin, "marketplace.json": &marketplace} {
		content, _ := os.ReadFile(inRepository(t, ".claude-plugin/"+name))
		if err := json.Unmarshal(content, into); err != nil {
			t.Fatal(name, err)
		}
	}
	hubtest.Expect(t, marketplace, object{"plugins.0.name": plugin["name"]})
	command := filepath.Join(filepath.Dir(hubtest.Build(t)), plugin.Text("mcpServers.sandhub.command"))
	prints(t, program(t, h.URL, "node", script, "stdio", command, plugin.Text("mcpServers.sandhub.args.0"),
		"--url", h.URL, "--token", hubtest.Token, "--data-dir", hubtest.Dir(t)), "passed")
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance := interop(t, "node_modules/.bin/conformance")
	h := hubtest.Start(t)
	for _, scenario := range []string{"server-initialize", "ping", "tools-list"} {
		prints(t, program(t, h.URL, conformance, "server", "--url", h.URL+"/mcp?token="+hubtest.Token, "--scenario", scenario), "Passed: 1/1, 0 failed")
	}
}

func TestWscatHoldsAConversation(t *testing.T) {
	t.Parallel()
	wscat := interop(t, "node_modules/.bin/wscat")
	h := hubtest.Start(t)
	command := program(t, h.URL, wscat, "--no-color", "-H", "Authorization: Bearer "+hubtest.Token, "-c", "ws"+h.URL[4:]+"/v1/ws",
		"-x", `{"id":1,"tool":"kernel_run","arguments":{"code":"n = 6"}}`, "-x", `{"id":2,"tool":"exce"}`,
		"-x", `{"id":3,"tool":"kernel_run","arguments":{"code":"print(n * 7, end='')","stream":true}}`, "--wait", "600")
	stdin, _ := command.StdinPipe()
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { stdin.Close(); _ = command.Process.Kill(); _ = command.Wait() }()
	seen := ""
	for lines := bufio.NewScanner(stdout); !strings.Contains(seen, `{"id":3,"result"`) || !strings.Contains(seen, "unknown_tool"); seen += lines.Text() {
		if !lines.Scan() {
			t.Fatalf("wscat ended after %s", seen)
		}
	}
	if !strings.Contains(seen, `"data":"42"`) {
		t.Errorf("wscat printed %s", seen)
	}
}

// recipes returns the shell code in a section of docs/clients.md.
func recipes(t *testing.T, section string) (script string) {
	t.Helper()
	page, _ := os.ReadFile(inRepository(t, "docs/clients.md"))
	_, text, _ := strings.Cut(string(page), fmt.Sprintf("\n## %s\n", section))
	text, _, _ = strings.Cut(text, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		script += block[1]
	}
	return script
}

func TestTheCurlRecipes(t *testing.T) {
	t.Parallel()
	hubtest.Need(t, "curl", "--version")
	prints(t, program(t, hubtest.Start(t).URL, "bash", "-ec", recipes(t, "curl")), `"stdout":"Linux\n"`, `"input_schema"`, `{"size":6}`, "\nhello\n")
}
