package files

import (
	"context"
	"encoding/hex"
	"io/fs"
	"strings"
	"time"
	"unicode/utf8"

	"sandhub/session/wire"
)

const (
	// listRoom bounds the JSON of all entries or matches of one answer.
	listRoom = 4 << 20
	// entryFrame and matchFrame are the most that one takes besides its texts.
	entryFrame = len(`{"path":"","type":"symlink","size":9223372036854775807,"modified":"2006-01-02T15:04:05Z"},`)
	matchFrame = len(`{"path":"","line":9999999999,"text":"","before":[],"after":[]},`)
	// lastJSONSecond ends the year 9999.
	lastJSONSecond = 253402300799
	// hexCursor starts a cursor for a path that JSON cannot carry. No listed path starts with a slash.
	hexCursor = "/hex/"
)

func (t *Tree) list(ctx context.Context, args wire.List) (wire.Entries, error) {
	result := wire.Entries{Entries: []wire.Entry{}}
	top, info, err := t.searchRoot(args.Path)
	if err != nil {
		return result, err
	}
	wanted, err := globFilter(args.Glob, top)
	if err != nil {
		return result, err
	}
	w := t.walkFrom(top)
	if w.after, err = pathOfCursor(args.After); err != nil {
		return result, err
	}
	skipped := skipList{room: searchSkipRoom}
	room := listRoom
	w.depth = args.Depth
	w.ignored = args.Ignored
	w.skip = skipped.add
	w.visit = func(name string, found fs.DirEntry) bool {
		if !wanted(name) {
			return true
		}
		room -= entryFrame + jsonSize(name)
		if len(result.Entries) == args.Limit || room < 0 {
			result.Truncated = true
			result.Next = cursorOf(result.Entries[len(result.Entries)-1].Path)
			return false
		}
		info, err := found.Info()
		if err == nil {
			modified := time.Unix(min(max(info.ModTime().Unix(), 0), lastJSONSecond), 0).UTC()
			result.Entries = append(result.Entries, wire.Entry{Path: name, Type: typeOf(info.Mode()), Size: info.Size(), Modified: modified})
		} else if !vanished(err) {
			skipped.add(name, err)
		}
		return true
	}
	if info.IsDir() {
		err = w.from(ctx, top)
	} else if top > w.after {
		w.visit(top, fs.FileInfoToDirEntry(info))
	}
	result.Skips = skipped.sorted()
	return result, err
}

func cursorOf(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return hexCursor + hex.EncodeToString([]byte(name))
}

func pathOfCursor(cursor string) (string, error) {
	if !strings.HasPrefix(cursor, "/") {
		return cursor, nil
	}
	name, err := hex.DecodeString(strings.TrimPrefix(cursor, hexCursor))
	if err != nil {
		return "", wire.Invalid.Errorf("after is %.100q; give the next of an earlier answer", cursor)
	}
	return string(name), nil
}

func typeOf(mode fs.FileMode) string {
	switch mode.Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "dir"
	case fs.ModeSymlink:
		return "symlink"
	}
	return "other"
}
