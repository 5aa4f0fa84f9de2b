package cli

import (
	"fmt"
	"os"
	"sync"
	"time"
)

// progress counts the bytes written to it, and shows them on a terminal.
type progress struct {
	terminal *os.File // nil if there is none
	// total is 0 if it is not known. It is set before the first write.
	total int64

	mu           sync.Mutex // a failed upload may still be writing when finish is called
	done         int64
	began, drawn time.Time
}

func newProgress(out *os.File) *progress {
	if !isTerminal(out) {
		out = nil
	}
	return &progress{terminal: out, began: time.Now()}
}

func (p *progress) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += int64(len(data))
	if time.Since(p.drawn) > 100*time.Millisecond {
		p.draw("")
	}
	return len(data), nil
}

func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done > 0 {
		p.draw("\n")
	}
	p.terminal = nil
}

func (p *progress) draw(end string) {
	p.drawn = time.Now()
	if p.terminal == nil {
		return
	}
	line := sizeText(float64(p.done))
	if p.total > 0 {
		line += fmt.Sprintf(" of %s (%d%%)", sizeText(float64(p.total)), min(100, 100*p.done/p.total))
	}
	fmt.Fprintf(p.terminal, "\r%s, %s/s\x1b[K%s", line, sizeText(float64(p.done)/time.Since(p.began).Seconds()), end)
}

func sizeText(size float64) string {
	if size < 1024 {
		return fmt.Sprintf("%.0f B", size)
	}
	units := []string{"KiB", "MiB", "GiB", "TiB"}
	for size /= 1024; size >= 1024 && len(units) > 1; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}
