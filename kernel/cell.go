package kernel

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"sandhub/session/wire"
)

const (
	// interruptGrace is how long a cell may ignore a timeout or a cancellation before it costs the kernel.
	interruptGrace = 2 * time.Second
	// maxText bounds a value, and each part of an error.
	maxText = 128 << 10
)

// Status is how a cell ended.
type Status string

// The ways in which a cell ends.
const (
	OK          Status = "ok"
	Failed      Status = "error"
	Interrupted Status = "interrupted"
	TimedOut    Status = "timeout"
	Died        Status = "died"
)

// Cell is code to run.
type Cell struct {
	Code    string
	Timeout time.Duration
	// Atomic puts the interpreter's memory back unless the cell ends OK.
	Atomic bool
	// Merge sends a Python cell's stderr to its stdout, in true order.
	Merge bool
	// File, unless empty, is what a Python cell finds in __file__.
	File string
	// Env, TypeScript and ValueData are as in wire.KernelRun.
	Env                   map[string]string
	TypeScript, ValueData bool
	// Display takes rich output. With Lockstep, the cell waits for it to return, so that what the
	// cell prints can be kept in order with it.
	Display  func(wire.Display)
	Lockstep bool
	// Clear takes a request to clear the output. The cell waits for it to return.
	Clear func(wire.ClearOutput)
	// Sync, with Lockstep, is called when a Python cell turns from one stream to the other. The cell waits for it to return.
	Sync func()
	// Prompt, unless nil, lets the cell ask for input. Kernel.Input gives the answer.
	Prompt func(wire.InputRequest)
}

// Result is the end of a cell.
type Result struct {
	Status     Status
	Count      int
	Value      *string
	Error      *wire.CellError
	ExitCode   *int
	OOM        bool
	RolledBack bool
}

// ErrorMessage returns the message of the exception that ended the cell, or "".
func (r *Result) ErrorMessage() string {
	if r.Error == nil {
		return ""
	}
	return r.Error.Message
}

// exchange is a request that runs the user's code, and so can be interrupted.
type exchange struct {
	cell       Cell
	interrupts chan struct{}
	inputs     chan string
	prompting  atomic.Bool

	// forcedStatus, once set, is the status whatever the driver says.
	forcedStatus Status
}

// Run runs a cell. The end of ctx interrupts it as a timeout does, and Run returns when it has
// stopped. There is an error only if the cell could not begin, or its sandbox ended.
func (k *Kernel) Run(ctx context.Context, cell Cell) (Result, error) {
	req := request{
		Op: "run", Code: cell.Code, Count: k.count + 1, Atomic: cell.Atomic, Merge: cell.Merge, File: cell.File,
		AllowInput: cell.Prompt != nil, Lockstep: cell.Lockstep, TypeScript: cell.TypeScript, ValueData: cell.ValueData,
	}
	var spare *driver
	var files []*os.File
	if cell.Atomic {
		if k.language != Python {
			return Result{}, fmt.Errorf("atomic cells are %w: they need python, not %s", ErrUnsupported, k.language)
		}
		conn, far, err := k.host.Sockets()
		if err != nil {
			return Result{}, err
		}
		spare = newDriver(k.language, conn, k.host.Clock)
		files = []*os.File{far}
	}
	if len(cell.Env) > 0 {
		k.override(cell.Env)
		defer k.endOverride()
	}
	k.count++
	k.driver.process.ResetOOM()
	x := k.beginExchange(cell)
	defer k.endExchange()
	k.driver.send(req, files...)
	for _, file := range files {
		file.Close()
	}
	done, answered := k.awaitDone(ctx, x)
	if spare != nil && done.Refusal != "" {
		spare.disconnect()
		k.count--
		return Result{}, wire.Conflict.Errorf("the atomic cell was not run, since %.2000s; or run the cell without atomic", done.Refusal)
	}

	result := Result{Status: Died, Count: k.count}
	if answered {
		result.fill(done, cell.Code)
	} else {
		ending, err := k.driver.end(false)
		if err != nil {
			if spare != nil {
				spare.disconnect()
			}
			return Result{}, err
		}
		if x.forcedStatus == "" {
			result.ExitCode = &ending.ExitCode
			result.OOM = ending.OOM && !k.wasKilled()
		}
	}
	if x.forcedStatus != "" {
		result.Status = x.forcedStatus
	}
	if spare != nil {
		result.RolledBack = k.finishAtomic(spare, result.Status == OK)
	}
	if !answered && !result.RolledBack {
		k.Kill()
	}
	return result, nil
}

func (r *Result) fill(done message, code string) {
	r.Status = done.Status
	r.Value = done.Value
	r.Error = done.Error
	r.ExitCode = done.ExitCode
	if r.Status != OK && r.Status != Interrupted {
		r.Status = Failed
	}
	if r.Value != nil {
		*r.Value = shorten(*r.Value, maxText)
	}
	if e := r.Error; e != nil {
		e.Name = shorten(e.Name, 1<<10)
		e.Message = shorten(e.Message, maxText/4)
		e.Traceback = shorten(e.Traceback, maxText)
		e.Context = SourceAround(code, e.Line)
	}
}

