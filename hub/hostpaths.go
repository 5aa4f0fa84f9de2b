package hub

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

// hostPath returns the real path of something that sandboxes are to see. what names the setting.
func (h *Hub) hostPath(what, path string) (string, error) {
	resolved, err := realPath(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", wire.NotFound.Errorf("%s %s does not exist on the hub's host; make it first", what, path)
	case err != nil:
		return "", wire.Invalid.Errorf("%s %s cannot be used: %v", what, path, err)
	case sandbox.Holds(resolved, h.config.DataDir) || sandbox.Holds(h.config.DataDir, resolved):
		return "", wire.Invalid.Errorf("%s %s overlaps the hub's data directory %s, which no sandbox may see; choose a narrower path, or move the data with --data-dir",
			what, path, h.config.DataDir)
	case slices.ContainsFunc(h.config.Secrets, func(secret string) bool { return sandbox.Holds(resolved, secret) }):
		return "", wire.Invalid.Errorf("%s %s holds the hub's registry credential or TLS key, which no sandbox may see; choose a narrower path", what, path)
	}
	return resolved, nil
}

func (h *Hub) hostDir(what, path string) (string, error) {
	resolved, err := h.hostPath(what, path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", wire.Invalid.Errorf("%s %s is not a directory", what, path)
	}
	return resolved, nil
}

func (h *Hub) checkPaths() (err error) {
	secrets := make([]string, len(h.config.Secrets))
	for i, secret := range h.config.Secrets {
		if secrets[i], err = realPath(secret); err != nil {
			return err
		}
	}
	h.config.Secrets = secrets
	if h.config.Dir != "" {
		if h.config.Dir, err = h.hostDir("--dir", h.config.Dir); err != nil {
			return err
		}
	}
	mounts := make([]string, len(h.config.Mounts))
	for i, mount := range h.config.Mounts {
		if mounts[i], err = h.hostPath("--mount", mount); err != nil {
			return err
		}
	}
	h.config.Mounts = mounts
	return nil
}
