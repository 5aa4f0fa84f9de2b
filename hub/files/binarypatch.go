package files

import (
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	// base85Digits is git's alphabet, which is not that of encoding/ascii85.
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// lineLengths holds the letter that starts a line of 1 to 52 bytes.
	lineLengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// These are the longest instructions of a delta; see gitformat-pack(5).
	maxCopy   = 1<<24 - 1
	maxInsert = 127
)

var errHashChanged = errors.New("the repository's hash function has changed since the tree was made")

// formatBinary returns a binary patch. The patch omits the prefix and the suffix that both versions share.
func (p filePatch) formatBinary(ctx context.Context, room int) (string, error) {
	var err error
	p.before, err = p.oldVersionInGit(ctx)
	if err != nil {
		return "", err
	}
	packed := &boundedBuffer{room: room}
	out := &countingWriter{out: zlib.NewWriter(packed)}
	kind, err := p.writeBinaryContent(ctx, out)
	if err == nil {
		err = out.out.Close()
	}
	if err != nil {
		return "", err
	}
	oldID, err := p.before.objectID(ctx, p.newHash)
	if err != nil {
		return "", err
	}
	newID, err := p.after.objectID(ctx, p.newHash)
	if err != nil {
		return "", err
	}
	if len(oldID) != len(newID) {
		return "", errHashChanged
	}
	mode := ""
	if p.before.mode == p.after.mode {
		mode = " " + p.after.mode
	}
	return fmt.Sprintf("index %s..%s%s\nGIT binary patch\n%s %d\n%s\n", oldID, newID, mode, kind, out.size, base85Lines(packed.data)), nil
}

// writeBinaryContent writes the new version as a "literal", or as a "delta" from the old one.
func (p filePatch) writeBinaryContent(ctx context.Context, out io.Writer) (kind string, err error) {
	oldSize := p.before.size()
	newSize := p.after.size()
	head, err := sharedBytes(ctx, p.before, p.after, min(oldSize, newSize), false)
	if err != nil {
		return "", err
	}
	tail, err := sharedBytes(ctx, p.before, p.after, min(oldSize, newSize)-head, true)
	if err != nil {
		return "", err
	}
	if head+tail == 0 || oldSize > math.MaxUint32 {
		return "literal", p.after.copyTo(ctx, out, 0, newSize)
	}
	start := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(oldSize)), uint64(newSize))
	if _, err := out.Write(appendCopies(start, 0, head)); err != nil {
		return "", err
	}
	if err := p.after.copyTo(ctx, insertWriter{out}, head, newSize-tail); err != nil {
		return "", err
	}
	_, err = out.Write(appendCopies(nil, oldSize-tail, oldSize))
	return "delta", err
}

// appendCopies appends the instructions that copy a range of the old version.
func appendCopies(delta []byte, from, to int64) []byte {
	const copyWithAllFields = 0xFF
	for ; from < to; from += maxCopy {
		size := min(to-from, maxCopy)
		delta = binary.LittleEndian.AppendUint32(append(delta, copyWithAllFields), uint32(from))
		delta = append(delta, byte(size), byte(size>>8), byte(size>>16))
	}
	return delta
}

// insertWriter encodes what is written to it as delta insert instructions.
type insertWriter struct{ out io.Writer }

func (w insertWriter) Write(data []byte) (int, error) {
	var delta []byte
	for chunk := range slices.Chunk(data, maxInsert) {
		delta = append(append(delta, byte(len(chunk))), chunk...)
	}
	_, err := w.out.Write(delta)
	return len(data), err
}

func base85Lines(data []byte) (text []byte) {
	for line := range slices.Chunk(data, len(lineLengths)) {
		text = append(text, lineLengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for place := uint32(85 * 85 * 85 * 85); place > 0; place /= 85 {
				text = append(text, base85Digits[value/place%85])
			}
		}
		text = append(text, '\n')
	}
	return text
}

type countingWriter struct {
	out  io.WriteCloser
	size int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.size += int64(len(data))
	return w.out.Write(data)
}

// boundedBuffer fails with errNoRoom once it is full.
type boundedBuffer struct {
	data []byte
	room int
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > b.room {
		return 0, errNoRoom
	}
	b.data = append(b.data, data...)
	return len(data), nil
}
