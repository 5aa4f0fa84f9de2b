// Command sandhub is a hub of sandboxes for commands, terminals and interpreters, and its command line.
package main

import (
	"os"

	"sandhub/hub/supervisor"
	"sandhub/server/cli"
)

func main() {
	supervisor.Main()
	os.Exit(cli.Main(os.Args[1:]))
}
