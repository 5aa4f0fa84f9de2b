package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"sandhub/session/wire"
)

const (
	// maxEditSize limits the total size of one edit's files, both before and after the edit.
	maxEditSize = 128 << 20
	maxEditDiff = 32 << 10
)

// draft is the in-memory state of a file that is being edited.
type draft struct {
	path, name string
	mode       fs.FileMode
	sum        [sha256.Size]byte
	charset    encoding.Encoding // nil if neither the caller nor a byte order mark gives one
	before     string
	text       string
}

func (t *Tree) edit(ctx context.Context, args wire.Edit) (wire.Edited, error) {
	if err := t.HoldChanges(ctx); err != nil {
		return wire.Edited{}, err
	}
	defer t.AllowChanges()
	var drafts []*draft
	room := maxEditSize
	for _, edit := range args.Files {
		d, err := t.draftOf(edit, drafts, room)
		if err != nil {
			return wire.Edited{}, err
		}
		if slices.Contains(drafts, d) {
			room += len(d.text)
		} else {
			drafts = append(drafts, d)
		}
		if err := d.apply(ctx, edit, room); err != nil {
			return wire.Edited{}, err
		}
		room -= len(d.text)
	}

	var rewrites []rewrite
	var results []wire.FileDiff
	for _, d := range drafts {
		content, err := d.encode(d.text)
		if err != nil {
			return wire.Edited{}, wire.Invalid.Errorf("%s: the new text has a character that the file's charset lacks", d.path)
		}
		if d.text != d.before {
			rewrites = append(rewrites, rewrite{path: d.path, name: d.name, mode: d.mode, content: content})
		}
		label := strings.TrimPrefix(t.shown(d.name), "/")
		diff := unifiedDiff(fileLabel("a/"+label, false), fileLabel("b/"+label, false), d.before, d.text)
		diff = clipDiff(diff, maxEditDiff)
		results = append(results, wire.FileDiff{Path: d.path, Diff: diff, SHA256: hexSum(content)})
	}
	if ctx.Err() != nil {
		return wire.Edited{}, ctx.Err()
	}
	return wire.Edited{Files: results}, t.commit(rewrites)
}

// draftOf returns the file's draft. It reuses the draft of an earlier entry for the same file, even
// under another path.
func (t *Tree) draftOf(edit wire.FileEdit, drafts []*draft, room int) (*draft, error) {
	file, name, info, err := t.open(edit.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if i := slices.IndexFunc(drafts, func(d *draft) bool { return d.name == name }); i >= 0 {
		return drafts[i], nil
	}
	if err := t.requireWritable(edit.Path, name, info); err != nil {
		return nil, err
	}
	if info.Size() > int64(room) {
		return nil, errEditTooLarge(edit.Path)
	}
	raw, err := io.ReadAll(io.LimitReader(file, maxEditSize+1))
	if err != nil {
		return nil, explain(edit.Path, err)
	}
	charset, err := charsetNamed(edit.Charset)
	if err != nil {
		return nil, err
	}
	d := &draft{path: edit.Path, name: name, mode: info.Mode().Perm(), sum: sha256.Sum256(raw), charset: charsetOf(raw, charset), before: string(raw)}
	if d.charset != nil {
		d.before, _ = d.charset.NewDecoder().String(d.before)
		if back, err := d.encode(d.before); err != nil || !slices.Equal(back, raw) {
			return nil, wire.Invalid.Errorf(`%s has bytes that are invalid in its charset, so an edit would change other bytes; check "charset"`, edit.Path)
		}
	}
	d.text = d.before
	return d, nil
}

func errEditTooLarge(path string) error {
	return wire.Limit.Errorf("%s takes this edit above %d MiB of files; edit fewer at once, or use sed through exec", path, maxEditSize>>20)
}

func (d *draft) encode(text string) ([]byte, error) {
	if d.charset == nil {
		return []byte(text), nil
	}
	return d.charset.NewEncoder().Bytes([]byte(text))
}

func (d *draft) apply(ctx context.Context, edit wire.FileEdit, room int) (err error) {
	if edit.SHA256 != "" {
		if err := compareVersion(edit.Path, d.sum[:], edit.SHA256); err != nil {
			return err
		}
	}
	unknown := d.charset == nil && !utf8.ValidString(d.before)
	for _, r := range edit.Edits {
		if unknown && !isASCII(r.Old+r.New) {
			return wire.Conflict.Errorf(`%s is not UTF-8, so the bytes of this edit's text are unknown; name the file's "charset", such as "latin1", or keep to ASCII`, edit.Path)
		}
		d.text, err = applyReplacement(r, edit.Path, d.text, room)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return nil
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }

func hexSum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
