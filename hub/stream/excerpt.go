package stream

import (
	"bytes"
	"fmt"
)

// Limits says how much of a stream an excerpt keeps.
type Limits struct {
	Bytes int
	// ByLines keeps only the first Head and the last Tail lines, within Bytes.
	ByLines    bool
	Head, Tail int
	// From is the offset at which the excerpt begins.
	From int64
}

// Excerpt is a stream with the bytes from From up to To cut out. If From equals To, Head is the whole stream.
type Excerpt struct {
	Head, Tail []byte
	From, To   int64
}

// Cut reports whether anything is missing.
func (e Excerpt) Cut() bool { return e.To > e.From }

// Bytes joins head and tail around a line that says what is missing.
func (e Excerpt) Bytes() []byte {
	if !e.Cut() {
		return e.Head
	}
	joined := append(make([]byte, 0, len(e.Head)+len(e.Tail)+48), e.Head...)
	if len(joined) > 0 && joined[len(joined)-1] != '\n' {
		joined = append(joined, '\n')
	}
	joined = fmt.Appendf(joined, "[... %d bytes cut ...]\n", e.To-e.From)
	return append(joined, e.Tail...)
}

// Excerpt returns the head and the tail of a log. No cut splits a character.
func (l *Log) Excerpt(limits Limits) Excerpt {
	head, tail, total := l.headAndTail(limits.From, limits.Bytes)
	headShare := limits.Bytes / 5
	tailShare := limits.Bytes - limits.Bytes/5
	if limits.Bytes == MaxUncut {
		headShare = 100 << 10
		tailShare = 400 << 10
	}
	keepHead := len(head)
	keepTail := len(tail)
	if limits.ByLines {
		keepHead = firstLines(head, limits.Head)
		keepTail = lastLines(tail, limits.Tail)
	}
	if int64(len(head)) == total && int64(keepHead+keepTail) >= total {
		return Excerpt{Head: head}
	}
	if keepHead+keepTail > limits.Bytes { // one end gets the share that the other does not need
		shares := headShare + tailShare
		keepHead = min(keepHead, max(headShare, shares-keepTail))
		keepTail = min(keepTail, shares-keepHead)
	}
	head = head[:keepHead]
	tail = tail[len(tail)-keepTail:]
	head = head[:completeRunesLen(head)]
	tail = tail[leadingContinuationBytes(tail):]
	return Excerpt{Head: head, Tail: tail, From: limits.From + int64(len(head)), To: limits.From + total - int64(len(tail))}
}

// headAndTail returns up to size bytes from each end of the stream after an offset, and the length of that part.
func (l *Log) headAndTail(from int64, size int) (head, tail []byte, total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	saved := int64(len(l.head))
	to := min(from+int64(size), l.end)
	head = bytes.Clone(l.head[min(from, saved):min(to, saved)])
	if next := from + int64(len(head)); next >= l.base {
		head = l.copyOut(head, next, to)
	}
	total = l.end - from
	if int64(len(head)) == total {
		return head, head, total
	}
	return head, l.copyOut(nil, max(l.base, from, l.end-int64(size)), l.end), total
}

// firstLines is the length of the first n lines of data.
func firstLines(data []byte, n int) int {
	size := 0
	for line := range bytes.Lines(data) {
		n--
		if n < 0 {
			break
		}
		size += len(line)
	}
	return size
}

// lastLines is the length of the last n lines of data.
func lastLines(data []byte, n int) int {
	start := len(data)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(data[:start-1], '\n') + 1
	}
	return len(data) - start
}
