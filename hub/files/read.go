package files

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"sandhub/session/wire"
)

const (
	// readPerFile limits the content of one file, and readPerCall that of all files. Both count bytes of JSON.
	readPerFile = 2 << 20
	readPerCall = 12 << 20
	// sniffSize is how many of a file's first bytes are checked for a NUL, which marks it as binary.
	sniffSize = 8 << 10
)

func (t *Tree) read(ctx context.Context, args wire.Read) (wire.Files, error) {
	charset, err := charsetNamed(args.Charset)
	if err != nil {
		return wire.Files{}, err
	}
	var result wire.Files
	room := readPerCall
	for _, path := range args.Paths {
		found, err := t.readFile(ctx, path, args, charset, room)
		if err != nil {
			result.Files = append(result.Files, wire.File{Path: path, Error: wire.ErrorOf(explain(path, err))})
			continue
		}
		result.Files = append(result.Files, wire.File{Path: path, Found: &found})
		room -= jsonSize(found.Content)
	}
	return result, ctx.Err()
}

func (t *Tree) readFile(ctx context.Context, path string, args wire.Read, charset encoding.Encoding, room int) (wire.Found, error) {
	if args.Anywhere {
		view, err := t.reaching(Read, args, []string{path})
		if err != nil {
			return wire.Found{}, err
		}
		defer view.closeView()
		t = view
	}
	file, _, _, err := t.open(path)
	if err != nil {
		return wire.Found{}, err
	}
	defer file.Close()
	hash := sha256.New()
	counted := &countingReader{ctx: ctx, in: io.TeeReader(file, hash)}
	raw := bufio.NewReaderSize(counted, 64<<10)
	start, _ := raw.Peek(sniffSize)
	charset = charsetOf(start, charset)
	result := wire.Found{Binary: charset == nil && isBinary(start)}

	if result.Binary {
		result.MediaType = http.DetectContentType(start)
	}
	lines := raw
	budget := min(room, readPerFile)
	switch {
	case args.Encoding == "base64":
		budget = min(room/4*3, readPerFile)
	case result.Binary:
		budget = 0
	case charset != nil:
		lines = bufio.NewReader(charset.NewDecoder().Reader(raw))
	}
	kept, err := selectLines(&result, lines, max(args.Offset, 1), args.Limit, budget)
	if err != nil {
		return wire.Found{}, err
	}
	if args.Encoding == "base64" {
		result.Content = base64.StdEncoding.EncodeToString(kept)
	} else {
		for jsonSize(kept) > room {
			kept = kept[:len(kept)/2]
			result.Truncated = true
		}
		if result.Truncated {
			kept = wholeLines(kept)
		}
		result.Content = string(kept)
		result.Lossy = !utf8.Valid(kept)
		result.Truncated = result.Truncated && !result.Binary
	}
	result.Size = counted.size
	result.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return result, nil
}

// selectLines reads to the end, counts the lines, and keeps up to budget bytes of those asked for.
func selectLines(c *wire.Found, in *bufio.Reader, first, limit, budget int) (kept []byte, err error) {
	for atLineStart := true; ; {
		part, err := in.ReadSlice('\n')
		if atLineStart && len(part) > 0 {
			c.TotalLines++
		}
		atLineStart = err == nil
		if c.TotalLines >= first && (limit == 0 || c.TotalLines-first < limit) {
			fits := min(len(part), budget-len(kept))
			kept = append(kept, part[:fits]...)
			c.Truncated = c.Truncated || fits < len(part)
		}
		if errors.Is(err, io.EOF) {
			return kept, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

// wholeLines drops an incomplete last line. If that is the only line, it drops just the last character.
func wholeLines(text []byte) []byte {
	if end := bytes.LastIndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	end := max(0, len(text)-1)
	for end > 0 && end > len(text)-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

func isBinary(start []byte) bool {
	return bytes.IndexByte(start[:min(len(start), sniffSize)], 0) >= 0
}

// jsonSize is an upper bound on the length of text inside a JSON string.
func jsonSize[T string | []byte](text T) (size int) {
	for _, r := range string(text) {
		switch {
		case r == '\n' || r == '\r' || r == '\t' || r == '"' || r == '\\':
			size += 2
		case r < ' ' || r == utf8.RuneError || r == '\u2028' || r == '\u2029':
			size += 6
		default:
			size += utf8.RuneLen(r)
		}
	}
	return size
}

type countingReader struct {
	ctx  context.Context
	in   io.Reader
	size int64
}

func (r *countingReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.in.Read(buffer)
	r.size += int64(n)
	return n, err
}
