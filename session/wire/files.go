package wire

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Reach says which paths a file tool accepts.
type Reach struct {
	Anywhere bool `json:"anywhere,omitempty" jsonschema:"also allow paths outside the working directory, such as /tmp/a or ~/a"`
}

// Read is the arguments of read.
type Read struct {
	Paths    []string `json:"paths" holds:"path" range:"1,50" jsonschema:"files in the tree"`
	Offset   int      `json:"offset,omitempty" range:"1," jsonschema:"the first line to return, counted from 1"`
	Limit    int      `json:"limit,omitempty" range:"1," jsonschema:"return at most this many lines"`
	Encoding string   `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"base64 returns the exact bytes, even of a binary file"`
	Charset  string   `json:"charset,omitempty" jsonschema:"the files' character set, such as latin1; not needed for UTF-8, or for UTF-16 with a byte order mark"`
	Pictures bool     `json:"pictures,omitempty" jsonschema:"also return each PNG, JPEG, GIF, WebP or BMP file as a picture that a model accepts, for up to 8 files"`
	Reach
	Target
}

// File is one file of a read. If Error is set, Path is the only other field that is set.
type File struct {
	Path string `json:"path"`
	*Found
	Error *Error `json:"error,omitempty"`
}

// Found is what a read found in a file.
type Found struct {
	Content    string   `json:"content" jsonschema:"empty for a binary file"`
	Size       int64    `json:"size"`
	TotalLines int      `json:"total_lines"`
	SHA256     string   `json:"sha256" jsonschema:"the hash of the whole file"`
	Truncated  bool     `json:"truncated" jsonschema:"some requested lines did not fit; the limits are 2 MiB per file and 12 MiB per call"`
	Binary     bool     `json:"binary"`
	Lossy      bool     `json:"lossy,omitempty" jsonschema:"bytes that are not UTF-8 were replaced by U+FFFD; set charset to decode them"`
	MediaType  string   `json:"media_type,omitempty" jsonschema:"the type of a binary file, judged by its first bytes"`
	Picture    *Picture `json:"picture,omitempty"`
}

// Picture is an image file, scaled to at most 1568 pixels on a side and 1 MiB.
type Picture struct {
	MediaType string `json:"media_type,omitempty" jsonschema:"image/png or image/jpeg"`
	Data      []byte `json:"data,omitempty" jsonschema:"the scaled image, in base64"`
	Width     int    `json:"width,omitempty" jsonschema:"the original's width, in pixels"`
	Height    int    `json:"height,omitempty"`
	Problem   string `json:"problem,omitempty" jsonschema:"why there is no data"`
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
	Path       string            `json:"path" holds:"path" jsonschema:"a file in the tree; missing parent directories are created"`
	Content    string            `json:"content" jsonschema:"the file's whole new content"`
	Encoding   string            `json:"encoding,omitempty" enum:"utf-8,base64" jsonschema:"how content is encoded"`
	Mode       *Mode             `json:"mode,omitempty" jsonschema:"permissions in octal, such as \"755\"; by default unchanged, or 644 for a new file"`
	SHA256     string            `json:"sha256,omitempty" jsonschema:"write only if the file still has this hash; with \"none\", write only if the file does not exist"`
	Attributes map[string]string `json:"attributes,omitzero" jsonschema:"extended attributes, whose names start with user.; they replace all such that the file has"`
	Reach
	Target
}

// Sized is the result of write, and of an upload.
type Sized struct {
	Size int64 `json:"size"`
}

// Edit is the arguments of edit.
type Edit struct {
	Files []FileEdit `json:"files" range:"1,50" jsonschema:"the files to change; if any edit fails, no file is changed"`
	Reach
	Target
}

// FileEdit is the changes to one file.
type FileEdit struct {
	Path    string        `json:"path" holds:"path" jsonschema:"a file in the tree"`
	Edits   []Replacement `json:"edits" range:"1,1000" jsonschema:"the replacements, applied in order, each to the result of the previous one"`
	SHA256  string        `json:"sha256,omitempty" jsonschema:"edit only if the file still has this hash"`
	Charset string        `json:"charset,omitempty" jsonschema:"the file's character set, as in read"`
}

// Replacement is one change.
type Replacement struct {
	Old        string `json:"old" jsonschema:"the text to replace; it must occur exactly once, unless replace_all is set"`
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
	SHA256 string `json:"sha256" jsonschema:"the hash of the file after the edit"`
}

// Selection chooses the files of a grep or a list.
type Selection struct {
	Path    string `json:"path,omitempty" holds:"path" jsonschema:"a directory or a file; by default the whole tree"`
	Glob    string `json:"glob,omitempty" jsonschema:"include only paths that match, such as src/**/*.go; a glob without a slash matches names at any depth"`
	Ignored bool   `json:"ignored,omitempty" jsonschema:"also include files that git ignores"`
}

