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

// fittingText returns a number of bytes of text that fit in room once they are escaped, and are not far too few. It never splits a character.
func fittingText(text []byte, room int) (taken int) {
	if len(text)*len(`\u0000`) <= room {
		return len(text)
	}
	for ; taken+blockSize <= len(text); taken += blockSize {
		bound, isASCII := sizeBound((*[blockSize]byte)(text[taken:]))
		if !isASCII || bound > room {
			break
		}
		room -= bound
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

const ones = 0x0101010101010101

// blockSize is small enough for the count of a block's special bytes to fit in a byte.
const blockSize = 128

// sizeBound is quicker than a count of the exact size that a block of ASCII has once it is escaped.
func sizeBound(block *[blockSize]byte) (bound int, isASCII bool) {
	var all, counts uint64
	for at := 0; at < blockSize; at += 32 {
		a, b := binary.LittleEndian.Uint64(block[at:]), binary.LittleEndian.Uint64(block[at+8:])
		c, d := binary.LittleEndian.Uint64(block[at+16:]), binary.LittleEndian.Uint64(block[at+24:])
		all |= a | b | c | d
		counts += specialBytes(a)>>7 + specialBytes(b)>>7 + specialBytes(c)>>7 + specialBytes(d)>>7
	}
	special := int(counts * ones >> 56) // the sum of the eight counts
	return blockSize + special*len(`u0000`), all&(0x80*ones) == 0
}

// specialBytes sets the high bit of each of eight bytes that is not ASCII or needs an escape. A subtraction does that for
// a byte that is too small. Its borrow can mark the next byte too, but no byte before the first special one.
func specialBytes(word uint64) uint64 {
	return (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & (0x80 * ones)
}

// plainPrefix counts the leading ASCII bytes that need no escape.
func plainPrefix(text []byte) (n int) {
	for ; n+8 <= len(text); n += 8 {
		if special := specialBytes(binary.LittleEndian.Uint64(text[n:])); special != 0 {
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
