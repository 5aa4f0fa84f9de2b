package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"sandhub/hub/files"
	"sandhub/server/client"
	"sandhub/session/wire"
)

type cpCommand struct {
	From string `arg:"" help:"A file or a directory. In the sandbox it is :PATH, or WORKSPACE:PATH."`
	To   string `arg:"" help:"Its new path, or a directory to put it in."`
	workspaceFlags
}

// Help is called by kong.
func (*cpCommand) Help() string {
	return "As with cp -r, DIR/. copies what a directory holds. Write a local path that has a colon as ./a:b. A lone - is standard input or output."
}

// splitRemote splits WORKSPACE:PATH. As in scp, a slash before the colon makes it a local path.
func splitRemote(argument string) (workspace, name string, remote bool) {
	workspace, name, remote = strings.Cut(argument, ":")
	if !remote || strings.Contains(workspace, "/") {
		return "", argument, false
	}
	return workspace, cmp.Or(name, "."), true
}

// Run is called by kong.
func (c *cpCommand) Run() error {
	source, from, fromRemote := splitRemote(c.From)
	target, to, toRemote := splitRemote(c.To)
	if fromRemote == toRemote {
		return errors.New("exactly one of the paths must be in the sandbox, as in: sandhub cp report.csv :data/")
	}
	c.Workspace = cmp.Or(source, target, c.Workspace)
	return c.with(func(ctx context.Context, hub *client.Client) error {
		copying := copier{ctx, hub, newProgress(os.Stderr)}
		defer copying.progress.finish()
		if c.From == "-" && isTerminal(os.Stdin) || c.To == "-" && isTerminal(os.Stdout) {
			copying.progress.finish() // it would be drawn over the text
		}
		switch {
		case c.From == "-":
			return copying.fromStdin(to)
		case toRemote:
			return copying.copyIn(from, to)
		}
		return copying.copyOut(from, to)
	})
}

// copier transfers a file, or a directory as an archive, over HTTP.
type copier struct {
	ctx      context.Context
	hub      *client.Client
	progress *progress
}

// nameIn returns the name that a source gets inside a directory: "." if only its content is meant.
func nameIn(source string) string {
	if name := path.Base(source); name != ".." && name != "/" {
		return name
	}
	return "."
}

func (c copier) copyIn(from, to string) error {
	source, err := os.Stat(from)
	if err != nil {
		return err
	}
	target, err := c.stat(to)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if target.dir || strings.HasSuffix(to, "/") {
		to += "/" + nameIn(from)
	}
	if source.IsDir() {
		return c.uploadDirectory(from, to)
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	c.progress.total = source.Size()
	content := io.TeeReader(file, c.progress)
	if !source.Mode().IsRegular() || source.Mode() == 0o644 {
		return c.hub.Upload(c.ctx, to, content)
	}
	return c.hub.UploadWithMode(c.ctx, to, content, source.Mode())
}

func (c copier) fromStdin(to string) error {
	if nameIn(to) == "." || strings.HasSuffix(to, "/") {
		return errors.New("standard input has no name, so give the file's, as in: sandhub cp - :data/report.csv")
	}
	return c.hub.Upload(c.ctx, to, io.TeeReader(os.Stdin, c.progress))
}

func (c copier) copyOut(from, to string) error {
	source, err := c.stat(from)
	if err != nil {
		return err
	}
	if to == "-" {
		return c.toStdout(from, source)
	}
	dir, name := filepath.Split(to)
	if target, err := os.Stat(to); err == nil && target.IsDir() || name == "" {
		dir = to
		name = nameIn(from)
	} else if err == nil && !source.dir && isDevice(to) {
		return c.download(from, source, func(content io.Reader) error { return writeToDevice(to, content) })
	}
	dir = cmp.Or(dir, ".")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if source.dir {
		return c.downloadDirectory(from, dir, name)
	}
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	if old, err := parent.Lstat(name); err == nil && old.Mode().IsRegular() {
		source.mode = old.Mode().Perm()
	}
	return c.download(from, source, func(content io.Reader) error { return replaceFile(parent, name, source.mode, content) })
}

func (c copier) toStdout(from string, source remoteFile) error {
	if source.dir {
		return fmt.Errorf("%s is a directory; for an archive of it, use: sandhub exec -- tar -cf - DIR", from)
	}
	return c.download(from, source, func(content io.Reader) error {
		_, err := io.Copy(os.Stdout, content)
		return err
	})
}

// isDevice reports whether a path must be written to, not replaced. A link counts only under /dev, as
// /dev/stdout does. Elsewhere, an earlier copy may have created the link.
func isDevice(name string) bool {
	info, err := os.Lstat(name)
	if err != nil || info.Mode().IsRegular() {
		return false
	}
	dir, _ := filepath.Abs(filepath.Dir(name))
	return info.Mode().Type() != fs.ModeSymlink || dir == "/dev" || dir == "/dev/fd" || dir == "/proc/self/fd"
}

func writeToDevice(device string, content io.Reader) error {
	file, err := os.OpenFile(device, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

func (c copier) download(from string, source remoteFile, save func(io.Reader) error) error {
	content, err := c.hub.Download(c.ctx, from)
	if err != nil {
		return err
	}
	defer content.Close()
	c.progress.total = source.size
	return save(io.TeeReader(content, c.progress))
}

// replaceFile writes under a temporary name, and then renames. So a failure leaves the old file
// intact, and an existing link is replaced, never written through.
func replaceFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	temp := files.ScratchPrefix + rand.Text()
	file, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer root.Remove(temp) //nolint:errcheck // after a rename, it is gone
	_, err = io.Copy(file, content)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

type remoteFile struct {
	dir  bool
	mode fs.FileMode
	size int64
}

func (c copier) stat(name string) (remoteFile, error) {
	if _, err := client.WorkspaceInfo.Call(c.ctx, c.hub, wire.Target{}); err != nil { // so that not_found below can only mean the path
		return remoteFile{}, err
	}
	info, err := client.Stat.Call(c.ctx, c.hub, wire.Stat{Path: name, Follow: true})
	if hasCode(err, wire.NotFound) {
		err = fmt.Errorf("%s in the sandbox: %w", name, fs.ErrNotExist)
	}
	mode, _ := strconv.ParseUint(info.Mode, 8, 9) // it is empty after an error
	return remoteFile{info.Type == "dir", fs.FileMode(mode), info.Size}, err
}
