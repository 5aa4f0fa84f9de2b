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

// appendText appends escaped text to dst. It exists because it is several times as fast as encoding/json.
func appendText(dst, text []byte) []byte {
	for {
		plain := plainPrefix(text)
		dst = append(dst, text[:plain]...)
		text = text[plain:]
		if len(text) == 0 {
			return dst
		}
		escape, size := escapeOf(text)
		if escape == "" {
			dst = append(dst, text[:size]...)
		}
		dst = append(dst, escape...)
		text = text[size:]
	}
}

// fittingText returns how many bytes of text fit in room once they are escaped. It never splits a character.
func fittingText(text []byte, room int) (taken int) {
	if len(text)*len(`\u0000`) <= room {
		return len(text)
	}
	for {
		plain := plainPrefix(text[taken:min(len(text), taken+room)])
		taken += plain
		room -= plain
		if taken == len(text) {
			return taken
		}
		escape, size := escapeOf(text[taken:])
		room -= max(len(escape), size)
		if room < 0 {
			return taken
		}
		taken += size
	}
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
