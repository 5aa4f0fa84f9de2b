package files

import (
	"context"
	"io/fs"
	"time"
)

const (
	// listRoom bounds the JSON of all entries or matches of one answer.
	listRoom = 4 << 20
	// entryFrame and matchFrame are the most that one takes besides its texts.
	entryFrame = len(`{"path":"","type":"symlink","size":9223372036854775807,"modified":"2006-01-02T15:04:05Z"},`)
	matchFrame = len(`{"path":"","line":9999999999,"text":"","before":[],"after":[]},`)
)

type listArguments struct {
	Path, Glob   string
	Depth, Limit int
	Ignored      bool
}

type entry struct {
	Path     string    `json:"path"`
	Type     string    `json:"type"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

type listing struct {
	Entries   []entry `json:"entries"`
	Truncated bool    `json:"truncated"`
}

func (t *Tree) list(ctx context.Context, args listArguments) (listing, error) {
	result := listing{Entries: []entry{}}
	top, info, err := t.searchRoot(args.Path)
	if err != nil {
		return result, err
	}
	wanted, err := globFilter(args.Glob, top)
	if err != nil {
		return result, err
	}
	room := listRoom
	visit := func(name string, found fs.DirEntry) bool {
		if !wanted(name) {
			return true
		}
		room -= entryFrame + jsonSize(name)
		if result.Truncated = len(result.Entries) == args.Limit || room < 0; result.Truncated {
			return false
		}
		if info, err := found.Info(); err == nil {
			modified := time.Unix(min(max(info.ModTime().Unix(), 0), lastJSONSecond), 0).UTC()
			result.Entries = append(result.Entries, entry{name, typeOf(info.Mode()), info.Size(), modified})
		}
		return true
	}
	if !info.IsDir() {
		visit(top, fs.FileInfoToDirEntry(info))
		return result, nil
	}
	err = walk{root: t.dir, depth: args.Depth, ignored: args.Ignored, visit: visit}.from(ctx, top)
	return result, err
}

// lastJSONSecond ends the year 9999.
const lastJSONSecond = 253402300799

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
