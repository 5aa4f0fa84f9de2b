// Package yamljson turns YAML into JSON. The YAML library takes some 100 bytes of memory for each
// byte of dense input, and cannot be cancelled. So the hub runs this package as a short-lived
// process in the sandbox, under the workspace's limits.
package yamljson

import (
	"fmt"
	"io"
	"os"
	"syscall"
)

// Argument is the command-line argument that makes this program convert YAML on stdin to JSON on stdout.
// On failure the program prints the reason to stdout, and exits with FailureCode.
const Argument = "yaml-to-json"

// FailureCode is the exit code for YAML that cannot be converted.
const FailureCode = 1

func init() {
	if len(os.Args) != 2 || os.Args[1] != Argument {
		return
	}
	var converted []byte
	data, err := io.ReadAll(os.Stdin)
	if err == nil {
		converted, err = Convert(data)
	}
	if err == nil {
		_, err = os.Stdout.Write(converted)
	}
	code := 0
	if err != nil {
		fmt.Printf("%.500s", err.Error())
		code = FailureCode
	}
	syscall.Exit(code) // under the race detector, os.Exit would first sleep for a second
}
