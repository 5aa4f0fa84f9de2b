package hub

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"golang.org/x/sys/unix"

	"sandhub/hub/fault"
	"sandhub/hub/stream"
)

const (
	// screenLag is how far the emulator may fall behind before it reads on unasked. Most terminals
	// never get that far, and so cost none.
	screenLag = stream.Keep / 4
	// A larger terminal is emulated at this size, which takes 20 MiB.
	maxScreenCols, maxScreenRows = 500, 200
	// maxRepeat bounds the sequences whose count the emulator loops over.
	maxRepeat = maxScreenCols
)

// Screen is a terminal as a person would see it.
type Screen struct {
	Text       string
	Cols, Rows int
	// Row and Col are the cursor's, from 0.
	Row, Col int
	// Redraw is output that makes a new terminal look like this one, as of the offset Next.
	Redraw string
	Next   int64
}

// screen follows a terminal's log with an emulator.
type screen struct {
	log *stream.Log

	mu         sync.Mutex
	cols, rows int
	emulator   *vt.Emulator
	offset     int64
	modes      map[int]bool
	margins    string
	final      *Screen
}

func newScreen(log *stream.Log, cols, rows int) *screen {
	return &screen{log: log, cols: min(cols, maxScreenCols), rows: min(rows, maxScreenRows), offset: log.End()}
}

func (s *screen) keepUp(done <-chan struct{}) {
	for {
		changed := s.log.Changed()
		s.mu.Lock()
		if s.log.End()-s.offset > screenLag {
			s.catchUp()
		}
		s.mu.Unlock()
		select {
		case <-changed:
		case <-done:
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.emulator != nil {
				s.capture(true)
			}
			return
		}
	}
}

func (s *screen) reset() {
	e := vt.NewEmulator(s.cols, s.rows)
	e.SetScrollbackSize(1)
	e.InputPipe().(io.Closer).Close() // its answers to queries are the real terminal's to give
	for _, final := range "bIZ" {
		e.RegisterCsiHandler(int(final), func(params ansi.Params) bool {
			n, _, _ := params.Param(0, 1)
			return n < 0 || n > maxRepeat
		})
	}
	e.RegisterCsiHandler('r', func(params ansi.Params) bool {
		top, _, _ := params.Param(0, 0)
		bottom, _, _ := params.Param(1, 0)
		s.margins = ansi.SetTopBottomMargins(top, bottom)
		return false
	})
	note := func(on bool) func(ansi.Mode) {
		return func(mode ansi.Mode) {
			if _, private := mode.(ansi.DECMode); private && slices.Contains(redrawnModes, mode.Mode()) {
				s.modes[mode.Mode()] = on
			}
		}
	}
	e.SetCallbacks(vt.Callbacks{EnableMode: note(true), DisableMode: note(false)})
	s.emulator, s.modes, s.margins = e, map[int]bool{}, ""
}

// redrawnModes change what keys, the mouse and pasting send, and how text wraps.
var redrawnModes = []int{1, 7, 25, 66, 1000, 1002, 1003, 1004, 1006, 2004}

// catchUp needs the lock.
func (s *screen) catchUp() {
	defer func() {
		if recover() != nil { // the output is hostile; start again from a blank screen
			s.reset()
		}
	}()
	if s.emulator == nil {
		s.reset()
	}
	var buffer []byte
	for end := s.log.End(); s.offset < end; {
		chunk := s.log.ReadText(buffer, s.offset, 256<<10)
		if chunk.Next() == s.offset {
			return
		}
		buffer, s.offset = chunk.Data, chunk.Next()
		_, _ = s.emulator.Write(visiblePart(chunk.Data, s.rows))
	}
}

// visiblePart drops the plain lines that are sure to scroll away, which is most of a flood.
func visiblePart(data []byte, rows int) []byte {
	if bytes.IndexByte(data, ansi.ESC) >= 0 {
		return data
	}
	start := len(data)
	for range 2 * rows {
		if start = bytes.LastIndex(data[:start], []byte("\r\n")); start < 0 {
			return data
		}
	}
	return data[start:]
}

// capture needs the lock. The last one lets the emulator go.
func (s *screen) capture(last bool) Screen {
	if s.final != nil {
		return *s.final
	}
	s.catchUp()
	e := s.emulator
	cursor := e.CursorPosition()
	var redraw strings.Builder
	if e.IsAltScreen() {
		redraw.WriteString(ansi.SetModeAltScreenSaveCursor)
	}
	redraw.WriteString(ansi.CursorHomePosition + strings.ReplaceAll(strings.ReplaceAll(e.Render(), "\r", ""), "\n", "\r\n") + ansi.ResetStyle + s.margins)
	for _, mode := range slices.Sorted(maps.Keys(s.modes)) {
		fmt.Fprintf(&redraw, "\x1b[?%d%c", mode, map[bool]byte{true: 'h', false: 'l'}[s.modes[mode]])
	}
	redraw.WriteString(ansi.CursorPosition(cursor.X+1, cursor.Y+1))
	shot := Screen{Text: e.String(), Cols: s.cols, Rows: s.rows, Row: cursor.Y, Col: cursor.X, Redraw: redraw.String(), Next: s.offset}
	if last {
		s.final, s.emulator = &shot, nil
	}
	return shot
}

func (p *Process) requireTerminal() error {
	if p.Command.Cols == 0 {
		return fault.Invalid.Errorf(`%s has no terminal; start it with "pty": true`, p.ID)
	}
	return nil
}

// Screen returns what the process's terminal shows.
func (p *Process) Screen() (Screen, error) {
	if err := p.requireTerminal(); err != nil {
		return Screen{}, err
	}
	s := p.screen
	if s == nil { // it ended under an earlier sandbox
		s = newScreen(p.Logs[0], p.Command.Cols, p.Command.Rows)
		s.offset = 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.capture(!p.Running()), nil
}

// Resize changes the size of the process's terminal.
func (p *Process) Resize(cols, rows int) error {
	if err := p.requireTerminal(); err != nil {
		return err
	}
	if !p.Running() {
		return p.errEnded()
	}
	s := p.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.final == nil && s.offset < s.log.End() {
		s.catchUp()
	}
	if s.cols, s.rows, s.margins = min(cols, maxScreenCols), min(rows, maxScreenRows), ""; s.emulator != nil {
		s.emulator.Resize(s.cols, s.rows)
	}
	// pty.Setsize would make the file blocking again.
	raw, err := p.child.Terminal.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)})
	}) != nil {
		return p.errEnded()
	}
	return err
}
