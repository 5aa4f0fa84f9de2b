package guard

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"

	"sandhub/session/wire"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// MaxScript is the longest script that is parsed, in bytes. Its syntax tree can take 200 times as much.
	MaxScript = 256 << 10
	// maxTreeDepth bounds the syntax tree. A $(…) takes four levels of it, and an && or a | takes two.
	maxTreeDepth = 1000
	// maxFrames stops the parser's recursion while it is still building the tree. No script within
	// maxTreeDepth needs so many frames.
	maxFrames = 10 * maxTreeDepth
	// maxWork bounds the bytes that one check parses and compares. Scripts inside scripts count again.
	maxWork = 16 * MaxScript
	// smallScript is the largest script that is checked without waiting for parseSemaphore.
	smallScript = 4 << 10
)

var (
	errTooLong = wire.Limit.Errorf("the script is above %d KiB, which is the most that the hub checks; save its data with write, or pass it as stdin", MaxScript>>10)
	errTooDeep = wire.Limit.Errorf("the script nests too deeply to be checked, at more than about %d levels or %d commands in one chain; simplify it",
		maxTreeDepth/4, maxTreeDepth/2)
	errTooComplex = wire.Limit.Errorf("the script holds too many scripts and paths to be checked; split it over several calls")
)

// parseSemaphore limits how many large scripts are checked at once, and so their memory. The work is
// CPU-bound, so a higher limit would not be faster.
var parseSemaphore = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// shell parses the scripts of one check, within the limits above.
type shell struct {
	ctx  context.Context
	work int
}

// withShell runs a check of size bytes, under parseSemaphore if it is large. The check must not block.
func withShell(ctx context.Context, size int, check func(*shell) error) error {
	if size > smallScript {
		select {
		case parseSemaphore <- struct{}{}:
			defer func() { <-parseSemaphore }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return check(&shell{ctx: ctx})
}

// spend counts work against maxWork. It fails if that is exceeded, or if the context has ended.
func (s *shell) spend(work int) error {
	s.work += work
	if s.work > maxWork {
		return errTooComplex
	}
	return s.ctx.Err()
}

// parse returns a tree that is safe to walk. isSyntaxError tells its two kinds of error apart.
func (s *shell) parse(source string) (*syntax.File, error) {
	in := &scriptReader{shell: s, source: strings.NewReader(source)}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(in, "")
	if in.err != nil {
		return nil, in.err
	}
	if err != nil {
		return nil, err
	}
	if depthOf(file) > maxTreeDepth {
		return nil, errTooDeep
	}
	return file, nil
}

// isSyntaxError reports whether an error from parse means invalid syntax, as opposed to a limit or a
// cancellation.
func isSyntaxError(err error) bool {
	_, malformed := errors.AsType[syntax.ParseError](err)
	_, foreign := errors.AsType[syntax.LangError](err)
	return malformed || foreign
}

// scriptReader enforces limits on the parser, which has none of its own. The parser reads a little input
// at a time, from inside its recursion, so Read can measure the stack depth.
type scriptReader struct {
	shell  *shell
	source *strings.Reader
	err    error
}

func (r *scriptReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer[:min(len(buffer), 1<<10)])
	var frame [1]uintptr
	switch {
	case r.err != nil:
	case r.source.Size()-int64(r.source.Len()) > MaxScript:
		r.err = errTooLong
	case runtime.Callers(maxFrames, frame[:]) > 0:
		r.err = errTooDeep
	default:
		r.err = r.shell.spend(n)
	}
	if r.err != nil {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// depthOf returns the depth of a tree, but looks no further than one level past maxTreeDepth.
func depthOf(file *syntax.File) (deepest int) {
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil { // Walk has finished a node's children
			depth--
			return true
		}
		if deepest > maxTreeDepth {
			return false
		}
		depth++
		deepest = max(deepest, depth)
		return true
	})
	return deepest
}
