package stream

import "unicode/utf8"

// ReadText is Read for readers that decode UTF-8: it splits no character. It holds back one that is
// unfinished, skips the remains of one whose start has left the log, and passes limit only to
// finish its first.
func (l *Log) ReadText(buffer []byte, offset int64, limit int) Chunk {
	limit = min(limit, Keep)
	chunk := l.Read(buffer, offset, limit+2*utf8.UTFMax)
	if chunk.Offset > offset {
		skip := strayPrefix(chunk.Data)
		chunk.Offset = chunk.Offset + int64(skip)
		chunk.Data = chunk.Data[skip:]
	}
	size := len(chunk.Data)
	if !chunk.Last {
		size = wholePrefix(chunk.Data)
	}
	if size > limit {
		_, first := utf8.DecodeRune(chunk.Data)
		size = max(first, wholePrefix(chunk.Data[:limit]))
	}
	chunk.Last = chunk.Last && size == len(chunk.Data)
	chunk.Data = chunk.Data[:size]
	return chunk
}

// wholePrefix is the length of data without an unfinished character at its end.
func wholePrefix(data []byte) int {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) {
			if utf8.FullRune(data[i:]) {
				break
			}
			return i
		}
	}
	return len(data)
}

// strayPrefix counts the bytes at the start of data that may end an earlier character.
func strayPrefix(data []byte) int {
	n := 0
	for n < len(data) && n < utf8.UTFMax-1 && !utf8.RuneStart(data[n]) {
		n++
	}
	return n
}
