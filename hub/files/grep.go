package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"sandhub/session/wire"

	"golang.org/x/sys/unix"
)

const (
	// maxLineText is how much of a line an answer shows.
	maxLineText = 500
	// A file is searched in blocks of whole lines. A line longer than maxBlock is searched in pieces.
	blockSize = 256 << 10
	maxBlock  = 64 << 20
	batchSize = 32
)

func matchSize(m wire.Match) int {
	size := matchOverhead + jsonSize(m.Path) + jsonSize(m.Text)
	for _, line := range slices.Concat(m.Before, m.After) {
		size += jsonSize(line) + 3
	}
	return size
}

// batch is a run of files for one searcher. Batches are collected in the order of the walk.
type batch struct {
	names []string
	found chan []wire.Match
}

func (t *Tree) grep(ctx context.Context, args wire.Grep) (wire.Matches, error) {
	result := wire.Matches{Matches: []wire.Match{}}
	m, err := newMatcher(args.Pattern, args.Literal, args.IgnoreCase)
	if err != nil {
		return result, err
	}
	top, info, err := t.searchRoot(args.Path)
	if err != nil {
		return result, err
	}
	if err := unix.Faccessat(unix.AT_FDCWD, filepath.Join(t.dir, top), unix.R_OK, unix.AT_EACCESS); err != nil {
		return result, explain(args.Path, err)
	}
	wanted, err := globFilter(args.Glob, top)
	if err != nil {
		return result, err
	}

	searching, stop := context.WithCancel(ctx)
	workers := min(runtime.GOMAXPROCS(0), 8)
	todo := make(chan batch, 4*workers)
	ordered := make(chan batch, 4*workers)
	skipped := &skipList{room: maxSearchSkipBytes}
	var binaries atomic.Int64
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			s := searcher{ctx: searching, matcher: m, dir: t.dir, context: args.Context, limit: args.Limit + 1, filesOnly: args.FilesOnly, skipped: skipped, binaries: &binaries}
			for b := range todo {
				b.found <- s.search(b.names)
			}
		})
	}
	all.Go(func() {
		defer close(todo)
		defer close(ordered)
		var names []string
		flush := func() {
			b := batch{names, make(chan []wire.Match, 1)}
			ordered <- b
			todo <- b
			names = nil
		}
		defer flush()
		w := t.walkFrom(top)
		w.ignored = args.Ignored
		w.skip = skipped.add
		w.visit = func(name string, entry fs.DirEntry) bool {
			switch {
			case !entry.Type().IsRegular() || !wanted(name):
			case t.denied(name):
				skipped.add(name, errDenied)
			default:
				names = append(names, name)
			}
			if len(names) == batchSize {
				flush()
			}
			return true
		}
		if info.IsDir() {
			_ = w.from(searching, top) // it fails only when the search has been stopped
		} else {
			w.visit(top, fs.FileInfoToDirEntry(info))
		}
	})
	room := maxListBytes
	for b := range ordered {
		for _, found := range <-b.found {
			found.Path = t.shown(found.Path)
			room -= matchSize(found)
			if room < 0 || len(result.Matches)+len(result.Files) == args.Limit {
				result.Truncated = true
				stop()
				break
			}
			if args.FilesOnly {
				result.Files = append(result.Files, found.Path)
			} else {
				result.Matches = append(result.Matches, found)
			}
		}
	}
	stop()
	all.Wait()
	result.Skips = t.showSkips(skipped.sorted())
	result.SkippedBinary = int(binaries.Load())
	return result, ctx.Err()
}

// searcher searches files one after another, with buffers that it reuses.
type searcher struct {
	ctx            context.Context
	matcher        *matcher
	dir            string
	context, limit int
	filesOnly      bool
	skipped        *skipList
	binaries       *atomic.Int64

	buffer, scratch []byte
	found           []wire.Match
	room            int
}

