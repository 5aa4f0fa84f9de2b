package files

import (
	"cmp"
	"context"
	"errors"
	"hash"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sandhub/hub/git"
	"sandhub/session/wire"
)

const (
	maxTreeDiff = 2 << 20
	// maxDiffSkipBytes limits the JSON size of a diff's list of skipped files.
	maxDiffSkipBytes = 2 << 20
)

// The reasons to skip a file, in addition to errNoRoom and errDenied.
var (
	errBlocked     = errors.New("the patch cannot remove what is in its place")
	errRefusedName = errors.New("git refuses its name")
	errNoBase      = errors.New("it was ignored when the tree was made, and this tree kept no record of such files")
)

// treeDiff is one comparison of a tree with its base.
type treeDiff struct {
	tree    *Tree
	base    string
	newHash func() hash.Hash
	// converter tells what git apply does to a file before it patches it.
	converter *converter
	// inBase and inTree hold the files that git does not ignore.
	inBase, inTree map[string]bool
	// wasIgnored holds the old versions of the files that matter now, but were ignored in the base.
	wasIgnored map[string]fileVersion
	// leftInPlace holds the paths that the tree lacks, but that the patch does not remove. The value is true for
	// a file, and false for a directory.
	leftInPlace map[string]bool
	patches     map[string]string
	room        int
	skipped     skipList
}

// diff compares the tree with its base, and returns a patch for git apply. Each changed file is either
// complete in the patch, or listed as skipped.
func (t *Tree) diff(ctx context.Context, _ struct{}) (wire.TreeDiff, error) {
	d := &treeDiff{
		tree: t, base: filepath.Join(t.state, baseName), newHash: hashOfRepository(t.dir),
		leftInPlace: map[string]bool{}, patches: map[string]string{}, room: maxTreeDiff, skipped: skipList{room: maxDiffSkipBytes},
	}
	d.converter = newConverter(t.dir, d.base)
	if err := d.findFiles(ctx); err != nil {
		return wire.TreeDiff{}, err
	}
	// Removals come first, because a new file may take the path of a removed one.
	for _, name := range slices.Concat(d.removalCandidates(), slices.Sorted(maps.Keys(d.inTree))) {
		if err := d.compare(ctx, name); err != nil {
			return wire.TreeDiff{}, cmp.Or(ctx.Err(), errUnreadable(name, err))
		}
	}
	var patch strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.patches)) {
		patch.WriteString(d.patches[name])
	}
	skips := d.skipped.sorted()
	return wire.TreeDiff{Diff: patch.String(), Truncated: len(skips.Skipped) > 0, Skips: skips}, nil
}

func errUnreadable(name string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return wire.Forbidden.Errorf("%s cannot be read, so the diff would be wrong; allow it with chmod, or add it to .gitignore", name)
	}
	return wire.Conflict.Errorf("%s cannot be compared (%v), so the diff would be wrong; fix that, and call again", name, err)
}

// filesOf returns the files that a walk finds, and the directories in which it finds nothing.
func filesOf(ctx context.Context, w walk) (files, emptyDirs map[string]bool, err error) {
	files = map[string]bool{}
	emptyDirs = map[string]bool{}
	var failure error
	w.skip = func(name string, why error) { failure = cmp.Or(failure, errUnreadable(name, why)) }
	w.visit = func(name string, entry fs.DirEntry) bool {
		delete(emptyDirs, path.Dir(name))
		if entry.IsDir() {
			emptyDirs[name] = true
		} else {
			files[name] = true
		}
		return failure == nil
	}
	err = w.from(ctx, ".")
	return files, emptyDirs, cmp.Or(err, failure)
}

