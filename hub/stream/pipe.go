package stream

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
)

const (
	readSize = 64 << 10
	// drainLimit is the most that an unprivileged process can make a pipe hold. Whatever comes
	// after that many bytes was written after the drain began.
	drainLimit = 1 << 20
)

var buffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// Pipe moves what is written to a pipe or a terminal into a log.
type Pipe struct {
	file   *os.File
	raw    syscall.RawConn
	before func(end int64)

	mu  sync.Mutex // makes a read and its append one step; no read blocks
	log *Log
}

// NewPipe takes over file, which must be non-blocking. If before is not nil, it learns each offset
// that the log is about to reach.
func NewPipe(file *os.File, log *Log, before func(end int64)) *Pipe {
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &Pipe{file: file, raw: raw, log: log, before: before}
}

// Run copies until the last writer has gone or ctx ends, and closes the file. It goes on reading
// after the log has closed, so that a process left in the background can go on writing.
func (p *Pipe) Run(ctx context.Context) {
	defer p.file.Close()
	defer context.AfterFunc(ctx, func() {
		p.Drain()
		p.file.Close()
	})()
	for open := true; open; {
		p.Log().awaitRoom(ctx)
		err := p.raw.Read(func(fd uintptr) bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			n, err := p.move(fd)
			open = n > 0
			return !errors.Is(err, syscall.EAGAIN)
		})
		open = open && err == nil
	}
}

func (p *Pipe) move(fd uintptr) (int, error) {
	buffer := buffers.Get().(*[readSize]byte)
	defer buffers.Put(buffer)
	n, err := syscall.Read(int(fd), buffer[:])
	if errors.Is(err, syscall.EINTR) {
		return p.move(fd)
	}
	if n > 0 {
		if p.before != nil {
			p.before(p.log.End() + int64(n))
		}
		_, _ = p.log.Write(buffer[:n])
	}
	return n, err
}

// Log returns the log that the pipe fills now.
func (p *Pipe) Log() *Log {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log
}

// Drain returns once all that was written before the call is in the log. It waits for no hold.
func (p *Pipe) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drain()
}

func (p *Pipe) drain() {
	_ = p.raw.Control(func(fd uintptr) { // a closed file has been drained
		for moved := 0; moved < drainLimit; {
			n, _ := p.move(fd)
			if n <= 0 {
				return
			}
			moved += n
		}
	})
}

// Switch drains the pipe, and sends what follows to another log.
func (p *Pipe) Switch(next *Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drain()
	p.log = next
}
