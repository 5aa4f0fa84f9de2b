// Package cli is the command line. Its commands are ordinary clients, except those that run a hub.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"sandhub/session/wire"

	"github.com/alecthomas/kong"
)

// Each flag is also an environment variable, unless it is tagged env:"-". The flags of a single call
// need that tag: SANDHUB_DIR, for example, is meant for serve.
type commands struct {
	Serve     serveCommand     `cmd:"" help:"Start a hub."`
	MCP       mcpCommand       `cmd:"" name:"mcp" help:"Serve MCP on standard input and output, for an agent. It starts a hub if none runs."`
	Exec      execCommand      `cmd:"" help:"Run a command in the sandbox, as if it were local."`
	Shell     shellCommand     `cmd:"" help:"Open a terminal in the sandbox."`
	Run       runCommand       `cmd:"" help:"Run code in an interpreter that keeps its state, or open its prompt."`
	Ps        psCommand        `cmd:"" help:"List detached processes."`
	Logs      logsCommand      `cmd:"" help:"Print a process's output."`
	Kill      killCommand      `cmd:"" help:"End processes, or send them a signal."`
	Cp        cpCommand        `cmd:"" help:"Copy a file or a directory into or out of the sandbox."`
	Workspace workspaceCommand `cmd:"" help:"List, create, change and delete workspaces."`
	Snapshot  snapshotCommand  `cmd:"" help:"List, take, restore and delete snapshots."`
	Image     imageCommand     `cmd:"" help:"List, pull and delete images."`
	Token     tokenCommand     `cmd:"" help:"List, create and revoke tokens for one workspace."`
	Cluster   clusterCommand   `cmd:"" help:"List the nodes of a cluster."`
	Drain     drainCommand     `cmd:"" help:"Move a node's workspaces to the other nodes of its cluster."`
	E2B       e2bCommand       `cmd:"" name:"e2b" help:"Point programs that use E2B's SDKs at the hub."`
	History   historyCommand   `cmd:"" help:"List a workspace's recent calls."`
	Call      callCommand      `cmd:"" help:"Call any tool, and print its result as JSON."`
	Doctor    doctorCommand    `cmd:"" help:"Say what this machine can enforce, and which interpreters it has."`
	Version   versionCommand   `cmd:"" help:"Print the version."`
}

// The exit codes that sandhub itself chooses. They match those of timeout(1) and of shells.
const (
	exitTimeout     = 124
	exitHubFailure  = 125
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// exit is an error that chooses the exit code. Without a cause, nothing is printed.
type exit struct {
	code  int
	cause error
}

func (e exit) Error() string { return fmt.Sprint(e.cause) }

// Main runs a command, and returns the exit code.
func Main(args []string) int {
	parser := kong.Must(&commands{},
		kong.Name("sandhub"),
		kong.Description("Sandboxed commands, terminals and interpreters, over one WebSocket."),
		kong.DefaultEnvars("SANDHUB"),
		kong.Vars{"data_dir": defaultDataDir()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(slices.Clone(args[1:]), "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	for _, arg := range args {
		if !utf8.ValidString(arg) { // kong and JSON would both change it silently
			warn("the argument %q is not UTF-8; pass such bytes on standard input, or inside a directory", arg)
			return 2
		}
	}
	command, err := parser.Parse(args)
	if err != nil {
		name := "sandhub"
		if failed, ok := errors.AsType[*kong.ParseError](err); ok && failed.Context != nil && failed.Context.Selected() != nil {
			name += " " + failed.Context.Selected().Path()
		}
		warn("%v; see %s --help", err, name)
		return 2
	}
	if err = command.Run(); err == nil {
		return 0
	}
	ending, chosen := errors.AsType[exit](err)
	switch {
	case chosen:
	case errors.Is(err, context.Canceled):
		ending.code = exitInterrupted
	default:
		ending = exit{1, err}
	}
	if ending.cause != nil {
		warn("%v", ending.cause)
	}
	return ending.code
}

// warn prints a message to stderr. It escapes control characters, because the message may quote a sandbox.
func warn(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	fmt.Fprintln(os.Stderr, "sandhub:", strings.Join(lines, "\n"))
}

func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "sandhub")
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "sandhub")
}

type versionCommand struct{}

// Run is called by kong.
func (versionCommand) Run() error {
	_, err := fmt.Println("sandhub", wire.Version())
	return err
}
