// Package cli is the command line.
package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve  serveCommand  `cmd:"" help:"Start a hub."`
	Doctor doctorCommand `cmd:"" help:"Say what this machine can enforce, and which interpreters it has."`
}

// Main runs a command, and returns the exit code.
func Main(args []string) int {
	parser := kong.Must(&commands{},
		kong.Name("sandhub"),
		kong.Description("Sandboxed commands, terminals and interpreters, over one WebSocket."),
		kong.DefaultEnvars("SANDHUB"),
		kong.Vars{"data_dir": defaultDataDir()},
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "sandhub: %v; see sandhub --help\n", err)
		return 2
	}
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "sandhub:", err)
		return 1
	}
	return 0
}

func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "sandhub")
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "sandhub")
}
