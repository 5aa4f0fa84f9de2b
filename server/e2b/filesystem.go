package e2b

import (
	"context"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"

	"sandhub/session/wire"
)

const (
	// attributePrefix starts the extended attributes that hold a file's metadata.
	attributePrefix = "user.e2b."
	maxEntries      = 200_000
)

var anywhere = wire.Reach{Anywhere: true}

// absolute returns the path that a client means.
func absolute(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = "." + name[1:]
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(home, name)
}

// toolPath returns a client's path as the history should show it.
func toolPath(name string) string {
	name = absolute(name)
	if inside, ok := strings.CutPrefix(name, home+"/"); ok && !strings.HasPrefix(inside, "~") {
		return inside
	}
	return name
}

type entryInfo struct {
	Name          string            `json:"name"`
	Type          string            `json:"type"`
	Path          string            `json:"path"`
	Size          int64             `json:"size,string"`
	Mode          uint64            `json:"mode"`
	Permissions   string            `json:"permissions"`
	Owner         string            `json:"owner"`
	Group         string            `json:"group"`
	ModifiedTime  time.Time         `json:"modifiedTime"`
	SymlinkTarget string            `json:"symlinkTarget,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
}

var fileTypes = map[string]struct{ name, letter string }{
	"file": {"FILE_TYPE_FILE", "-"}, "dir": {"FILE_TYPE_DIRECTORY", "d"}, "symlink": {"FILE_TYPE_SYMLINK", "l"}, "other": {"FILE_TYPE_UNSPECIFIED", "?"},
}

// entryOf describes a file under an absolute path.
func entryOf(name string, info wire.FileInfo) *entryInfo {
	mode, _ := strconv.ParseUint(info.Mode, 8, 9) // a tool has written it
	kind := fileTypes[info.Type]
	entry := &entryInfo{
		Name: path.Base(name), Type: kind.name, Path: name, Size: info.Size, Mode: mode, Permissions: kind.letter + fs.FileMode(mode).String()[1:],
		Owner: info.Owner, Group: info.Group, ModifiedTime: info.Modified, SymlinkTarget: info.Link, Metadata: map[string]string{},
	}
	if info.Link != "" && !path.IsAbs(info.Link) {
		entry.SymlinkTarget = path.Join(path.Dir(fromTool(info.Path)), info.Link)
	}
	for attribute, value := range info.Attributes {
		if key, ok := strings.CutPrefix(attribute, attributePrefix); ok {
			entry.Metadata[key] = value
		}
	}
	return entry
}

type pathRequest struct {
	Path string `json:"path"`
}

type entryResponse struct {
	Entry *entryInfo `json:"entry"`
}

func (a *Adapter) addFilesystemService() {
	const service = "/filesystem.Filesystem/"
	addUnary(a, service+"Stat", stat)
	addUnary(a, service+"MakeDir", makeDir)
	addUnary(a, service+"Move", move)
	addUnary(a, service+"Remove", remove)
	addUnary(a, service+"ListDir", listDir)
	addStream(a, service+"WatchDir", a.watchDir)
	addUnary(a, service+"CreateWatcher", a.createWatcher)
	addUnary(a, service+"GetWatcherEvents", getWatcherEvents)
	addUnary(a, service+"RemoveWatcher", removeWatcher)
}

func stat(ctx context.Context, box *sandbox, request pathRequest) (entryResponse, error) {
	info, err := do[wire.FileInfo](ctx, box.caller(), "stat", wire.Stat{Path: toolPath(request.Path), Reach: anywhere})
	return entryResponse{entryOf(absolute(request.Path), info)}, err
}

// lookUp is stat as a step of other work.
func lookUp(ctx context.Context, box *sandbox, name string, follow bool) (wire.FileInfo, error) {
	return ask[wire.FileInfo](ctx, box.caller(), "stat", wire.Stat{Path: toolPath(name), Follow: follow, Reach: anywhere})
}

func describeEntry(ctx context.Context, box *sandbox, name string) (entryResponse, error) {
	info, err := lookUp(ctx, box, name, false)
	return entryResponse{entryOf(absolute(name), info)}, err
}

// realDirectory returns the absolute path of a directory, with no links in it.
func realDirectory(ctx context.Context, box *sandbox, name string) (string, error) {
	info, err := lookUp(ctx, box, name, true)
	if err == nil && info.Type != "dir" {
		return "", invalid("%s is not a directory", absolute(name))
	}
	return fromTool(info.Path), err
}

// fromTool returns the absolute form of a path in a tool's result.
func fromTool(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(home, name)
}

func makeDir(ctx context.Context, box *sandbox, request pathRequest) (entryResponse, error) {
	_, err := do[wire.None](ctx, box.caller(), "mkdir", wire.Mkdir{Path: toolPath(request.Path), Reach: anywhere})
	if err == nil {
		return describeEntry(ctx, box, request.Path)
	}
	if _, notDirectory := realDirectory(ctx, box, request.Path); notDirectory == nil {
		return entryResponse{}, connect.NewError(connect.CodeAlreadyExists, err)
	}
	return entryResponse{}, err
}

type moveRequest struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

func move(ctx context.Context, box *sandbox, request moveRequest) (entryResponse, error) {
	args := wire.Move{From: toolPath(request.Source), To: toolPath(request.Destination), Overwrite: true, Reach: anywhere}
	if _, err := do[wire.None](ctx, box.caller(), "move", args); hasCode(err, wire.Conflict) {
		if _, notDirectory := realDirectory(ctx, box, request.Destination); notDirectory == nil {
			err = invalid("%s is a directory already; remove it first, or give a path inside it", absolute(request.Destination))
		}
		return entryResponse{}, err
	} else if err != nil {
		return entryResponse{}, err
	}
	return describeEntry(ctx, box, request.Destination)
}

func remove(ctx context.Context, box *sandbox, request pathRequest) (empty, error) {
	_, err := do[wire.None](ctx, box.caller(), "remove", wire.Remove{Path: toolPath(request.Path), Recursive: true, Reach: anywhere})
	if hasCode(err, wire.NotFound) {
		err = nil
	}
	return empty{}, err
}

type listRequest struct {
	Path  string `json:"path"`
	Depth int    `json:"depth"`
}

type listResponse struct {
	Entries []*entryInfo `json:"entries,omitempty"`
}

// rebase returns the path of something beneath the directory resolved, as seen from the path that the client gave.
func rebase(name, resolved, given string) string {
	return path.Join(given, strings.TrimPrefix(fromTool(name), resolved))
}

func listDir(ctx context.Context, box *sandbox, request listRequest) (response listResponse, _ error) {
	dir, err := realDirectory(ctx, box, request.Path)
	if err != nil {
		return response, err
	}
	args := wire.List{Selection: wire.Selection{Path: toolPath(dir)}, Depth: max(request.Depth, 1), Limit: maxEntries, All: true, Details: true, Reach: anywhere}
	for len(response.Entries) <= maxEntries {
		found, err := do[wire.Entries](ctx, box.caller(), "list", args)
		if err != nil {
			return response, err
		}
		for _, skipped := range found.Skipped {
			if fromTool(skipped.Path) == dir {
				return response, errorf(http.StatusForbidden, "%s cannot be listed: %s", dir, skipped.Reason)
			}
		}
		for _, each := range found.Entries {
			info := wire.FileInfo{Path: each.Path, Type: each.Type, Size: each.Size, Modified: each.Modified}
			if each.Details != nil {
				info.Details = *each.Details
			}
			response.Entries = append(response.Entries, entryOf(rebase(each.Path, dir, absolute(request.Path)), info))
		}
		if args.After = found.Next; !found.Truncated {
			return response, nil
		}
	}
	return response, invalid("%s has more than %d entries; list fewer levels", dir, maxEntries)
}
