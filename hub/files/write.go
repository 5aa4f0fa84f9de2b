package files

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

// ScratchPrefix starts the name of every temporary file that an operation creates.
const ScratchPrefix = ".sandhub-tmp-"

func scratchBeside(name string) string {
	return filepath.Join(filepath.Dir(name), ScratchPrefix+rand.Text())
}

func (t *Tree) write(ctx context.Context, args wire.Write) (wire.Sized, error) {
	return t.replace(ctx, args, func(out io.Writer) error {
		var in io.Reader = strings.NewReader(args.Content)
		if args.Encoding == "base64" {
			in = base64.NewDecoder(base64.StdEncoding, in)
		}
		_, err := io.Copy(out, in)
		if _, corrupt := errors.AsType[base64.CorruptInputError](err); corrupt || errors.Is(err, io.ErrUnexpectedEOF) {
			return wire.Invalid.Errorf("content is not base64: %v", err)
		}
		return err
	})
}

func (t *Tree) upload(x *exchange, args wire.Write) (wire.Sized, error) {
	return t.replace(context.Background(), args, func(out io.Writer) error { return ReceiveChunks(out, x.in) })
}

// replace replaces a file's content atomically. After a failure the file is unchanged.
func (t *Tree) replace(ctx context.Context, args wire.Write, fill func(io.Writer) error) (wire.Sized, error) {
	name, err := t.resolve(args.Path, true)
	if err != nil {
		return wire.Sized{}, err
	}
	if namesDirectory(args.Path) {
		return wire.Sized{}, wire.Invalid.Errorf("%s names a directory; add the file's name", args.Path)
	}
	mode := fs.FileMode(0o644)
	if info, err := t.root.Stat(name); err == nil {
		if err := t.requireWritable(args.Path, name, info); err != nil {
			return wire.Sized{}, err
		}
		mode = info.Mode().Perm()
	}
	if args.Mode != nil {
		mode = fs.FileMode(*args.Mode).Perm()
	}
	if err := t.makeParents(args.Path, name); err != nil {
		return wire.Sized{}, err
	}
	staged := scratchBeside(name)
	defer t.trackScratch(staged)()
	size, err := t.stage(staged, name, mode, args.Attributes, fill)
	if err != nil {
		return wire.Sized{}, explain(args.Path, err)
	}
	if err := t.HoldChanges(ctx); err != nil {
		return wire.Sized{}, err
	}
	defer t.AllowChanges()
	if args.SHA256 != "" {
		if err := t.requireVersion(args.Path, name, args.SHA256); err != nil {
			return wire.Sized{}, err
		}
	}
	return wire.Sized{Size: size}, explain(args.Path, t.root.Rename(staged, name))
}

func (t *Tree) mkdir(ctx context.Context, args wire.Mkdir) (none wire.None, _ error) {
	name, err := t.resolve(args.Path, true)
	if err != nil {
		return none, err
	}
	if err := t.HoldChanges(ctx); err != nil {
		return none, err
	}
	defer t.AllowChanges()
	if err := t.makeParents(args.Path, name); err != nil {
		return none, err
	}
	return none, explain(args.Path, t.root.Mkdir(name, 0o755))
}

func (t *Tree) makeParents(path, name string) error {
	err := t.root.MkdirAll(filepath.Dir(name), 0o755)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) {
		return wire.Invalid.Errorf("%s: one of its parents is a file, not a directory", path)
	}
	return explain(path, err)
}

// requireWritable keeps a rename from replacing a file that a write could not change.
func (t *Tree) requireWritable(path, name string, info fs.FileInfo) error {
	if err := requireRegular(path, info); err != nil {
		return err
	}
	return explain(path, unix.Faccessat(unix.AT_FDCWD, filepath.Join(t.dir, name), unix.W_OK, unix.AT_EACCESS))
}

// requireVersion checks that a file's sha256 is want. If want is "none", the file must not exist.
func (t *Tree) requireVersion(path, name, want string) error {
	if want == "none" {
		if _, err := t.root.Lstat(name); err == nil {
			return wire.Conflict.Errorf("%s exists already; choose another name", path)
		}
		return nil
	}
	file, _, _, err := t.open(path)
	if err != nil {
		return wire.Conflict.Errorf("%s is no longer the file that was read: %v", path, err)
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return explain(path, err)
	}
	return compareVersion(path, hash.Sum(nil), want)
}

func compareVersion(path string, sum []byte, want string) error {
	if got := hex.EncodeToString(sum); !strings.EqualFold(got, want) {
		return wire.Conflict.Errorf("%s has changed since it was read (its sha256 is now %s); read it again", path, got)
	}
	return nil
}

// stage creates the file that will replace target. The caller removes it if anything fails.
// It has target's attributes, unless others are given.
func (t *Tree) stage(name, target string, mode fs.FileMode, attributes map[string]string, fill func(io.Writer) error) (int64, error) {
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	err = fill(file)
	if err == nil {
		err = inheritAttributes(file, filepath.Join(t.dir, target))
	}
	if err == nil && attributes != nil {
		err = replaceUserAttributes(file, attributes)
	}
	if err == nil {
		err = file.Chmod(mode)
	}
	size, _ := file.Seek(0, io.SeekCurrent)
	return size, errors.Join(err, file.Close())
}
