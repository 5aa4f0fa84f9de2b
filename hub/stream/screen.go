package stream

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

const (
	// screenLag is how far the emulator may fall behind the log before KeepUp feeds it. Most terminals never
	// print that much, so they need no emulator.
	screenLag = MaxKept / 4
	// A larger terminal is emulated at this size, which takes 20 MiB.
	maxScreenCols = 500
	maxScreenRows = 200
	// stepSize is how many bytes the emulator processes between checks for cancellation. It is small because
	// one byte can scroll the whole screen. It also limits the combining characters in one cell.
	stepSize = 256
	// maxMode is larger than any real terminal mode number.
	maxMode = 9999
)

// redrawnModes are the modes that a redraw restores. They control keys, the mouse, pasting and line wrapping.
var redrawnModes = []int{1, 7, 25, 66, 1000, 1002, 1003, 1004, 1006, 2004}

// Frame is a terminal as a person would see it.
type Frame struct {
	Text       string
	Cols, Rows int
	// Row and Col are the cursor's, from 0.
	Row, Col int
	// Redraw is output that makes a new terminal look like this one, as of the offset Next.
	Redraw string
	Next   int64
}

// Screen follows a terminal's log with an emulator. It is safe for concurrent use.
type Screen struct {
	log *Log

	mu         sync.Mutex // held for one step at a time
	cols, rows int
	emulator   *vt.Emulator
	// pending is output that was read from the log, up to offset, but not yet written to the emulator.
	pending []byte
	offset  int64
	modes   map[int]bool
	margins string
	final   *Frame
}

// NewScreen returns a blank screen that follows a log from an offset.
func NewScreen(log *Log, offset int64, cols, rows int) *Screen {
	return &Screen{log: log, cols: min(cols, maxScreenCols), rows: min(rows, maxScreenRows), offset: offset}
}

