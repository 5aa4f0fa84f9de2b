package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

// openLocal opens a directory of this machine for the code that packs and unpacks in a sandbox. state is for its journal.
func openLocal(dir, state string) (*files.Tree, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, err
	}
	return files.Open(dir, state, "")
}

func (c copier) uploadDirectory(from, to string) error {
	source, err := openLocal(from, "")
	if err != nil {
		return err
	}
	defer source.Close()
	c.progress.total, err = source.Measure(".")
	if err != nil {
		return err
	}
	reader, writer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := source.WriteTar(io.MultiWriter(writer, c.progress), ".")
		writer.CloseWithError(err)
		packed <- err
	}()
	unpacked, err := c.hub.UploadArchive(c.ctx, to, reader)
	reader.Close()
	if packErr := <-packed; !errors.Is(packErr, io.ErrClosedPipe) {
		err = cmp.Or(packErr, err)
	}
	warnOfSkips(unpacked)
	return err
}

func (c copier) downloadDirectory(from, parent, name string) error {
	if info, err := os.Lstat(filepath.Join(parent, name)); err == nil && !info.IsDir() && name != "." { // an earlier copy may have left a link
		return fmt.Errorf("%s is in the way of a directory; remove it, or choose another destination", filepath.Join(parent, name))
	}
	state, err := os.MkdirTemp("", "sandhub-cp-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	destination, err := openLocal(parent, state)
	if err != nil {
		return err
	}
	defer destination.Close()
	archive, err := c.hub.DownloadArchive(c.ctx, from)
	if err != nil {
		return err
	}
	defer archive.Close()
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	unpacked, err := destination.UnpackTar(c.ctx, io.TeeReader(archive, c.progress), "./"+name, fs.FileMode(umask))
	warnOfSkips(unpacked)
	return err
}

func warnOfSkips(unpacked wire.Unpacked) {
	for _, skip := range unpacked.Skipped {
		warn("skipped %s: %s", printable(skip.Path), skip.Reason)
	}
}
