package wire

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Read is the arguments of read.
type Read struct {
	Paths    []string `json:"paths" holds:"path" range:"1,50" jsonschema:"files in the tree"`
	Offset   int      `json:"offset,omitempty" range:"1," jsonschema:"the first line to give, from 1"`
	Limit    int      `json:"limit,omitempty" range:"1," jsonschema:"the most lines to give"`
	Encoding string   `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"base64 gives the exact bytes, also of a binary file"`
	Charset  string   `json:"charset,omitempty" jsonschema:"what the files are written in, such as latin1, if not UTF-8 or UTF-16 with a byte order mark"`
	Target
}

// File is one file of a read. If it has an Error, it has nothing else but its Path.
type File struct {
	Path string `json:"path"`
	*Found
	Error *Error `json:"error,omitempty"`
}

// Found is what a read found in a file.
type Found struct {
	Content    string `json:"content" jsonschema:"empty for a binary file"`
	Size       int64  `json:"size"`
	TotalLines int    `json:"total_lines"`
	SHA256     string `json:"sha256" jsonschema:"of the whole file"`
	Truncated  bool   `json:"truncated" jsonschema:"not all the lines asked for fit: 2 MiB a file, 12 MiB a call"`
	Binary     bool   `json:"binary"`
	Lossy      bool   `json:"lossy,omitempty" jsonschema:"some bytes were not UTF-8, and show as U+FFFD; give charset"`
}

// Files is the result of read.
type Files struct {
	Files []File `json:"files"`
}

// Mode is a file's permissions. In JSON it is a number, or a string of octal digits.
type Mode uint32

// UnmarshalJSON implements json.Unmarshaler.
func (m *Mode) UnmarshalJSON(data []byte) error {
	var text string
	base := 8
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
		base = 10
	}
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), base, 9)
	if err != nil {
		return fmt.Errorf(`mode is %.20s, which is no set of permissions; give octal digits as a string, such as "755"`, data)
	}
	*m = Mode(mode)
	return nil
}

// Write is the arguments of write.
type Write struct {
	Path     string `json:"path" holds:"path" jsonschema:"a file in the tree; its directories are made"`
	Content  string `json:"content" jsonschema:"all that the file is to hold"`
	Encoding string `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"how content is encoded"`
	Mode     *Mode  `json:"mode,omitempty" jsonschema:"permissions in octal, such as \"755\"; by default the file's own, or 644"`
	SHA256   string `json:"sha256,omitempty" jsonschema:"write only if the file is still this version, or with \"none\", if there is no such file"`
	Target
}

// Sized is the result of write, and of an upload.
type Sized struct {
	Size int64 `json:"size"`
}

// Edit is the arguments of edit.
type Edit struct {
	Files []FileEdit `json:"files" range:"1,50" jsonschema:"the files to change: all of them, or none"`
	Target
}

// FileEdit is the changes to one file.
type FileEdit struct {
	Path    string        `json:"path" holds:"path" jsonschema:"a file in the tree"`
	Edits   []Replacement `json:"edits" range:"1,1000" jsonschema:"applied in order, each to the result of the one before"`
	SHA256  string        `json:"sha256,omitempty" jsonschema:"edit only if the file is still this version"`
	Charset string        `json:"charset,omitempty" jsonschema:"as for read"`
}

// Replacement is one change.
type Replacement struct {
	Old        string `json:"old" jsonschema:"text that occurs exactly once"`
	New        string `json:"new" jsonschema:"text to put in its place"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"replace old wherever it occurs"`
}

// Edited is the result of edit.
type Edited struct {
	Files []FileDiff `json:"files"`
}

// FileDiff is what an edit did to one file.
type FileDiff struct {
	Path   string `json:"path"`
	Diff   string `json:"diff" jsonschema:"a unified diff, cut at 32 KiB"`
	SHA256 string `json:"sha256" jsonschema:"of the new version"`
}

// Selection chooses the files of a grep or a list.
type Selection struct {
	Path    string `json:"path,omitempty" holds:"path" jsonschema:"a directory or a file; by default the whole tree"`
	Glob    string `json:"glob,omitempty" jsonschema:"only paths that match, such as src/**/*.go; without a slash, it matches names at any depth"`
	Ignored bool   `json:"ignored,omitempty" jsonschema:"also take what git ignores"`
}

// Skip is a file or a directory that a tool has left out.
type Skip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Skips is what a tool has left out.
type Skips struct {
	Skipped     []Skip `json:"skipped,omitempty" jsonschema:"what was left out, and why"`
	SkippedMore int    `json:"skipped_more,omitempty" jsonschema:"how many more were left out than skipped has room for"`
}

// Grep is the arguments of grep.
type Grep struct {
	Pattern string `json:"pattern" jsonschema:"a regular expression (RE2), matched against each line"`
	Selection
	IgnoreCase bool `json:"ignore_case,omitempty" jsonschema:"let letters match in either case"`
	Literal    bool `json:"literal,omitempty" jsonschema:"pattern is plain text"`
	Context    int  `json:"context,omitempty" range:"0,100" jsonschema:"lines to show before and after each match"`
	Limit      int  `json:"limit,omitempty" range:"1,1000000" default:"200" jsonschema:"the most matches to give"`
	Target
}

// Match is a line that grep found.
type Match struct {
	Path   string   `json:"path"`
	Line   int      `json:"line"`
	Text   string   `json:"text" jsonschema:"up to 500 bytes around the match"`
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
}

// Matches is the result of grep.
type Matches struct {
	Matches   []Match `json:"matches"`
	Truncated bool    `json:"truncated"`
	Skips
	SkippedBinary int `json:"skipped_binary,omitempty" jsonschema:"how many files were not searched because they are binary"`
}

// List is the arguments of list.
type List struct {
	Selection
	Depth int    `json:"depth,omitempty" range:"1," jsonschema:"how many levels to list; by default all"`
	Limit int    `json:"limit,omitempty" range:"1,1000000" default:"1000" jsonschema:"the most entries to give"`
	After string `json:"after,omitempty" jsonschema:"the next of an earlier answer, to get the following page"`
	Target
}

// Entry is something that list found.
type Entry struct {
	Path     string    `json:"path"`
	Type     string    `json:"type" jsonschema:"file, dir, symlink or other"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
}

// Entries is the result of list.
type Entries struct {
	Entries   []Entry `json:"entries"`
	Truncated bool    `json:"truncated"`
	Next      string  `json:"next,omitempty" jsonschema:"if truncated, the after of the following page"`
	Skips
}

// Move is the arguments of move.
type Move struct {
	From      string `json:"from" holds:"path" jsonschema:"a file or a directory in the tree"`
	To        string `json:"to" holds:"path" jsonschema:"its whole new path; its directories are made"`
	Overwrite bool   `json:"overwrite,omitempty" jsonschema:"replace a file that is already there"`
	Target
}

// Remove is the arguments of remove.
type Remove struct {
	Path      string `json:"path" holds:"path" jsonschema:"a file or a directory in the tree"`
	Recursive bool   `json:"recursive,omitempty" jsonschema:"remove a directory with all that it holds"`
	Target
}

// Watch is the arguments of watch.
type Watch struct {
	Path string `json:"path,omitempty" holds:"path" jsonschema:"a directory or a file; by default the whole tree"`
	Target
}
