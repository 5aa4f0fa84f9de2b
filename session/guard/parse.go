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
	// maxFrames stops the parser's recursion before it has made a tree. No script within maxTreeDepth needs so many.
	maxFrames = 10 * maxTreeDepth
	// maxWork bounds the bytes that one check parses and compares. Scripts inside scripts count again.
	maxWork = 16 * MaxScript
	// smallScript is the size up to which a script need not wait for a turn.
	smallScript = 4 << 10
)

var (
	errTooLong = wire.Limit.Errorf("the script is above %d KiB, which is the most that the hub checks; save its data with write, or pass it as stdin", MaxScript>>10)
	errTooDeep = wire.Limit.Errorf("the script nests too deeply to be checked, at more than about %d levels or %d commands in one chain; write it more plainly",
		maxTreeDepth/4, maxTreeDepth/2)
	errTooInvolved = wire.Limit.Errorf("the script holds too many scripts and paths to be checked; split it over several calls")
)

// turns bounds the large scripts that are checked at once, and so their memory. The work needs
// only the processor, so no more could run anyway.
var turns = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// shell parses the scripts of one check, within the limits above.
type shell struct {
	ctx  context.Context
	work int
}

// withShell runs a check of so many bytes on its turn. The check must not wait for anything.
func withShell(ctx context.Context, size int, check func(*shell) error) error {
	if size > smallScript {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return check(&shell{ctx: ctx})
}

// spend accounts for work. It fails when the check must end.
func (s *shell) spend(work int) error {
	s.work += work
	if s.work > maxWork {
		return errTooInvolved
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

// isSyntaxError reports whether parse found the script wrong, as opposed to giving up on it.
func isSyntaxError(err error) bool {
	_, malformed := errors.AsType[syntax.ParseError](err)
	_, foreign := errors.AsType[syntax.LangError](err)
	return malformed || foreign
}

// scriptReader stops a parser that has gone too far. The parser has no limits of its own, but it
// asks for a little input at a time, and it does so from the depth that it has reached.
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
