package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"sandhub/server/client"
	"sandhub/session/wire"
)

type callCommand struct {
	Tool      string `arg:"" help:"The tool's name. The tool named tools lists them all."`
	Arguments string `arg:"" optional:"" help:"Its arguments as a JSON object, or - to read them from standard input."`
	workspaceFlags
}

// Help is called by kong.
func (*callCommand) Help() string {
	return "Events come first, one on a line. The exit code is 0 whenever there is a result, even that of a command that failed."
}

// Run is called by kong.
func (c *callCommand) Run() error {
	catchSIGPIPE()
	return c.with(func(ctx context.Context, hub *client.Client) (err error) {
		arguments := []byte(cmp.Or(c.Arguments, "{}"))
		if c.Arguments == "-" {
			if arguments, err = io.ReadAll(io.LimitReader(input{ctx}, wire.MaxMessage+1)); err != nil {
				return err
			} else if len(arguments) > wire.MaxMessage {
				return errors.New(`the arguments are above the limit of 16 MiB; send a large file with "sandhub cp"`)
			}
		}
		var fields map[string]any
		if err := json.Unmarshal(arguments, &fields); err != nil || !utf8.Valid(arguments) {
			return fmt.Errorf(`the arguments must be one JSON object in UTF-8, as in: sandhub call exec '{"cmd": "ls"}' (%w)`, cmp.Or(err, errors.New("bad bytes")))
		}
		stream := client.Tool[json.RawMessage, json.RawMessage](c.Tool).Stream(ctx, hub, arguments)
		for event := range stream.Events() {
			if err := printEvent(event, fields["encoding"] == "base64"); err != nil {
				return err
			}
		}
		result, err := stream.Result()
		if err != nil {
			return err
		}
		return printOutput(wire.Output{Data: append(result, '\n')})
	})
}

// printEvent prints an event in its wire format.
func printEvent(event wire.Event, exact bool) error {
	if output, ok := event.(wire.Output); ok {
		text := textOutput{output, string(output.Data)}
		if exact {
			text.Data = base64.StdEncoding.EncodeToString(output.Data)
		}
		event = text
	}
	line, err := wire.EncodeEvent("", event, 0)
	if err != nil {
		return err
	}
	return printOutput(wire.Output{Data: append(line, '\n')})
}

type textOutput struct {
	wire.Output
	Data string `json:"data"`
}
