package wire

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"unicode/utf8"
)

// escapes maps each ASCII byte to its escape in a JSON string, or to "" if it needs none.
var escapes = func() (table [utf8.RuneSelf]string) {
	for b := range byte(' ') {
		quoted, _ := json.Marshal(string(b))
		table[b] = string(quoted[1 : len(quoted)-1])
	}
	table['"'] = `\"`
	table['\\'] = `\\`
	return table
}()

// appendText appends at most room bytes of escaped text to dst, and never splits a character. It also
// returns how many bytes of text it consumed. It exists because encoding/json cannot stop at a size.
func appendText(dst, text []byte, room int) ([]byte, int) {
	limit := len(dst) + room
	taken := 0
	for taken < len(text) {
		rest := text[taken:min(len(text), taken+limit-len(dst))]
		plain := plainPrefix(rest)
		dst = append(dst, rest[:plain]...)
		taken = taken + plain
		if taken == len(text) {
			break
		}
		escape, size := escapeOf(text[taken:])
		if len(dst)+max(len(escape), size) > limit {
			break
		}
		if escape == "" {
			dst = append(dst, text[taken:taken+size]...)
		}
		dst = append(dst, escape...)
		taken = taken + size
	}
	return dst, taken
}

// plainPrefix counts the leading ASCII bytes that need no escape. It tests eight bytes at a time: a
// subtraction sets the high bit of the first byte that is too small, and of no earlier byte.
func plainPrefix(text []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		if special := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & (0x80 * ones); special != 0 {
			return n + bits.TrailingZeros64(special)/8
		}
	}
	for i, b := range text[n:] {
		if b < ' ' || b >= utf8.RuneSelf || b == '"' || b == '\\' {
			return n + i
		}
	}
	return len(text)
}

func escapeOf(text []byte) (escape string, size int) {
	if text[0] < utf8.RuneSelf {
		return escapes[text[0]], 1
	}
	switch r, size := utf8.DecodeRune(text); {
	case size == 1:
		return `\ufffd`, 1
	case r == '\u2028':
		return `\u2028`, size
	case r == '\u2029':
		return `\u2029`, size
	default:
		return "", size
	}
}

// TextSize returns the length of text after it is escaped for a JSON string.
func TextSize(text []byte) (size int) {
	for len(text) > 0 {
		plain := plainPrefix(text)
		size = size + plain
		text = text[plain:]
		if len(text) > 0 {
			escape, n := escapeOf(text)
			size = size + max(len(escape), n)
			text = text[n:]
		}
	}
	return size
}
