package cli_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sandhub/server/hubtest"
)

// agent runs "sandhub mcp" in a project's directory. It returns nil after a failure.
func (u *user) agent(project string) *sdk.ClientSession {
	command := u.program(u.binary, "mcp")
	command.Dir = project
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(u.t.Context(), &sdk.CommandTransport{Command: command}, nil)
	if err != nil {
		u.t.Error(err)
		return nil
	}
	u.t.Cleanup(func() { session.Close() })
	return session
}

func (u *user) agentRuns(session *sdk.ClientSession, script, want string) {
	u.t.Helper()
	result, err := session.CallTool(u.t.Context(), &sdk.CallToolParams{Name: "exec", Arguments: hubtest.Object{"cmd": script}})
	if err != nil {
		u.t.Error(err)
	} else if got := result.Content[0].(*sdk.TextContent).Text; got != want+"\n[exit code 0]" {
		u.t.Errorf("%s gave %q", script, got)
	}
}

// stopStartedHub ends the hub that "sandhub mcp" has started, as the docs say to.
func (u *user) stopStartedHub(signal syscall.Signal) {
	log, _ := os.ReadFile(filepath.Join(u.dataDir, "hub.log"))
	found := regexp.MustCompile(`(?m)^pid (\d+)$`).FindSubmatch(log)
	if found == nil {
		u.t.Fatalf("no pid in %q", log)
	}
	pid, _ := strconv.Atoi(string(found[1]))
	u.must(syscall.Kill(pid, signal))
	u.prints(`flock "$SANDHUB_DATA_DIR/lock" true`, "")
}

func twoAgentsShareTheHubThatOneStarts(u *user) {
	u.prints(`mkdir -p a/app b/app`, "")
	defer u.stopStartedHub(syscall.SIGTERM)
	var agents sync.WaitGroup
	for _, name := range []string{"a/app", "b/app", "a/app"} {
		agents.Go(func() {
			project := filepath.Join(u.dir, name)
			if session := u.agent(project); session != nil {
				u.agentRuns(session, "pwd | tee -a made", project)
				session.Close()
			}
		})
	}
	agents.Wait()
	u.prints(`wc -l < a/app/made; wc -l < b/app/made; sandhub workspace | grep -c ^app-`, "2\n1\n2\n")
	u.fails(`cd "$SANDHUB_DATA_DIR/.."; sandhub mcp`, 1, "name it with --workspace")

	// An agent that is killed leaves no job behind.
	command := u.program(u.binary, "mcp")
	stdin, err := command.StdinPipe()
	u.must(err)
	u.must(command.Start())
	_, err = stdin.Write([]byte(strings.Join([]string{
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`,
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"exec","arguments":{"cmd":"flock lock sh -c 'touch held; sleep 600'"}}}`, "",
	}, "\n")))
	u.must(err)
	u.prints(`until [ -e held ]; do sleep 0.01; done`, "")
	stdin.Close()
	u.must(command.Wait())
	u.prints(`flock lock true`, "")
}

func mcpTakesAFreePortAndRevivesItsHub(u *user) {
	taken, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	u.must(err)
	defer taken.Close()
	u.env = append(u.env, "SANDHUB_LISTEN="+taken.Addr().String())
	defer u.stopStartedHub(syscall.SIGTERM)
	if session := u.agent(u.dir); session != nil {
		u.agentRuns(session, "echo kept | tee file", "kept")
		u.stopStartedHub(syscall.SIGKILL)
		u.agentRuns(session, "cat file", "kept")
	}
}

func mcpSaysWhyNoHubStarts(u *user) {
	u.fails(`SANDHUB_TOKEN=given sandhub mcp`, 1, "no hub is running")
	hubtest.Expect(u.t, u.sh(`SANDHUB_DIR=/no/such/dir sandhub mcp`), hubtest.Object{"code": 1, "stdout": "", "stderr": hubtest.Part("/no/such/dir does not exist")})
}
