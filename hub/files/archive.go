package files

import (
	"archive/zip"
	"io"
	"io/fs"
	"path"
	"strings"

	"sandhub/session/wire"
)

// archive sends a directory as a zip file. It has everything but what the policy denies, and what is not a file, a directory or a link.
func (t *Tree) archive(x *exchange, args wire.Watch) (none wire.None, _ error) {
	top, err := t.resolve(args.Path, true)
	if err != nil {
		return none, err
	}
	if info, err := t.root.Stat(top); err != nil {
		return none, explain(args.Path, err)
	} else if !info.IsDir() {
		return none, wire.Invalid.Errorf("%s is not a directory; download it without zip", args.Path)
	}
	// A walk with no output finds what cannot be read while an error can still be sent.
	if err := t.walkForArchive(top, func(name, _ string, info fs.FileInfo) error { return t.copyEntry(nil, name, info) }); err != nil {
		return none, err
	}
	x.stream = func(out io.Writer) error {
		archive := zip.NewWriter(out)
		if err := t.walkForArchive(top, func(name, inside string, info fs.FileInfo) error { return t.addToArchive(archive, name, inside, info) }); err != nil {
			return err
		}
		return archive.Close()
	}
	return none, nil
}

func (t *Tree) walkForArchive(top string, visit func(name, inside string, info fs.FileInfo) error) error {
	var walk func(dir, inside string) error
	walk = func(dir, inside string) error {
		opened, err := t.root.Open(dir + "/.")
		if err != nil {
			return explain(dir, err)
		}
		entries, err := opened.Readdir(0)
		opened.Close()
		for _, info := range entries {
			name := path.Join(dir, info.Name())
			if err != nil || t.denied(name) || strings.HasPrefix(info.Name(), ScratchPrefix) || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				continue
			}
			err = explain(name, visit(name, path.Join(inside, info.Name()), info))
			if err == nil && info.IsDir() {
				err = walk(name, path.Join(inside, info.Name()))
			}
		}
		return explain(dir, err)
	}
	return walk(top, "")
}

func (t *Tree) addToArchive(archive *zip.Writer, name, inside string, info fs.FileInfo) error {
	header, err := zip.FileInfoHeader(info)
	if err != nil {
		return err
	}
	header.Name = inside
	if info.IsDir() {
		header.Name += "/"
	} else {
		header.Method = zip.Deflate
	}
	out, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	return t.copyEntry(out, name, info)
}

// copyEntry writes a file's content or a link's target. With a nil out, it only opens the file.
func (t *Tree) copyEntry(out io.Writer, name string, info fs.FileInfo) error {
	if info.IsDir() || out == nil && !info.Mode().IsRegular() {
		return nil
	}
	if !info.Mode().IsRegular() {
		target, err := t.root.Readlink(name)
		if err == nil {
			_, err = io.WriteString(out, target)
		}
		return err
	}
	file, _, _, err := t.open(path.Join(t.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	if out != nil {
		_, err = io.Copy(out, file)
	}
	return err
}
