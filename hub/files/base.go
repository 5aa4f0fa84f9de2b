package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sandhub/hub/git"
)

// The base is the snapshot that Diff compares a tree with. It is stored in the state directory, in two parts.
const (
	// baseName is a directory with a copy of each file that git did not ignore.
	baseName = "base"
	// ignoredName is a file that lists the ignored files, which are often most of a tree. A record is "MODE
	// ID PATH" and a NUL byte. That is enough for a binary patch if the file stops being ignored.
	ignoredName = "base-ignored"
)

// saveBase creates the base from a fresh copy of the tree.
func (t *Tree) saveBase(ctx context.Context, copied string) error {
	base := filepath.Join(t.state, baseName)
	if err := os.Mkdir(base, 0o755); err != nil {
		return err
	}
	var failure error
	kept := map[string]bool{}
	// Unreadable ignore rules or indexes are harmless here: they only change which part of the base a file goes in.
	w := walk{root: copied, home: t.home, skip: func(string, error) {}}
	w.visit = func(name string, entry fs.DirEntry) bool {
		kept[name] = true
		if entry.IsDir() {
			failure = explain(name, os.Mkdir(filepath.Join(base, name), 0o755))
		} else {
			failure = copyAll(ctx, filepath.Join(copied, name), filepath.Join(base, name))
		}
		return failure == nil
	}
	if err := errors.Join(w.from(ctx, "."), failure); err != nil {
		return err
	}
	return t.listIgnored(ctx, copied, kept)
}

func (t *Tree) listIgnored(ctx context.Context, copied string, kept map[string]bool) error {
	file, err := os.Create(filepath.Join(t.state, ignoredName))
	if err != nil {
		return explain("the list of ignored files", err)
	}
	out := bufio.NewWriter(file)
	newHash := hashOfRepository(copied)
	record := func(name string) error {
		version, err := openVersion(copied, name)
		if err != nil || !version.exists() {
			return err
		}
		defer version.close()
		id, err := version.objectID(ctx, newHash)
		fmt.Fprintf(out, "%s %s %s\x00", version.mode, id, name)
		return err
	}
	var failure error
	w := walk{root: copied, ignored: true, skip: func(name string, why error) { failure = explain(name, why) }}
	w.visit = func(name string, entry fs.DirEntry) bool {
		if failure == nil && !entry.IsDir() && !kept[name] {
			failure = explain(name, record(name))
		}
		// Record nested repositories. No patch can remove one, so it blocks a file that replaces it.
		if entry.IsDir() && hasRepository(filepath.Join(copied, name)) {
			fmt.Fprintf(out, "%s 0 %s/.git\x00", gitlinkMode, name)
		}
		return failure == nil
	}
	err = w.from(ctx, ".")
	return errors.Join(err, failure, explain("the list of ignored files", errors.Join(out.Flush(), file.Close())))
}

// ignoredInBase returns the wanted files among those that were ignored when the base was made.
func (t *Tree) ignoredInBase(wanted func(name string) bool) (map[string]fileVersion, error) {
	file, err := os.Open(filepath.Join(t.state, ignoredName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	found := map[string]fileVersion{}
	for in := bufio.NewReader(file); ; {
		record, err := in.ReadString(0)
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		fields := strings.SplitN(strings.TrimSuffix(record, "\x00"), " ", 3)
		if len(fields) == 3 && wanted(fields[2]) {
			found[fields[2]] = fileVersion{mode: fields[0], id: fields[1]}
		}
	}
}

// hashOfRepository returns the hash function that git apply uses to check binary patches in a work tree.
func hashOfRepository(workTree string) func() hash.Hash {
	repository, _ := git.RepositoryAt(workTree)
	config, _ := repository.Config() // outside a repository, git uses the default
	return config.NewHash
}
