package files

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sandhub/session/wire"
)

const (
	maxArchiveEntries = 1_000_000
	tarBlock          = 512
)

var (
	errNotAnArchive = wire.Invalid.Errorf("this is no whole tar archive, so nothing was changed; for one that is compressed, use archive=tar.gz")
	errSpecialFile  = errors.New("it is not a file, a directory or a link")
)

func (t *Tree) receiveArchive(x *exchange, args wire.Watch) (wire.Unpacked, error) {
	content, sink := io.Pipe()
	defer content.Close()
	go func() {
		err := ReceiveChunks(sink, x.in)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		sink.CloseWithError(err)
	}()
	return t.UnpackTar(context.Background(), content, args.Path, 0)
}

// UnpackTar adds the content of an untrusted archive to a directory, which it makes if necessary: all of it, or nothing. It replaces
// files and links, and writes through none. Of a mode, it keeps the permissions that are not in mask.
func (t *Tree) UnpackTar(ctx context.Context, archive io.Reader, dir string, mask fs.FileMode) (wire.Unpacked, error) {
	top, err := t.resolve(dir, true)
	if err != nil {
		return wire.Unpacked{}, err
	}
	base, err := t.nearestDirectory(dir, top)
	if err != nil {
		return wire.Unpacked{}, err
	}
	needsBackups := false // as an undo does that has failed
	staging := scratchBeside(filepath.Join(base, "any"))
	removeStaging := t.trackScratch(staging)
	defer func() {
		if !needsBackups {
			removeStaging()
		}
	}()
	missing, _ := filepath.Rel(base, top) // base is one of its parents
	stagedTop := filepath.Join(staging, missing)
	if err := t.root.MkdirAll(stagedTop, 0o755&^mask); err != nil {
		return wire.Unpacked{}, explain(dir, err)
	}
	root, err := t.root.OpenRoot(stagedTop)
	if err != nil {
		return wire.Unpacked{}, explain(dir, err)
	}
	defer root.Close()
	staged := extraction{root: root, mask: mask, skipped: skipList{room: maxSearchSkipBytes}}
	if err := staged.extract(ctx, archive); err != nil {
		return wire.Unpacked{}, err
	}
	if err := t.HoldChanges(ctx); err != nil {
		return wire.Unpacked{}, err
	}
	defer t.AllowChanges()
	swaps, err := t.planMerge(staging, base, false, nil)
	if err != nil {
		return wire.Unpacked{}, err
	}
	err = t.swapAll(swaps, nil)
	needsBackups = err != nil && HasJournal(t.state)
	return staged.result, err
}

// nearestDirectory returns name, or else the closest of its parents that exists.
func (t *Tree) nearestDirectory(given, name string) (string, error) {
	info, err := t.root.Lstat(name)
	switch {
	case isNotExist(err) && name != ".":
		return t.nearestDirectory(given, filepath.Dir(name))
	case err == nil && !info.IsDir():
		return "", errInTheWay(t.shown(name), "a directory")
	}
	return name, explain(given, err)
}

func errInTheWay(name, of string) error {
	return wire.Conflict.Errorf("%s is in the way of %s, so nothing was changed; remove it, or choose another destination", name, of)
}

// planMerge appends the swaps that move what a staged directory holds into another. With isNew, the
// whole directory moves, so its content is only checked against the policy.
func (t *Tree) planMerge(staged, target string, isNew bool, swaps []swap) ([]swap, error) {
	if isNew && len(t.deny) == 0 {
		return swaps, nil
	}
	dir, err := t.root.Open(staged)
	if err != nil {
		return nil, explain(target, err)
	}
	entries, err := dir.ReadDir(0)
	dir.Close()
	for _, entry := range entries {
		if err != nil {
			break
		}
		next := swap{Target: path.Join(target, entry.Name()), Staged: path.Join(staged, entry.Name())}
		if t.denied(next.Target) {
			return nil, errDeniedPath(t.shown(next.Target))
		}
		present, failure := t.root.Lstat(next.Target)
		switch {
		case isNotExist(failure):
			if !isNew {
				swaps = append(swaps, next)
			}
			if entry.IsDir() {
				swaps, err = t.planMerge(next.Staged, next.Target, true, swaps)
			}
		case failure != nil:
			err = explain(next.Target, failure)
		case entry.IsDir() && present.IsDir():
			swaps, err = t.planMerge(next.Staged, next.Target, false, swaps)
		case entry.IsDir():
			err = errInTheWay(t.shown(next.Target), "a directory")
		case present.IsDir():
			err = errInTheWay(t.shown(next.Target), "a file")
		default:
			next.Backup = scratchBeside(next.Staged)
			swaps = append(swaps, next)
		}
	}
	return swaps, err
}

