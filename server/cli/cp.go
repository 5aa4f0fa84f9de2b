package cli

import (
	"bufio"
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
	"strings"

	"golang.org/x/sys/unix"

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

// copier transfers a file over HTTP, which has no size limit. It transfers a directory with tar in the
// sandbox, which preserves modes, links and empty directories, and needs no round trip for each file.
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
	if err := c.hub.Upload(c.ctx, to, io.TeeReader(file, c.progress)); err != nil || !source.Mode().IsRegular() || source.Mode() == 0o644 {
		return err
	}
	_, err = c.run("chmod", fmt.Sprintf("%o", source.Mode().Perm()), "--", to)
	if hasCode(err, wire.Refused) {
		warn("the file is copied, but not its mode: %v", err)
		return nil
	}
	return err
}

func (c copier) fromStdin(to string) error {
	if nameIn(to) == "." || strings.HasSuffix(to, "/") {
		return errors.New("standard input has no name, so give the file's, as in: sandhub cp - :data/report.csv")
	}
	return c.hub.Upload(c.ctx, to, io.TeeReader(os.Stdin, c.progress))
}

// uploadDirectory uploads an archive, and then extracts it. Piping it to tar would need base64, which is
// many times slower.
func (c copier) uploadDirectory(from, to string) error {
	c.progress.total = treeSize(from)
	name := ".sandhub-" + rand.Text() + ".tar"
	reader, writer := io.Pipe()
	packed := make(chan error)
	go func() {
		buffered := bufio.NewWriterSize(writer, 256<<10)
		err := pack(buffered, from, c.progress)
		err = cmp.Or(err, buffered.Flush())
		writer.CloseWithError(err)
		packed <- err
	}()
	err := c.hub.Upload(c.ctx, to+"/"+name, reader)
	reader.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	} else if err != nil {
		return err
	}
	var stderr tailBuffer
	ran, err := client.Exec.Stream(c.ctx, c.hub, tarJob(to, "-xpf", name, "--no-same-owner")).Copy(io.Discard, &stderr)
	cleanupCtx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), cleanupGrace)
	defer cancel()
	_, removeErr := client.Remove.Call(cleanupCtx, c.hub, wire.Remove{Path: to + "/" + name})
	return cmp.Or(err, tarFailure(ran, stderr), removeErr)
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
	if err := os.MkdirAll(cmp.Or(dir, "."), 0o777); err != nil {
		return err
	}
	parent, err := os.OpenRoot(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer parent.Close()
	if source.dir {
		return c.downloadDirectory(from, parent, name)
	}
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

func (c copier) downloadDirectory(from string, parent *os.Root, name string) error {
	if err := makeDirectory(parent, name, 0o777); err != nil {
		return err
	}
	destination, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer destination.Close()
	reader, writer := io.Pipe()
	unpacked := make(chan error)
	go func() {
		err := unpack(reader, destination, c.progress)
		if err == nil {
			_, err = io.Copy(io.Discard, reader) // tar pads its end
		}
		reader.CloseWithError(err)
		unpacked <- err
	}()
	var stderr tailBuffer
	ran, err := client.Exec.Stream(c.ctx, c.hub, tarJob(from, "-cf", "-", ".")).Copy(writer, &stderr)
	writer.Close()
	if err == nil {
		err = tarFailure(ran, stderr)
	}
	return cmp.Or(err, <-unpacked)
}

func tarJob(dir string, arguments ...string) wire.Exec {
	args := wire.Exec{Cmd: wire.Cmd{Argv: append([]string{"tar"}, arguments...)}, Cwd: dir, TimeoutMS: millis(maxJobTimeout)}
	args.Encoding = "base64"
	return args
}

func tarFailure(ran wire.Ran, stderr tailBuffer) error {
	switch {
	case ran.Success:
		return nil
	case ran.TimedOut:
		return fmt.Errorf("the copy is not complete, since a directory may take at most %v; pack it into one file, which may take any time", maxJobTimeout)
	}
	return fmt.Errorf("the copy is not complete, since tar failed in the sandbox: %s", strings.TrimSpace(string(stderr)))
}

// tailBuffer keeps the end of what is written to it.
type tailBuffer []byte

func (w *tailBuffer) Write(data []byte) (int, error) {
	*w = append(*w, data...)
	*w = (*w)[max(0, len(*w)-2000):]
	return len(data), nil
}

type remoteFile struct {
	dir  bool
	mode fs.FileMode
	size int64
}

// stat describes a path in the tree. If the token or the policy forbids running stat, it assumes that
// the name is a file.
func (c copier) stat(name string) (remoteFile, error) {
	if _, err := client.WorkspaceInfo.Call(c.ctx, c.hub, wire.Target{}); err != nil { // so that not_found below can only mean the path
		return remoteFile{}, err
	}
	if _, err := client.List.Call(c.ctx, c.hub, wire.List{Selection: wire.Selection{Path: name}, Depth: 1, Limit: 1}); hasCode(err, wire.NotFound) {
		return remoteFile{}, fmt.Errorf("%s in the sandbox: %w", name, fs.ErrNotExist)
	} else if err != nil {
		return remoteFile{}, err
	}
	described, err := c.run("stat", "-L", "-c", "%f %s", "--", name)
	if hasCode(err, wire.Forbidden) || hasCode(err, wire.Refused) {
		return remoteFile{dir: nameIn(name) == ".", mode: 0o666}, nil
	}
	var mode uint32
	var size int64
	if err == nil {
		_, err = fmt.Sscanf(described, "%x %d", &mode, &size)
	}
	return remoteFile{mode&unix.S_IFMT == unix.S_IFDIR, fs.FileMode(mode).Perm(), size}, err
}

func (c copier) run(argv ...string) (string, error) {
	ran, err := client.Exec.Call(c.ctx, c.hub, wire.Exec{Cmd: wire.Cmd{Argv: argv}})
	if err == nil && !ran.Success {
		err = fmt.Errorf("in the sandbox: %.2000s", strings.TrimSpace(ran.Stderr))
	}
	return ran.Stdout, err
}
