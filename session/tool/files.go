package tool

import (
	"context"
	"encoding/json"

	"sandhub/hub/files"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func fileTools() []*call.Tool {
	return []*call.Tool{
		call.Define("read", call.Reads, readFiles, "Reads files, or a range of their lines. A file that cannot be read has an error of its own."),
		call.Define("write", 0, inTree[wire.Write, wire.Sized](files.Write), "Writes a whole file, in one step, and makes its directories."),
		call.Define("edit", 0, inTree[wire.Edit, wire.Edited](files.Edit), "Replaces text in files. All edits apply, or none does. "+
			"Everything else in a file stays as it is, with its line ends and its mode."),
		call.Define("grep", call.Reads, inTree[wire.Grep, wire.Matches](files.Grep), "Searches files for lines, in the order of their paths. It skips binary files, .git, and what git ignores."),
		call.Define("list", call.Reads, inTree[wire.List, wire.Entries](files.List), "Lists files and directories, in the order of their paths. It skips .git, and what git ignores."),
		call.Define("move", 0, inTree[wire.Move, wire.None](files.Move), "Moves or renames a file or a directory."),
		call.Define("remove", 0, inTree[wire.Remove, wire.None](files.Remove), "Removes a file or a directory."),
		call.Define("watch", call.Reads|call.Passive|call.Live|call.Subscribes, watchFiles, "Sends a change event when a file changes, until it is cancelled. It continues across stops, and does not wake the workspace."),
	}
}

// inTree makes a tool of a file operation that has the same arguments and result.
func inTree[A, R any](operation files.Operation) func(context.Context, *call.Call, A) (R, error) {
	return func(ctx context.Context, c *call.Call, args A) (result R, err error) {
		err = c.Files(ctx, c.Lease, files.Call{Operation: operation, Arguments: args, Result: &result})
		return result, err
	}
}

var readFiles = inTree[wire.Read, wire.Files](files.Read)

func watchFiles(ctx context.Context, c *call.Call, args wire.Watch) (wire.None, error) {
	deny := c.DeniedPaths(c.Tree).Globs()
	return wire.None{}, c.Tree.WatchFiles(ctx, files.Call{Operation: files.Watch, Arguments: args, Deny: deny, Event: func(event json.RawMessage) error {
		var change wire.Change
		if err := json.Unmarshal(event, &change); err != nil {
			return err
		}
		return c.Emit(ctx, change)
	}}, c.Subscribed)
}
