package tool

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"sandhub/hub/files"
	"sandhub/hub/picture"
	"sandhub/session/call"
	"sandhub/session/wire"
)

func fileTools() []*call.Tool {
	return []*call.Tool{
		call.Define("read", call.Reads, readFiles, "Reads files, or a range of their lines. A file that cannot be read has an error of its own."),
		call.Define("write", 0, writeFile, "Writes a whole file, in one step, and makes its directories."),
		call.Define("edit", 0, inTree[wire.Edit, wire.Edited](files.Edit), "Replaces text in files. All edits apply, or none does. "+
			"Everything else in a file stays as it is, with its line ends and its mode."),
		call.Define("grep", call.Reads, inTree[wire.Grep, wire.Matches](files.Grep), "Searches files for lines, in the order of their paths. It skips binary files, .git, and what git ignores."),
		call.Define("list", call.Reads, inTree[wire.List, wire.Entries](files.List), "Lists files and directories, in the order of their paths. It skips .git, and what git ignores."),
		call.Define("stat", call.Reads, inTree[wire.Stat, wire.FileInfo](files.Stat), "Describes one file or directory."),
		call.Define("mkdir", 0, inTree[wire.Mkdir, wire.None](files.Mkdir), "Makes a directory, which must not exist yet."),
		call.Define("move", 0, inTree[wire.Move, wire.None](files.Move), "Moves or renames a file or a directory."),
		call.Define("remove", call.FreesSpace, inTree[wire.Remove, wire.None](files.Remove), "Removes a file or a directory."),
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

func writeFile(ctx context.Context, c *call.Call, args wire.Write) (wire.Sized, error) {
	size := len(args.Content)
	if args.Encoding == "base64" {
		size = base64.StdEncoding.DecodedLen(size)
	}
	if err := c.Workspace.AdmitFile(size); err != nil {
		return wire.Sized{}, err
	}
	return inTree[wire.Write, wire.Sized](files.Write)(ctx, c, args)
}

const maxPictures = 8

var pictureTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"}

func readFiles(ctx context.Context, c *call.Call, args wire.Read) (wire.Files, error) {
	result, err := inTree[wire.Read, wire.Files](files.Read)(ctx, c, args)
	pictures := 0
	room := wire.MaxMessage - 2<<20
	for _, file := range result.Files {
		if file.Found != nil {
			room -= 6 * len(file.Content) // as it could be escaped
		}
	}
	for _, file := range result.Files {
		if err != nil || !args.Pictures || file.Found == nil || !slices.Contains(pictureTypes, file.MediaType) {
			continue
		}
		pictures++
		room -= picture.MaxBytes * 4 / 3
		if pictures > maxPictures || room < 0 {
			file.Picture = &wire.Picture{Problem: "it does not fit in this answer; read it in a call of its own"}
		} else {
			file.Picture, err = scalePicture(ctx, c, file.Path)
		}
	}
	return result, err
}

// scalePicture takes a path that a read has accepted.
func scalePicture(ctx context.Context, c *call.Call, path string) (*wire.Picture, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = c.Tree.View.Home + "/" + rest
	}
	out, _, err := c.Lease.RunHelper(ctx, picture.Argument, []byte(path), picture.MaxBytes*4/3+1<<10)
	var scaled wire.Picture
	if json.Unmarshal(out, &scaled) != nil {
		scaled = wire.Picture{Problem: "the program that scales it has failed, as it does at the workspace's memory_mb or pids"}
	}
	return &scaled, err
}

func watchFiles(ctx context.Context, c *call.Call, args wire.Watch) (wire.None, error) {
	deny := c.DeniedPaths(c.Tree).Globs()
	watch := files.Call{Operation: files.Watch, Arguments: args, Deny: deny, Anywhere: args.Anywhere}
	watch.Event = func(event json.RawMessage) error {
		var change wire.Change
		if err := json.Unmarshal(event, &change); err != nil {
			return err
		}
		return c.Emit(ctx, change)
	}
	restored := func() error { return c.Emit(ctx, wire.Change{Path: cmp.Or(args.Path, "."), Op: "overflow"}) }
	return wire.None{}, c.Tree.WatchFiles(ctx, watch, c.Subscribed, restored)
}
