package tool

import (
	"context"
	"encoding/json"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

func fileTools() []*Tool {
	return []*Tool{
		define("read", Reads, readFiles, "Reads files, or a range of their lines. A file that cannot be read has an error of its own."),
		define("write", 0, inTree[wire.Write, wire.Sized](files.Write), "Writes a whole file, in one step, and makes its directories."),
		define("edit", 0, inTree[wire.Edit, wire.Edited](files.Edit), "Replaces text in files. All edits apply, or none does. "+
			"Everything else in a file stays as it is, with its line ends and its mode."),
		define("grep", Reads, inTree[wire.Grep, wire.Matches](files.Grep), "Searches files for lines, in the order of their paths. It skips binary files, .git, and what git ignores."),
		define("list", Reads, inTree[wire.List, wire.Entries](files.List), "Lists files and directories, in the order of their paths. It skips .git, and what git ignores."),
		define("move", 0, inTree[wire.Move, wire.None](files.Move), "Moves or renames a file or a directory."),
		define("remove", 0, inTree[wire.Remove, wire.None](files.Remove), "Removes a file or a directory."),
		define("watch", Reads|Passive|Live|subscribes, watchFiles, "Sends a change event when a file changes, until it is cancelled. It follows the workspace through stops, and wakes nothing."),
	}
}

// inTree makes a tool of a file operation that has the same arguments and result.
func inTree[A, R any](operation files.Operation) func(context.Context, *Call, A) (R, error) {
	return func(ctx context.Context, call *Call, args A) (result R, err error) {
		err = call.files(ctx, call.Tree, files.Call{Operation: operation, Arguments: args, Result: &result})
		return result, err
	}
}

var readFiles = inTree[wire.Read, wire.Files](files.Read)

func watchFiles(ctx context.Context, call *Call, args wire.Watch) (wire.None, error) {
	deny := call.deniedPaths(call.Tree).Globs()
	return wire.None{}, call.Tree.WatchFiles(ctx, files.Call{Operation: files.Watch, Arguments: args, Deny: deny, Event: func(event json.RawMessage) error {
		var change wire.Change
		if err := json.Unmarshal(event, &change); err != nil {
			return err
		}
		return call.emit(ctx, change)
	}}, call.leaveLanes)
}
