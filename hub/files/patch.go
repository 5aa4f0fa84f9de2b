package files

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"os"
	"strings"
	"unicode/utf8"
)

// maxDiffFile is the largest file that is compared line by line. A larger one gets a binary patch.
const maxDiffFile = 16 << 20

var (
	errNoRoom            = errors.New("its changes do not fit in the diff")
	errChangedDuringRead = errors.New("it changed while it was read")
)

// filePatch is the change of one file, in the form that git apply reads.
type filePatch struct {
	name          string
	before, after fileVersion
	newHash       func() hash.Hash
	attributes    attributes
}

// sameContent reports whether both versions exist, with the same bytes.
func (p filePatch) sameContent(ctx context.Context) (bool, error) {
	switch {
	case !p.before.exists() || !p.after.exists():
		return false, nil
	case p.before.content == nil:
		id, err := p.after.objectID(ctx, p.newHash)
		return id == p.before.id, err
	case p.before.size() != p.after.size():
		return false, nil
	}
	shared, err := sharedBytes(ctx, p.before, p.after, p.after.size(), false)
	return shared == p.after.size(), err
}

// format returns the whole patch, or errNoRoom if that is longer than room.
func (p filePatch) format(ctx context.Context, same bool, room int) (string, error) {
	if p.before.exists() && p.after.exists() && (p.before.mode == linkMode) != (p.after.mode == linkMode) {
		return p.formatReplacement(ctx, room)
	}
	header := fmt.Sprintf("diff --git %s %s\n", quotePath("a/"+p.name, true), quotePath("b/"+p.name, true))
	switch {
	case !p.before.exists():
		header += "new file mode " + p.after.mode + "\n"
	case !p.after.exists():
		header += "deleted file mode " + p.before.mode + "\n"
	case p.before.mode != p.after.mode:
		header += "old mode " + p.before.mode + "\nnew mode " + p.after.mode + "\n"
	}
	var body string
	var err error
	if !same {
		body, err = p.formatBody(ctx, room-len(header))
	}
	if err == nil && len(header)+len(body) > room {
		err = errNoRoom
	}
	return header + body, err
}

// formatReplacement turns a file into a link, or a link into a file. git does that in two steps.
func (p filePatch) formatReplacement(ctx context.Context, room int) (string, error) {
	step := p
	step.after = fileVersion{}
	removal, err := step.format(ctx, false, room)
	if err != nil {
		return "", err
	}
	step = p
	step.before = fileVersion{}
	creation, err := step.format(ctx, false, room-len(removal))
	return removal + creation, err
}

func (p filePatch) formatBody(ctx context.Context, room int) (string, error) {
	if p.attributes.unpredictable(p.before.exists()) {
		return "", errConverted
	}
	before, beforeIsText, err := textOf(ctx, p.before)
	if err != nil {
		return "", err
	}
	after, afterIsText, err := textOf(ctx, p.after)
	if err != nil {
		return "", err
	}
	// A binary patch removes a long text in a few bytes, which leaves more room for other files.
	longRemoval := !p.after.exists() && len(before) > room/8
	if !beforeIsText || !afterIsText || longRemoval {
		return p.formatBinary(ctx, room)
	}
	oldLabel := os.DevNull
	newLabel := os.DevNull
	if p.before.exists() {
		oldLabel = fileLabel("a/"+p.name, true)
	}
	if p.after.exists() {
		newLabel = fileLabel("b/"+p.name, true)
	}
	return unifiedDiff(oldLabel, newLabel, before, after), nil
}

// textOf returns the content of a version, if a JSON string and a text patch can carry it exactly.
func textOf(ctx context.Context, v fileVersion) (text string, isText bool, err error) {
	if v.exists() && v.content == nil || v.size() > maxDiffFile {
		return "", false, nil
	}
	var content strings.Builder
	content.Grow(int(v.size()))
	err = v.copyTo(ctx, &content, 0, v.size())
	text = content.String()
	return text, utf8.ValidString(text) && !strings.Contains(text, "\x00"), err
}

// quotePath quotes a path as git does. Without asciiOnly, UTF-8 stays as it is, as under core.quotePath=false.
func quotePath(path string, asciiOnly bool) string {
	const special, escapes = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	asciiOnly = asciiOnly || !utf8.ValidString(path)
	var quoted []byte
	for _, b := range []byte(path) {
		switch i := strings.IndexByte(special, b); {
		case i >= 0:
			quoted = append(quoted, '\\', escapes[i])
		case b < ' ' || b == 0x7F || b >= utf8.RuneSelf && asciiOnly:
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	if len(quoted) == len(path) {
		return path
	}
	return `"` + string(quoted) + `"`
}

// fileLabel formats a path for a --- or +++ line. There, a tab marks the end of a name with spaces.
func fileLabel(path string, asciiOnly bool) string {
	if strings.Contains(path, " ") {
		return quotePath(path, asciiOnly) + "\t"
	}
	return quotePath(path, asciiOnly)
}
