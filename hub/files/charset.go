package files

import (
	"bytes"

	"sandhub/session/wire"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// These keep a byte order mark as a character, so that text encodes back to the bytes it came from.
var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// charsetNamed looks up a charset by name. It returns nil for an empty name.
func charsetNamed(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, wire.Invalid.Errorf("charset %q is unknown; use a name such as utf-8, latin1, windows-1251 or shift_jis", name)
	}
	if charset == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return charset, nil
}

// charsetOf returns the charset that a file's byte order mark declares, or else chosen. It never guesses.
func charsetOf(start []byte, chosen encoding.Encoding) encoding.Encoding {
	switch {
	case bytes.HasPrefix(start, []byte{0xFF, 0xFE}):
		return utf16LE
	case bytes.HasPrefix(start, []byte{0xFE, 0xFF}):
		return utf16BE
	}
	return chosen
}
