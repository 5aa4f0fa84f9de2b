package volume

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sandhub/hub/sandbox"
	"sandhub/session/wire"
)

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// HostPath returns the real path of something on the host, if sandboxes may see it. what names the setting in an error.
func (d *DataDir) HostPath(what, path string) (string, error) {
	resolved, err := realPath(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", wire.NotFound.Errorf("%s %s does not exist on the hub's host; make it first", what, path)
	case err != nil:
		return "", wire.Invalid.Errorf("%s %s cannot be used: %v", what, path, err)
	case sandbox.Contains(resolved, d.root) || sandbox.Contains(d.root, resolved):
		return "", wire.Invalid.Errorf("%s %s overlaps the hub's data directory %s, which no sandbox may see; choose a narrower path, or move the data with --data-dir",
			what, path, d.root)
	case slices.ContainsFunc(d.secrets, func(secret string) bool { return sandbox.Contains(resolved, secret) }):
		return "", wire.Invalid.Errorf("%s %s holds the hub's registry credential or TLS key, which no sandbox may see; choose a narrower path", what, path)
	}
	return resolved, nil
}

// HostDir is HostPath for a directory.
func (d *DataDir) HostDir(what, path string) (string, error) {
	resolved, err := d.HostPath(what, path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", wire.Invalid.Errorf("%s %s is not a directory", what, path)
	}
	return resolved, nil
}