func (d *treeDiff) findFiles(ctx context.Context) (err error) {
	if d.inTree, _, err = filesOf(ctx, walk{root: d.tree.dir, home: d.tree.home}); err != nil {
		return err
	}
	var emptyDirs map[string]bool
	if d.inBase, emptyDirs, err = filesOf(ctx, walk{root: d.base, ignored: true}); err != nil {
		return err
	}
	// An ignored file matters if it is no longer ignored, or if it is in the way of a new file.
	needed := map[string]bool{}
	for name := range d.inTree {
		for ; name != "." && !needed[name]; name = path.Dir(name) {
			needed[name] = true
		}
	}
	d.wasIgnored, err = d.tree.ignoredInBase(func(name string) bool { return needed[name] || anyParent(name, d.inTree) })
	if isNotExist(err) {
		d.skipFilesWithoutBase()
	} else if err != nil {
		return err
	}
	for name := range d.wasIgnored {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			delete(emptyDirs, dir)
		}
	}
	for dir := range emptyDirs {
		if anyParent(dir, d.inTree) { // git apply replaces an empty directory, but not one with another in it
			d.markLeftInPlace(dir, false)
		}
	}
	return nil
}

// skipFilesWithoutBase handles a base that has no list of ignored files. It skips each file that the
// base's rules ignore, because there is no way to know whether that file is new.
func (d *treeDiff) skipFilesWithoutBase() {
	old := walk{root: d.base, skip: func(string, error) {}}
	for name := range d.inTree {
		if !d.inBase[name] && old.scopeOf(path.Dir(name)).ignores(name, false) {
			d.skipped.add(name, errNoBase)
			delete(d.inTree, name)
		}
	}
}

// anyParent reports whether a parent of the path has the value true in the set.
func anyParent(name string, set map[string]bool) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if set[dir] {
			return true
		}
	}
	return false
}

func (d *treeDiff) markLeftInPlace(name string, isFile bool) {
	d.leftInPlace[name] = isFile
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		d.leftInPlace[dir] = false
	}
}

// removalCandidates returns the old files that the tree either lacks, or now ignores.
func (d *treeDiff) removalCandidates() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(d.inBase)), maps.Keys(d.wasIgnored))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return d.inTree[name] })
}

// compare adds a changed file's patch to the diff, or lists the file as skipped.
func (d *treeDiff) compare(ctx context.Context, name string) error {
	seen := git.VersionOf(filepath.Join(d.tree.dir, name))
	p, err := d.open(name)
	if err != nil {
		return err
	}
	defer p.before.close()
	defer p.after.close()
	same, err := p.sameContent(ctx)
	if err != nil || p.before.mode == p.after.mode && (same || !p.after.exists()) {
		return err
	}
	if why := d.skipReason(p); why != nil {
		d.skipFile(p, why)
		return nil
	}
	p.attributes = d.converter.attributesOf(name)
	text, err := p.format(ctx, same, d.room)
	switch {
	case errors.Is(err, errNoRoom), errors.Is(err, errHashChanged), errors.Is(err, errConverted):
		d.skipFile(p, err)
	case err != nil:
		return err
	case p.after.file != nil && seen != git.VersionOf(filepath.Join(d.tree.dir, name)):
		return errChangedDuringRead
	default:
		d.patches[name] = text
		d.room -= len(text)
	}
	return nil
}

// open opens both versions of a file. The caller closes them.
func (d *treeDiff) open(name string) (p filePatch, err error) {
	p = filePatch{name: name, before: d.wasIgnored[name], newHash: d.newHash}
	reachable := d.inTree[name]
	if !reachable {
		reachable, err = hasParents(d.tree.dir, name)
	}
	if reachable {
		p.after, err = openVersion(d.tree.dir, name)
	}
	if err == nil && d.inBase[name] {
		p.before, err = openVersion(d.base, name)
	}
	if err != nil {
		p.after.close()
	}
	return p, err
}

// skipReason returns the reason that a file's change cannot be in the patch, or nil.
func (d *treeDiff) skipReason(p filePatch) error {
	_, taken := d.leftInPlace[p.name]
	switch {
	case d.tree.denied(p.name):
		return errDenied
	case !git.ValidPath(p.name), p.after.mode == linkMode && strings.Contains(strings.ToLower("/"+p.name+"/"), "/.gitmodules/"):
		return errRefusedName
	case p.after.exists() && (taken || anyParent(p.name, d.leftInPlace)):
		return errBlocked
	}
	return nil
}

func (d *treeDiff) skipFile(p filePatch, why error) {
	d.skipped.add(p.name, why)
	if !p.after.exists() {
		d.markLeftInPlace(p.name, true)
	}
}
