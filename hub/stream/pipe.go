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
	file        *os.File
	raw         syscall.RawConn
	beforeWrite func(end int64)
	done        chan struct{}

	mu  sync.Mutex // makes a read and its append one step; no read blocks
	log *Log
}

// NewPipe takes ownership of file, which must be non-blocking. If beforeWrite is not nil, it is called
// before each write to the log, with the offset at which that write will end.
func NewPipe(file *os.File, log *Log, beforeWrite func(end int64)) *Pipe {
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &Pipe{file: file, raw: raw, log: log, beforeWrite: beforeWrite, done: make(chan struct{})}
}

// Run copies until the last writer closes or ctx ends, and then closes the file. It keeps reading after
// the log has closed, so that a background process can keep writing.
func (p *Pipe) Run(ctx context.Context) {
	defer close(p.done)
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
			n, err := p.readOnce(fd)
			open = n > 0
			return !errors.Is(err, syscall.EAGAIN)
		})
		open = open && err == nil
	}
}

// Done closes when Run returns.
func (p *Pipe) Done() <-chan struct{} { return p.done }

func (p *Pipe) readOnce(fd uintptr) (int, error) {
	buffer := buffers.Get().(*[readSize]byte)
	defer buffers.Put(buffer)
	n, err := syscall.Read(int(fd), buffer[:])
	if errors.Is(err, syscall.EINTR) {
		return p.readOnce(fd)
	}
	if n > 0 {
		if p.beforeWrite != nil {
			p.beforeWrite(p.log.End() + int64(n))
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

// Drain returns once everything written before the call is in the log. It ignores the log's hold.
func (p *Pipe) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drain()
}

func (p *Pipe) drain() {
	_ = p.raw.Control(func(fd uintptr) { // a closed file has been drained
		for moved := 0; moved < drainLimit; {
			n, _ := p.readOnce(fd)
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
