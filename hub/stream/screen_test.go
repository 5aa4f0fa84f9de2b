package stream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func screenAfter(output string, cols, rows int) *Screen {
	log := NewBudget(64 << 20).NewLog(0)
	_, _ = log.Write([]byte(output))
	return NewScreen(log, 0, cols, rows)
}

// The emulator would loop over most of these counts for minutes.
func TestNoCountInASequenceIsTakenAsItIs(t *testing.T) {
	for final := byte('@'); final <= '~'; final++ {
		output := fmt.Sprintf("a\x1b[1;999999999r\x1b[999999999;999999999%c\x1b[r\x1b[H\x1b[2Jend", final)
		frame, err := screenAfter(strings.Repeat(output, 20), 80, 24).Render(t.Context())
		if err != nil || strings.TrimSpace(frame.Text) != "end" {
			t.Errorf("after %q: %q, %v", output, frame.Text, err)
		}
	}
}

func TestARedrawIsBoundedByTheScreen(t *testing.T) {
	link := "\x1b]8;;http://" + strings.Repeat("x", 100_000) + "\a"
	frame, err := screenAfter(link+strings.Repeat("a\x1b[C", 400)+"b"+strings.Repeat("\u0301", 100_000), 80, 24).Render(t.Context())
	if err != nil || len(frame.Redraw) > 80*24*4 {
		t.Errorf("a redraw of %d bytes, %v", len(frame.Redraw), err)
	}
}

// The whole output would take an hour.
func TestEmulationEndsAtACancel(t *testing.T) {
	screen := screenAfter(strings.Repeat("\x1bc", MaxKept/2), maxScreenCols, maxScreenRows)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for started := false; !started; {
			screen.mu.Lock()
			started = screen.emulator != nil
			screen.mu.Unlock()
		}
		cancel()
	}()
	if _, err := screen.Render(ctx); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzScreen(f *testing.F) {
	f.Add("\x1b[?1049h\x1b[2;5r日本\x1b[999999999X\x1b[99b\n\x1bM")
	f.Add(strings.Repeat("\x1b[9999999@\u0301", 2000))
	f.Fuzz(func(t *testing.T, output string) {
		frame, err := screenAfter(output, 20, 5).Render(t.Context())
		if err != nil || strings.Count(frame.Text, "\n") >= 5 || len(frame.Text) > 20*5*3*stepSize {
			t.Fatalf("%q gave %q, %v", output, frame.Text, err)
		}
	})
}