// extraction writes an archive into an empty directory.
type extraction struct {
	root    *os.Root
	mask    fs.FileMode
	skipped skipList
	result  wire.Unpacked
}

func (e *extraction) extract(ctx context.Context, content io.Reader) error {
	counted := &countingReader{ctx: ctx, in: content}
	archive := tar.NewReader(counted)
	var dirs []*tar.Header
	for entries := 0; ; entries++ {
		before := counted.size
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && counted.size-before >= tarBlock: // the reader also accepts an archive without its end
			return e.finish(counted, dirs)
		case err != nil:
			return damaged(err)
		case entries == maxArchiveEntries:
			return wire.Limit.Errorf("the archive has more than %d entries, so nothing was changed; split it", maxArchiveEntries)
		}
		header.Name = path.Clean(header.Name)
		if !filepath.IsLocal(header.Name) || strings.Contains("/"+header.Name, "/"+ScratchPrefix) {
			return wire.OutsideWorkspace.Errorf("the archive has %.200q, which is outside its directory, so nothing was changed", header.Name)
		}
		if header.Typeflag == tar.TypeDir {
			dirs = append(dirs, &tar.Header{Name: header.Name, ModTime: header.ModTime})
		}
		if err := e.add(header, archive); err != nil {
			return damaged(explain(header.Name, err))
		}
	}
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, tar.ErrHeader) {
		return errNotAnArchive
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok { // os.Root has refused to follow a link
		return wire.OutsideWorkspace.Errorf("the archive cannot be unpacked, so nothing was changed: %v", cause)
	}
	if cause, ok := errors.AsType[*os.LinkError](err); ok {
		return wire.OutsideWorkspace.Errorf("the archive cannot be unpacked, so nothing was changed: %v", cause)
	}
	return err
}

func (e *extraction) finish(rest io.Reader, dirs []*tar.Header) error {
	if _, err := io.Copy(io.Discard, rest); err != nil { // the sender can still fail, and a compressed archive has its checksum here
		return damaged(err)
	}
	for _, dir := range slices.Backward(dirs) {
		_ = e.root.Chtimes(dir.Name, time.Time{}, dir.ModTime) // a later entry may have replaced it
	}
	e.result.Skips = e.skipped.sorted()
	return nil
}

func (e *extraction) add(header *tar.Header, content io.Reader) error {
	name := header.Name
	mode := fs.FileMode(header.Mode).Perm() &^ e.mask
	switch header.Typeflag {
	case tar.TypeXGlobalHeader: // git archive writes one
		return nil
	case tar.TypeDir:
		if err := e.root.MkdirAll(name, 0o755&^e.mask); err != nil || name == "." {
			return err
		}
		return e.root.Chmod(name, mode|0o700)
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink, tar.TypeLink:
	default:
		e.skipped.add(name, errSpecialFile)
		return nil
	}
	e.result.Files++
	create := func() error {
		switch header.Typeflag {
		case tar.TypeSymlink:
			return e.root.Symlink(header.Linkname, name)
		case tar.TypeLink:
			return e.root.Link(header.Linkname, name)
		}
		return e.addFile(header, mode, content)
	}
	err := create()
	switch {
	case isNotExist(err): // an archive need not list its directories
		err = e.root.MkdirAll(path.Dir(name), 0o755&^e.mask)
	case errors.Is(err, fs.ErrExist): // of two entries with one name, the later one counts
		err = e.root.Remove(name)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return create()
}

func (e *extraction) addFile(header *tar.Header, mode fs.FileMode, content io.Reader) error {
	file, err := e.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, content)
	e.result.Size += size
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return e.root.Chtimes(header.Name, time.Time{}, header.ModTime)
}
