// Command sandhub is a hub of sandboxes for commands, terminals and interpreters, and its command line.
package main

import (
	"os"

	"sandhub/server/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