func (k *Kernel) beginExchange(cell Cell) *exchange {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = &exchange{cell: cell, interrupts: make(chan struct{}, 1), inputs: make(chan string, 1)}
	return k.current
}

func (k *Kernel) endExchange() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = nil
}

// awaitDone serves the driver until it reports the end of the request, or false if it never will.
//
// A driver ignores a signal that comes while it is idle, which could lose an early interrupt. Python
// and JavaScript also get it as a message, behind the request. For the others it waits until they have begun.
func (k *Kernel) awaitDone(ctx context.Context, x *exchange) (message, bool) {
	d := k.driver
	limit, stopTimer := d.clock.After(x.cell.Timeout)
	defer func() { stopTimer() }()
	cancelled := ctx.Done()
	stopping := k.stopping
	exited := d.process.Done()
	var interrupts <-chan struct{}
	takesMessage := k.language == Python || k.language == JavaScript
	if takesMessage {
		interrupts = x.interrupts
	}
	cutShort := func(forcedStatus Status) {
		x.forcedStatus = forcedStatus
		cancelled = nil
		stopping = nil
		x.interrupt()
		stopTimer()
		limit, stopTimer = d.clock.After(interruptGrace)
	}
	for {
		select {
		case m, open := <-d.messages:
			switch {
			case !open:
				d.awaitOwnExit()
				return message{}, false
			case m.Type == "began":
				interrupts = x.interrupts
			case m.Type == "done":
				return m, true
			default:
				x.relay(d, m)
			}
		case text := <-x.inputs:
			d.send(request{Op: "input", Text: text})
		case <-interrupts:
			x.prompting.Store(false)
			if takesMessage {
				d.send(request{Op: "interrupt"})
			}
			d.process.Interrupt()
		case <-cancelled:
			cutShort(Interrupted)
		case <-stopping:
			cutShort(Interrupted)
		case <-limit:
			if x.forcedStatus != "" {
				return message{}, false
			}
			cutShort(TimedOut)
		case <-exited: // what it had sent is still read, and then comes the end
			exited = nil
			_ = d.conn.CloseRead()
		}
	}
}

// awaitOwnExit gives a driver that has closed its socket a moment to exit, so that the exit is its own.
func (d *driver) awaitOwnExit() {
	select {
	case <-d.process.Done():
	case <-time.After(interruptGrace / 4):
	}
}

func (x *exchange) relay(d *driver, m message) {
	switch {
	case m.Type == "display":
		if x.cell.Display != nil && m.Data != nil {
			m.DisplayID = shorten(m.DisplayID, 256)
			m.Update = m.Update && m.DisplayID != ""
			x.cell.Display(m.Display)
		}
	case m.Type == "clear" && x.cell.Clear != nil:
		x.cell.Clear(m.ClearOutput)
	case m.Type == "sync" && x.cell.Sync != nil:
		x.cell.Sync()
	case m.Type == "input" && x.cell.Prompt != nil:
		x.prompting.Store(true)
		x.cell.Prompt(wire.InputRequest{Prompt: shorten(m.Prompt, 4<<10), Password: m.Password})
	}
	if m.Ack && d.language != Bash {
		d.send(request{Op: "shown"})
	}
}

func (x *exchange) interrupt() {
	select {
	case x.interrupts <- struct{}{}:
	default:
	}
}

// Interrupt interrupts the running cell, if there is one. A cell that carries on may do so.
func (k *Kernel) Interrupt() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current != nil {
		k.current.interrupt()
	}
}

// Input answers the running cell's Prompt.
func (k *Kernel) Input(text string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if x := k.current; x != nil && x.prompting.Swap(false) {
		select {
		case x.inputs <- text:
			return nil
		default:
		}
	}
	return fmt.Errorf("%w; run a cell with allow_input, and answer its input_request event", ErrNoPrompt)
}

// SourceAround shows the lines of source around one of them, which it marks.
func SourceAround(source string, line int) string {
	var out strings.Builder
	number := 0
	for text := range strings.Lines(source) {
		number++
		if line > 0 && line-2 <= number && number <= line+2 {
			mark := ' '
			if number == line {
				mark = '>'
			}
			fmt.Fprintf(&out, "%c %d | %.300s\n", mark, number, strings.TrimRight(text, "\r\n"))
		}
	}
	return out.String()
}

// shorten keeps the head and the tail of a long text.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := strings.ToValidUTF8(text[:limit/2], "")
	tail := strings.ToValidUTF8(text[len(text)-limit/4:], "")
	return fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", head, len(text)-len(head)-len(tail), tail)
}
