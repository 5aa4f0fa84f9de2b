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
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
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

func unifiedDiff(oldLabel, newLabel, before, after string) string {
	diff, _ := udiff.ToUnified(label(oldLabel), label(newLabel), before, udiff.Lines(before, after), udiff.DefaultContextLines)
	return diff
}

// label quotes a path that would break a diff's header, as git does.
func label(path string) string {
	if strings.ContainsAny(path, "\"\\\n\r\t") {
		return strconv.Quote(path)
	}
	return path
}

func clipDiff(diff string, limit int) (string, bool) {
	if len(diff) <= limit {
		return diff, false
	}
	kept := diff[:strings.LastIndexByte(diff[:limit], '\n')+1]
	return fmt.Sprintf("%s[... %d bytes cut ...]\n", kept, len(diff)-len(kept)), true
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
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if out.Len() > maxTreeDiff || ctx.Err() != nil {
			break
		}
		writeDiff(&out, name, versionAt(filepath.Join(base, name)), versionAt(filepath.Join(t.dir, name)))
	}
	diff, truncated := clipDiff(out.String(), maxTreeDiff)
	return treeDiff{diff, truncated}, ctx.Err()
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

func versionAt(path string) version {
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

func writeDiff(out *strings.Builder, name string, before, after version) {
	same := before.id == after.id
	if same && before.mode == after.mode {
		return
	}
	if before.mode != "" && after.mode != "" && (before.mode == linkMode) != (after.mode == linkMode) {
		writeDiff(out, name, before, absent)
		writeDiff(out, name, absent, after)
		return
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
		out.WriteString(unifiedDiff(oldLabel, newLabel, string(before.content), string(after.content)))
	} else if !same {
		fmt.Fprintf(out, "index %s..%s\nBinary files %s and %s differ\n", before.id, after.id, label(oldLabel), label(newLabel))
	}
}