func (s *searcher) search(names []string) []wire.Match {
	s.found = nil
	s.room = maxListBytes
	for _, name := range names {
		// os.Open would add four system calls to the three that a small file needs.
		fd, err := unix.Open(filepath.Join(s.dir, name), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if err == nil {
			err = s.searchFile(name, descriptor(fd), true)
			_ = unix.Close(fd)
		}
		if err != nil && !isNotExist(err) {
			s.skipped.add(name, err)
		}
	}
	return s.found
}

func (s *searcher) full() bool { return len(s.found) >= s.limit || s.room < 0 || s.ctx.Err() != nil }

type descriptor int

func (fd descriptor) Read(buffer []byte) (int, error) {
	n, err := unix.Read(int(fd), buffer)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

// searchFile searches a file block by block. The buffer keeps the context lines before each block. The
// context lines after a block are searched as part of the next one.
func (s *searcher) searchFile(name string, in io.Reader, raw bool) error {
	text := s.buffer[:0]
	from := 0
	line := 1 // line is the number of the line at from
	for first := true; !s.full(); first = false {
		text = slices.Grow(text, max(blockSize, len(text)))
		s.buffer = text
		n, err := io.ReadFull(in, text[len(text):cap(text)])
		text = text[:len(text)+n]
		if first && raw {
			if charset := charsetOf(text, nil); charset != nil {
				return s.searchFile(name, charset.NewDecoder().Reader(io.MultiReader(bytes.NewReader(bytes.Clone(text)), in)), false)
			}
			if isBinary(text) {
				s.binaries.Add(1)
				return nil
			}
		}
		if first {
			text = bytes.TrimPrefix(text, []byte("\uFEFF"))
		}
		to := len(text)
		if err == nil && len(text) < maxBlock {
			to = max(from, linesBack(text, bytes.LastIndexByte(text, '\n')+1, s.context))
		}
		counted := from
		done := false
		s.matcher.eachMatch(s.ctx, text[from:to], &s.scratch, func(start, end int) bool {
			if s.filesOnly {
				s.found = append(s.found, wire.Match{Path: name})
				done = true
				return false
			}
			line += bytes.Count(text[counted:from+start], []byte("\n"))
			counted = from + start
			s.add(name, line, text, from+start, from+end)
			return !s.full()
		})
		if done || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		line += bytes.Count(text[counted:to], []byte("\n"))
		keep := to
		if len(text) < maxBlock {
			keep = linesBack(text, to, s.context)
		}
		text = append(text[:0], text[keep:]...)
		from = to - keep
	}
	return nil
}

// linesBack returns the start of the nth line before the one that starts at offset.
func linesBack(text []byte, offset, n int) int {
	for ; n > 0 && offset > 0; n-- {
		offset = bytes.LastIndexByte(text[:offset-1], '\n') + 1
	}
	return offset
}

func (s *searcher) add(name string, line int, text []byte, start, end int) {
	around := 0
	if end-start > maxLineText {
		around = s.matcher.pattern.Index(s.ctx, text[start:end])
	}
	found := wire.Match{Path: name, Line: line, Text: clipLine(text[start:end], around)}
	for before := range bytes.Lines(text[linesBack(text, start, s.context):start]) {
		found.Before = append(found.Before, clipLine(bytes.TrimRight(before, "\r\n"), 0))
	}
	_, rest, _ := bytes.Cut(text[end:], []byte("\n"))
	for after := range bytes.Lines(rest) {
		if len(found.After) == s.context {
			break
		}
		found.After = append(found.After, clipLine(bytes.TrimRight(after, "\r\n"), 0))
	}
	s.found = append(s.found, found)
	s.room -= matchSize(found)
}

// clipLine shortens a long line to the part that contains the offset around.
func clipLine(line []byte, around int) string {
	if len(line) <= maxLineText {
		return string(line)
	}
	boundary := func(at int) int {
		for back := 0; back < utf8.UTFMax && 0 < at && at < len(line) && !utf8.RuneStart(line[at]); back++ {
			at--
		}
		return at
	}
	start := boundary(max(0, around-maxLineText/4))
	end := boundary(min(len(line), start+maxLineText))
	text := string(line[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
