package stream

import "unicode/utf8"

// ReadText is Read for readers that decode UTF-8: it never splits a character. It holds back an
// incomplete last character. It skips the rest of a character whose first bytes have left the log. It
// exceeds limit only to complete the first character.
func (l *Log) ReadText(buffer []byte, offset int64, limit int) Chunk {
	limit = min(limit, MaxKept)
	chunk := l.Read(buffer, offset, limit+2*utf8.UTFMax)
	if chunk.Offset > offset {
		skip := leadingContinuationBytes(chunk.Data)
		chunk.Offset += int64(skip)
		chunk.Data = chunk.Data[skip:]
	}
	size := len(chunk.Data)
	if !chunk.Last {
		size = completeRunesLen(chunk.Data)
	}
	if size > limit {
		_, first := utf8.DecodeRune(chunk.Data)
		size = max(first, completeRunesLen(chunk.Data[:limit]))
	}
	chunk.Last = chunk.Last && size == len(chunk.Data)
	chunk.Data = chunk.Data[:size]
	return chunk
}

// completeRunesLen is the length of data without an unfinished character at its end.
func completeRunesLen(data []byte) int {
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

// leadingContinuationBytes counts the UTF-8 continuation bytes at the start of data.
func leadingContinuationBytes(data []byte) int {
	n := 0
	for n < len(data) && n < utf8.UTFMax-1 && !utf8.RuneStart(data[n]) {
		n++
	}
	return n
}
