package files

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"strings"
	"time"
	"unicode/utf8"

	"sandhub/session/wire"
)

const (
	// maxListBytes limits the JSON size of all entries or matches in one answer.
	maxListBytes = 4 << 20
	// entryOverhead and matchOverhead are the largest JSON sizes of an entry and a match, without their strings.
	entryOverhead = len(`{"path":"","type":"symlink","size":9223372036854775807,"modified":"2006-01-02T15:04:05Z"},`)
	matchOverhead = len(`{"path":"","line":9999999999,"text":"","before":[],"after":[]},`)
	// lastJSONSecond is the last second of the year 9999, the latest time that can be encoded as JSON.
	lastJSONSecond = 253402300799
	// hexCursor starts a cursor for a path that JSON cannot carry.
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
	if w.after, err = t.nameOfCursor(args.After); err != nil {
		return result, err
	}
	skipped := skipList{room: maxSearchSkipBytes}
	room := maxListBytes
	w.depth = args.Depth
	w.ignored = args.Ignored || args.All
	w.git = args.All
	owners := newOwners()
	w.skip = skipped.add
	w.visit = func(name string, found fs.DirEntry) bool {
		if !wanted(name) {
			return true
		}
		info, err := found.Info()
		if err != nil {
			if !isNotExist(err) {
				skipped.add(name, err)
			}
			return true
		}
		entry := t.entryOf(name, info)
		room -= entryOverhead + jsonSize(entry.Path)
		if args.Details {
			entry.Details = new(t.detailsOf(name, info, owners))
			encoded, _ := json.Marshal(entry.Details) // it holds only strings
			room -= len(encoded) + len(`,"details":`)
		}
		if len(result.Entries) == args.Limit || room < 0 && len(result.Entries) > 0 {
			result.Truncated = true
			result.Next = cursorOf(result.Entries[len(result.Entries)-1].Path)
			return false
		}
		result.Entries = append(result.Entries, entry)
		return true
	}
	if info.IsDir() {
		err = w.from(ctx, top)
	} else if top > w.after {
		w.visit(top, fs.FileInfoToDirEntry(info))
	}
	result.Skips = t.showSkips(skipped.sorted())
	return result, err
}

func (t *Tree) entryOf(name string, info fs.FileInfo) wire.Entry {
	modified := time.Unix(min(max(info.ModTime().Unix(), 0), lastJSONSecond), 0).UTC()
	return wire.Entry{Path: t.shown(name), Type: typeOf(info.Mode()), Size: info.Size(), Modified: modified}
}

func cursorOf(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return hexCursor + hex.EncodeToString([]byte(name))
}

func (t *Tree) nameOfCursor(cursor string) (string, error) {
	name := cursor
	var err error
	if encoded, isHex := strings.CutPrefix(cursor, hexCursor); isHex {
		var decoded []byte
		decoded, err = hex.DecodeString(encoded)
		name = string(decoded)
	}
	if t.isOutside() {
		name = strings.TrimPrefix(name, strings.TrimSuffix(t.dir, "/")+"/")
	}
	if err != nil || strings.HasPrefix(name, "/") {
		return "", wire.Invalid.Errorf("after is %.100q; use the value of next from an earlier answer", cursor)
	}
	return name, nil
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