// KeepUp feeds output to the emulator before the log drops it. It returns when the log closes or ctx ends.
func (s *Screen) KeepUp(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.log.Changed()
		s.mu.Lock()
		behind := s.log.End()-s.offset > screenLag
		started := s.emulator != nil
		s.mu.Unlock()
		if changed == nil {
			if behind || started {
				_, _ = s.Render(ctx) // saves the final frame, and frees the emulator
			}
			return
		}
		if behind {
			_ = s.whenCurrent(ctx, func() {})
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// Render returns what the terminal shows after all its output so far.
func (s *Screen) Render(ctx context.Context) (frame Frame, err error) {
	last := s.log.Changed() == nil
	err = s.whenCurrent(ctx, func() {
		if s.final != nil {
			frame = *s.final
			return
		}
		frame = s.currentFrame()
		if last {
			s.final = &frame
			s.emulator = nil
		}
	})
	return frame, err
}

// Resize changes the size of the screen, after all its output so far.
func (s *Screen) Resize(ctx context.Context, cols, rows int) error {
	return s.whenCurrent(ctx, func() {
		s.cols = min(cols, maxScreenCols)
		s.rows = min(rows, maxScreenRows)
		s.margins = ""
		if s.emulator != nil {
			s.emulator.Resize(s.cols, s.rows)
		}
	})
}

// whenCurrent runs action under the lock, once the emulator has caught up with the log's current end.
func (s *Screen) whenCurrent(ctx context.Context, action func()) error {
	end := s.log.End()
	for ctx.Err() == nil {
		s.mu.Lock()
		current := s.final != nil || s.position() >= end || !s.step()
		if current {
			action()
		}
		s.mu.Unlock()
		if current {
			return nil
		}
	}
	return context.Cause(ctx)
}

func (s *Screen) position() int64 { return s.offset - int64(len(s.pending)) }

// step feeds the emulator a little more output, and reports false if there is none. The caller holds s.mu.
func (s *Screen) step() (advanced bool) {
	if len(s.pending) == 0 {
		chunk := s.log.ReadText(nil, s.offset, 256<<10)
		if chunk.Next() == s.offset {
			return false
		}
		s.pending = visiblePart(chunk.Data, s.rows)
		s.offset = chunk.Next()
	}
	if s.emulator == nil {
		s.reset()
	}
	piece := s.pending[:stepLength(s.pending)]
	s.pending = s.pending[len(piece):]
	defer func() {
		if recover() != nil { // hostile output crashed the emulator; restart from a blank screen
			s.emulator = nil
			advanced = true
		}
	}()
	_, _ = s.emulator.Write(piece)
	return true
}

// stepLength returns the length of the next step. A step ends before an ASCII character if possible,
// because ASCII never combines with the previous character.
func stepLength(data []byte) int {
	if len(data) <= stepSize {
		return len(data)
	}
	for end := stepSize; end > 0; end-- {
		if data[end] < utf8.RuneSelf {
			return end
		}
	}
	return completeRunesLen(data[:stepSize])
}

// visiblePart drops the plain lines that are sure to scroll away, which is most of a flood.
func visiblePart(data []byte, rows int) []byte {
	if bytes.IndexByte(data, ansi.ESC) >= 0 {
		return data
	}
	start := len(data)
	for range 2 * rows {
		start = bytes.LastIndex(data[:start], []byte("\r\n"))
		if start < 0 {
			return data
		}
	}
	return data[start:]
}

func (s *Screen) reset() {
	e := vt.NewEmulator(s.cols, s.rows)
	e.SetScrollbackSize(1)
	e.InputPipe().(io.Closer).Close() // only the real terminal should answer queries
	e.RegisterCsiHandler('r', func(params ansi.Params) bool {
		top, _, _ := params.Param(0, 0)
		bottom, _, _ := params.Param(1, 0)
		s.margins = ansi.SetTopBottomMargins(top, bottom)
		return false
	})
	s.limitSequences(e)
	recordMode := func(on bool) func(ansi.Mode) {
		return func(mode ansi.Mode) {
			if _, private := mode.(ansi.DECMode); private && slices.Contains(redrawnModes, mode.Mode()) {
				s.modes[mode.Mode()] = on
			}
		}
	}
	e.SetCallbacks(vt.Callbacks{EnableMode: recordMode(true), DisableMode: recordMode(false)})
	s.emulator = e
	s.modes = map[int]bool{}
	s.margins = ""
}

// limitSequences keeps a short escape sequence from costing more than one pass over the screen. Without it, the
// emulator would loop over any count, and remember every mode. A handler that returns false passes the
// sequence on to the handlers that were registered earlier.
func (s *Screen) limitSequences(e *vt.Emulator) {
	clamp := func(command int, limit func() int) {
		e.RegisterCsiHandler(command, func(params ansi.Params) bool {
			for i, param := range params {
				if n := param.Param(0); n < 0 || n > limit() {
					params[i] = ansi.Param(limit())
				}
			}
			return false
		})
	}
	e.RegisterCsiHandler('b', func(params ansi.Params) bool { // a repetition can wrap, so a smaller count would draw something else
		n, _, _ := params.Param(0, 1)
		return n < 0 || n > maxScreenCols
	})
	for _, final := range "@IPXZs" {
		clamp(int(final), func() int { return s.cols })
	}
	for _, final := range "LMSTr" {
		clamp(int(final), func() int { return s.rows })
	}
	for _, command := range []int{'h', 'l', ansi.Command('?', 0, 'h'), ansi.Command('?', 0, 'l')} {
		clamp(command, func() int { return maxMode })
	}
	// A hyperlink can be megabytes long, and a redraw would repeat it for every cell.
	const hyperlink = 8
	e.RegisterOscHandler(hyperlink, func([]byte) bool { return true })
}

// currentFrame needs s.mu.
func (s *Screen) currentFrame() Frame {
	if s.emulator == nil {
		s.reset()
	}
	e := s.emulator
	cursor := e.CursorPosition()
	var redraw strings.Builder
	if e.IsAltScreen() {
		redraw.WriteString(ansi.SetModeAltScreenSaveCursor)
	}
	redraw.WriteString(ansi.CursorHomePosition + strings.ReplaceAll(strings.ReplaceAll(e.Render(), "\r", ""), "\n", "\r\n") + ansi.ResetStyle + s.margins)
	for _, mode := range slices.Sorted(maps.Keys(s.modes)) {
		final := 'l'
		if s.modes[mode] {
			final = 'h'
		}
		fmt.Fprintf(&redraw, "\x1b[?%d%c", mode, final)
	}
	redraw.WriteString(ansi.CursorPosition(cursor.X+1, cursor.Y+1))
	return Frame{Text: e.String(), Cols: s.cols, Rows: s.rows, Row: cursor.Y, Col: cursor.X, Redraw: redraw.String(), Next: s.position()}
}