// Skip is a file or a directory that a tool has left out.
type Skip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Skips is what a tool has left out.
type Skips struct {
	Skipped     []Skip `json:"skipped,omitempty" jsonschema:"what was left out, and why"`
	SkippedMore int    `json:"skipped_more,omitempty" jsonschema:"how many more paths were left out but did not fit in skipped"`
}

// Grep is the arguments of grep.
type Grep struct {
	Pattern string `json:"pattern" jsonschema:"a regular expression (RE2), matched against each line"`
	Selection
	IgnoreCase bool `json:"ignore_case,omitempty" jsonschema:"match without regard to case"`
	Literal    bool `json:"literal,omitempty" jsonschema:"treat pattern as plain text"`
	FilesOnly  bool `json:"files_only,omitempty" jsonschema:"return only the paths of the files that match, in files"`
	Context    int  `json:"context,omitempty" range:"0,100" jsonschema:"lines to show before and after each match"`
	Limit      int  `json:"limit,omitempty" range:"1,1000000" default:"200" jsonschema:"return at most this many matches"`
	Reach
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
	Matches   []Match  `json:"matches"`
	Files     []string `json:"files,omitempty" jsonschema:"with files_only, the files that match"`
	Truncated bool     `json:"truncated"`
	Skips
	SkippedBinary int `json:"skipped_binary,omitempty" jsonschema:"how many files were not searched because they are binary"`
}

// List is the arguments of list.
type List struct {
	Selection
	Depth   int    `json:"depth,omitempty" range:"1," jsonschema:"how many levels to list; by default all"`
	All     bool   `json:"all,omitempty" jsonschema:"leave out neither .git nor what git ignores"`
	Details bool   `json:"details,omitempty" jsonschema:"describe each entry as stat does"`
	Limit   int    `json:"limit,omitempty" range:"1,1000000" default:"1000" jsonschema:"return at most this many entries"`
	After   string `json:"after,omitempty" jsonschema:"to get the following page, pass the value of next from the previous result"`
	Reach
	Target
}

// Entry is something that list found.
type Entry struct {
	Path     string    `json:"path"`
	Type     string    `json:"type" jsonschema:"file, dir, symlink or other"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Details  *Details  `json:"details,omitempty" jsonschema:"set if they were asked for"`
}

// Details are what stat says beside an Entry.
type Details struct {
	Mode       string            `json:"mode" jsonschema:"permissions in octal, such as 644"`
	Owner      string            `json:"owner" jsonschema:"the user's name in the sandbox, or its number"`
	Group      string            `json:"group"`
	Link       string            `json:"link,omitempty" jsonschema:"what a symbolic link holds"`
	Attributes map[string]string `json:"attributes,omitempty" jsonschema:"the extended attributes whose names start with user., if their values are text"`
}

// Entries is the result of list.
type Entries struct {
	Entries   []Entry `json:"entries"`
	Truncated bool    `json:"truncated"`
	Next      string  `json:"next,omitempty" jsonschema:"set if the list is truncated; pass it as after to get the following page"`
	Skips
}

// Stat is the arguments of stat.
type Stat struct {
	Path   string `json:"path" holds:"path" jsonschema:"a file or a directory in the tree"`
	Follow bool   `json:"follow,omitempty" jsonschema:"describe what a symbolic link leads to, and not the link"`
	Reach
	Target
}

// FileInfo is the result of stat.
type FileInfo struct {
	Path     string    `json:"path"`
	Type     string    `json:"type" jsonschema:"file, dir, symlink or other"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Details
}

// Unpacked is the result of the upload of an archive.
type Unpacked struct {
	Files int   `json:"files" jsonschema:"how many files and links it had"`
	Size  int64 `json:"size" jsonschema:"the bytes of its files"`
	Skips
}

// Move is the arguments of move.
type Move struct {
	From      string `json:"from" holds:"path" jsonschema:"a file or a directory in the tree"`
	To        string `json:"to" holds:"path" jsonschema:"the new path, including the name; missing parent directories are created"`
	Overwrite bool   `json:"overwrite,omitempty" jsonschema:"replace a file that is already there"`
	Reach
	Target
}

// Mkdir is the arguments of mkdir.
type Mkdir struct {
	Path string `json:"path" holds:"path" jsonschema:"the new directory; missing parent directories are created"`
	Reach
	Target
}

// Remove is the arguments of remove.
type Remove struct {
	Path      string `json:"path" holds:"path" jsonschema:"a file or a directory in the tree"`
	Recursive bool   `json:"recursive,omitempty" jsonschema:"remove a directory and everything in it"`
	Reach
	Target
}

// Watch is the arguments of watch.
type Watch struct {
	Path    string `json:"path,omitempty" holds:"path" jsonschema:"a directory or a file; by default the whole tree"`
	Shallow bool   `json:"shallow,omitempty" jsonschema:"watch only the directory's own entries"`
	All     bool   `json:"all,omitempty" jsonschema:"leave out neither .git nor what git ignores, report rename and chmod too, and report a file that is replaced as a write"`
	Reach
	Target
}
