package stream

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
)

const (
	// maxCursorJump limits cursor movement: how many rows it can go up, and the furthest column past a row's end.
	maxCursorJump = 200
	// longRow is the length at which Lines stops waiting for a row to end.
	longRow = 64 << 10
	// freePadding is how many spaces cursor jumps can insert, in addition to one for each byte of input.
	freePadding = 64 << 10
)

// Cleaner turns terminal output into the text that it would leave on a screen of unlimited width.
type Cleaner struct {
	parser   *ansi.Parser
	finished []byte
	rows     [][]rune
	row, col int
	// padding is how many more spaces cursor jumps may insert. Without a limit, a short escape code could
	// expand to a whole row.
	padding int
}

// Clean returns the text that data leaves on a terminal.
func Clean(data []byte) []byte {
	cleaner := NewCleaner()
	cleaner.Feed(data)
	return cleaner.Rest()
}

var unfinishedCode = regexp.MustCompile(`^\x1b(\[[0-?]{0,64})?$`)

// WholeCodes returns data without an incomplete escape code at its end.
func WholeCodes(data []byte) []byte {
	if at := bytes.LastIndexByte(data, ansi.ESC); at >= 0 && unfinishedCode.Match(data[at:]) {
		return data[:at]
	}
	return data
}

// NewCleaner returns a cleaner with an empty screen.
func NewCleaner() *Cleaner {
	c := &Cleaner{parser: ansi.NewParser(), rows: make([][]rune, 1), padding: freePadding}
	c.parser.SetHandler(ansi.Handler{Print: c.print, Execute: c.control, HandleCsi: c.handleCSI})
	return c
}

// Feed processes more output. data must not end inside a character.
func (c *Cleaner) Feed(data []byte) {
	c.padding += len(data)
	for _, b := range bytes.ToValidUTF8(data, []byte("\uFFFD")) {
		// Inside a string sequence such as a title, the parser would mistake a UTF-8 byte for the terminator.
		if state := c.parser.State(); b < utf8.RuneSelf || state == parser.GroundState || state == parser.Utf8State {
			c.parser.Advance(b)
		}
	}
}

// Lines removes the lines above the cursor from the screen, and returns them.
func (c *Cleaner) Lines() []byte {
	c.finish(c.row)
	if len(c.rows) == 1 && c.col > longRow {
		return c.Rest()
	}
	lines := c.finished
	c.finished = nil
	return lines
}

// Rest removes all text from the screen, and returns it.
func (c *Cleaner) Rest() []byte {
	c.finish(len(c.rows))
	text := c.finished[:len(c.finished)-1]
	c.finished = nil
	c.rows = make([][]rune, 1)
	c.row = 0
	c.col = 0
	return text
}

func (c *Cleaner) finish(rows int) {
	for _, row := range c.rows[:rows] {
		for _, r := range row {
			c.finished = utf8.AppendRune(c.finished, r)
		}
		c.finished = append(c.finished, '\n')
	}
	c.rows = c.rows[rows:]
	c.row -= rows
}

func (c *Cleaner) print(r rune) {
	row := c.rows[c.row]
	c.col = min(c.col, max(len(row), maxCursorJump), len(row)+max(c.padding, 1))
	c.padding -= max(0, c.col-len(row))
	for len(row) <= c.col {
		row = append(row, ' ')
	}
	row[c.col] = r
	c.rows[c.row] = row
	c.col++
}

func (c *Cleaner) control(b byte) {
	switch b {
	case '\n':
		c.row++
		c.col = 0
		if c.row == len(c.rows) {
			c.rows = append(c.rows, nil)
			c.finish(max(0, c.row-maxCursorJump))
		}
	case '\r':
		c.col = 0
	case '\b':
		c.col = max(0, c.col-1)
	case '\t':
		c.print('\t')
	}
}

func (c *Cleaner) handleCSI(cmd ansi.Cmd, params ansi.Params) {
	if cmd.Prefix() != 0 || cmd.Intermediate() != 0 {
		return
	}
	mode, _, _ := params.Param(0, 0)
	n := min(max(mode, 1), MaxKept)
	switch cmd.Final() {
	case 'A':
		c.row = max(0, c.row-n)
	case 'B':
		c.row = min(len(c.rows)-1, c.row+n)
	case 'C':
		c.col += n
	case 'D':
		c.col = max(0, c.col-n)
	case 'F':
		c.row = max(0, c.row-n)
		c.col = 0
	case 'G':
		c.col = n - 1
	case 'J':
		if mode == 0 {
			c.rows = c.rows[:c.row+1]
			c.erase(0)
		}
	case 'K':
		c.erase(mode)
	}
}

// erase clears the row after the cursor (mode 0), before the cursor (1), or entirely (2).
func (c *Cleaner) erase(mode int) {
	row := c.rows[c.row]
	switch {
	case mode == 0:
		row = row[:min(c.col, len(row))]
	case mode == 1 && c.col+1 < len(row):
		for i := max(0, c.col-maxCursorJump); i <= c.col; i++ {
			row[i] = ' '
		}
	default:
		row = row[:0]
	}
	c.rows[c.row] = row
}
