package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"sandhub/session/wire"
)

const (
	// downloadWindow is how many bytes the hub asks for at once.
	downloadWindow = 1 << 20
	maxCaptured    = 16 << 20
)

// Opened is the result of a Download.
type Opened struct {
	Size int64 `json:"size"`
	// Version changes with the file's content.
	Version string `json:"version"`
}

// span asks for some bytes of the file that a download has opened.
type span struct{ Offset, Length int64 }

func (t *Tree) download(x *exchange, args wire.Watch) (Opened, error) {
	file, _, info, err := t.open(args.Path)
	if err != nil {
		return Opened{}, err
	}
	if isMadeOnRead(file) {
		defer file.Close()
		return x.capture(args.Path, file)
	}
	x.file = file
	stat := info.Sys().(*syscall.Stat_t)
	return Opened{Size: info.Size(), Version: fmt.Sprintf("%x-%x-%x", stat.Ino, stat.Ctim.Nano(), info.Size())}, nil
}

// isMadeOnRead reports whether a file is one of the kernel's, whose size says nothing about its content.
func isMadeOnRead(file *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &system) == nil && (system.Type == unix.PROC_SUPER_MAGIC || system.Type == unix.SYSFS_MAGIC)
}

// capture serves a file from a copy in memory.
func (x *exchange) capture(path string, file io.Reader) (Opened, error) {
	content, err := io.ReadAll(io.LimitReader(file, maxCaptured+1))
	if len(content) > maxCaptured {
		return Opened{}, wire.Limit.Errorf("%s has no fixed size, and is above %d MiB; copy it to an ordinary file with exec", path, maxCaptured>>20)
	}
	if err != nil {
		return Opened{}, explain(path, err)
	}
	x.file = capturedFile{bytes.NewReader(content)}
	return Opened{Size: int64(len(content)), Version: fmt.Sprintf("%.16x", sha256.Sum256(content))}, nil
}

type openFile interface {
	io.ReaderAt
	io.Closer
}

type capturedFile struct{ *bytes.Reader }

func (capturedFile) Close() error { return nil }

// serveRanges answers spans until the hub closes the connection, or the file turns out to have shrunk.
func (x *exchange) serveRanges() {
	var wanted span
	for binary.Read(x.in, binary.BigEndian, &wanted) == nil {
		if _, err := io.CopyN(x.out, io.NewSectionReader(x.file, wanted.Offset, wanted.Length), wanted.Length); err != nil {
			return
		}
	}
}

// RemoteFile reads the file of a Download. It is the same file throughout, even if another replaces it.
type RemoteFile struct {
	conn io.ReadWriter
	// coming is how many bytes from offset on have been asked for.
	size, offset, coming int64
}

// NewRemoteFile takes what Call.Receive is given.
func NewRemoteFile(conn io.ReadWriter, opened Opened) *RemoteFile {
	return &RemoteFile{conn: conn, size: opened.Size}
}

func (f *RemoteFile) Read(buffer []byte) (int, error) {
	if f.offset >= f.size {
		return 0, io.EOF
	}
	if f.coming == 0 {
		f.coming = min(downloadWindow, f.size-f.offset)
		if err := binary.Write(f.conn, binary.BigEndian, span{f.offset, f.coming}); err != nil {
			return 0, err
		}
	}
	n, err := f.conn.Read(buffer[:min(int64(len(buffer)), f.coming)])
	f.offset += int64(n)
	f.coming -= int64(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Seek implements io.Seeker.
func (f *RemoteFile) Seek(offset int64, whence int) (int64, error) {
	_, err := io.CopyN(io.Discard, f.conn, f.coming)
	f.offset = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: f.offset, io.SeekEnd: f.size}[whence]
	f.coming = 0
	return f.offset, err
}
