package files

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxTreeDiff = 2 << 20
	// maxDiffFile is the size above which a file is only said to differ.
	maxDiffFile = 8 << 20
	linkMode    = "120000"
)

func hexSum(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

type treeDiff struct {
	Diff      string `json:"diff"`
	Truncated bool   `json:"truncated"`
}

// diff compares the tree with its base, in the form that git apply reads.
func (t *Tree) diff(ctx context.Context, _ struct{}) (treeDiff, error) {
	base := filepath.Join(t.state, baseName)
	names := map[string]bool{}
	for _, root := range []string{base, t.dir} {
		err := walk{root: root, visit: func(name string, entry fs.DirEntry) bool {
			if !entry.IsDir() {
				names[name] = true
			}
			return true
		}}.from(ctx, ".")
		if err != nil {
			return treeDiff{}, err
		}
	}
	var out strings.Builder
	cut := false
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if out.Len() > maxTreeDiff || ctx.Err() != nil {
			break
		}
		cut = writeDiff(&out, name, versionAt(base, name), versionAt(t.dir, name)) || cut
	}
	diff, truncated := clipDiff(out.String(), maxTreeDiff)
	return treeDiff{diff, truncated || cut}, ctx.Err()
}

// version is a file as git sees it. One with no mode is no file.
type version struct {
	mode    string
	id      string
	content []byte // its start, if it is large
	text    bool
}

var absent = version{id: strings.Repeat("0", 2*sha1.Size), text: true}

// blobID is the name that git gives content.
func blobID(size int64, content io.Reader) string {
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", size)
	_, _ = io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil))
}

func versionAt(root, name string) version {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(root, dir)); err != nil || !info.IsDir() { // what lies behind a link is another file
			return absent
		}
	}
	path := filepath.Join(root, name)
	if target, err := os.Readlink(path); err == nil {
		return version{linkMode, blobID(int64(len(target)), strings.NewReader(target)), []byte(target), true}
	}
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return absent
	}
	v := version{mode: "100644", id: absent.id}
	if info.Mode()&0o100 != 0 {
		v.mode = "100755"
	}
	file, err := os.Open(path)
	if err != nil {
		return v
	}
	defer file.Close()
	v.content, _ = io.ReadAll(io.LimitReader(file, maxDiffFile))
	v.id = blobID(info.Size(), io.MultiReader(bytes.NewReader(v.content), file))
	v.text = len(v.content) < maxDiffFile && !isBinary(v.content) && utf8.Valid(v.content)
	return v
}

// writeDiff reports whether it has cut a text's changes.
func writeDiff(out *strings.Builder, name string, before, after version) (cut bool) {
	same := before.id == after.id
	if same && before.mode == after.mode {
		return false
	}
	if before.mode != "" && after.mode != "" && (before.mode == linkMode) != (after.mode == linkMode) {
		cut = writeDiff(out, name, before, absent)
		return writeDiff(out, name, absent, after) || cut
	}
	oldLabel, newLabel := "a/"+name, "b/"+name
	fmt.Fprintf(out, "diff --git %s %s\n", label(oldLabel), label(newLabel))
	switch {
	case before.mode == "":
		fmt.Fprintf(out, "new file mode %s\n", after.mode)
		oldLabel = os.DevNull
	case after.mode == "":
		fmt.Fprintf(out, "deleted file mode %s\n", before.mode)
		newLabel = os.DevNull
	case before.mode != after.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", before.mode, after.mode)
	}
	if before.text && after.text {
		var text string
		text, cut = unifiedDiff(oldLabel, newLabel, string(before.content), string(after.content))
		out.WriteString(text)
	} else if !same {
		fmt.Fprintf(out, "index %s..%s\nBinary files %s and %s differ\n", before.id, after.id, label(oldLabel), label(newLabel))
	}
	return cut
}
