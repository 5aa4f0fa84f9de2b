package tool

import (
	"context"
	"encoding/json"
	"slices"

	"sandhub/hub/fault"
	"sandhub/hub/files"
	"sandhub/session/wire"
)

func fileTools() []*Tool {
	return []*Tool{
		define("read", namesPaths|Reads, readFiles, "Reads files, or a range of their lines. A file that cannot be read has an error of its own."),
		define("write", namesPaths, inTree[wire.Write, wire.Sized](files.Write), "Writes a whole file, in one step, and makes its directories."),
		define("edit", namesPaths, inTree[wire.Edit, wire.Edited](files.Edit), "Replaces text in files. All edits apply, or none does. "+
			"Everything else in a file stays as it is, with its line ends and its mode."),
		define("grep", namesPaths|Reads, grepFiles, "Searches files for lines, in the order of their paths. It skips binary files, .git, and what .gitignore names."),
		define("list", namesPaths|Reads, inTree[wire.List, wire.Entries](files.List), "Lists files and directories, in the order of their paths. It skips .git, and what .gitignore names."),
		define("move", namesPaths, inTree[wire.Move, wire.None](files.Move), "Moves or renames a file or a directory."),
		define("remove", namesPaths, inTree[wire.Remove, wire.None](files.Remove), "Removes a file or a directory."),
		define("watch", namesPaths|Reads|Passive|Live|subscribes, watchFiles, "Sends a change event when a file changes, until it is cancelled. It follows the workspace through stops, and wakes nothing."),
	}
}

// inTree makes a tool of a file operation that has the same arguments and result.
func inTree[A, R any](operation files.Operation) func(context.Context, *Call, A) (R, error) {
	return func(ctx context.Context, call *Call, args A) (result R, err error) {
		err = call.Tree.Files(ctx, files.Call{Operation: operation, Arguments: args, Result: &result})
		return result, err
	}
}

func readFiles(ctx context.Context, call *Call, args wire.Read) (result wire.Files, err error) {
	var found struct {
		Files []struct {
			wire.File
			Fault *fault.Error
		}
	}
	err = call.Tree.Files(ctx, files.Call{Operation: files.Read, Arguments: args, Result: &found})
	for _, file := range found.Files {
		if file.Fault != nil {
			file.Found, file.Error = nil, asError(file.Fault)
		}
		result.Files = append(result.Files, file.File)
	}
	return result, err
}

func grepFiles(ctx context.Context, call *Call, args wire.Grep) (wire.Matches, error) {
	found, err := inTree[wire.Grep, wire.Matches](files.Grep)(ctx, call, args)
	found.Matches = slices.DeleteFunc(found.Matches, func(m wire.Match) bool { return call.vetPath(m.Path) != nil })
	return found, err
}

func watchFiles(ctx context.Context, call *Call, args wire.Watch) (wire.None, error) {
	return wire.None{}, call.Tree.WatchFiles(ctx, files.Call{Operation: files.Watch, Arguments: args, Event: func(event json.RawMessage) error {
		var change wire.Change
		if err := json.Unmarshal(event, &change); err != nil {
			return err
		}
		return call.emit(ctx, change)
	}}, call.leaveLanes)
}
