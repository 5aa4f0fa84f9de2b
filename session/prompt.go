package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sandhub/kernel"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const ctrlC = "\x03"

// prompt is the actor of a session for people: each message is code, and output is plain text.
type prompt struct {
	*session
	language string
	kernel   wire.KernelRef
	lines    *queue
	urgent   *queue // what must not wait for the running cell

	// Only the work in the queue lines uses these.
	block string // the lines so far of a block that is not complete
	// asks has a value each time the running cell wants a line, and closes at its end.
	asks chan struct{}
}

func newPrompt(s *session) *prompt {
	language := string(s.options.Mode)
	if s.options.Mode == Shell {
		language = kernel.Bash
	}
	return &prompt{session: s, language: language, kernel: wire.KernelRef{Kernel: cmp.Or(s.options.Kernel, language)}, lines: newQueue(s), urgent: newQueue(s)}
}

func (p *prompt) receive(message []byte) {
	text := strings.ReplaceAll(string(message), "\r\n", "\n")
	if strings.TrimSpace(text) != ctrlC {
		p.lines.add(len(text), func() { p.take(text) })
		return
	}
	interrupted := make(chan struct{})
	p.urgent.add(0, func() {
		defer close(interrupted)
		p.caller.Call(p.ctx, "kernel_interrupt", p.kernel, nil)
	})
	p.lines.add(0, func() {
		<-interrupted // otherwise the interrupt could hit a later cell
		p.block = ""
		p.awaitCell()
	})
}

func (p *prompt) refuse(_ []byte, problem *wire.Error) {
	p.urgent.add(0, func() { p.line("sandhub: " + problem.Message) })
}

func (p *prompt) take(text string) {
	text = strings.TrimSuffix(text, "\n")
	if p.asks != nil {
		answer := p.caller.Call(p.ctx, "kernel_input", wire.KernelInput{KernelRef: p.kernel, Text: text}, nil)
		p.awaitCell()
		if answer.Error == nil {
			return
		}
	}
	code := p.block + text + "\n"
	if strings.TrimSpace(code) == "" || p.ctx.Err() != nil {
		return
	}
	probe := code
	if p.block == "" && strings.Contains(text, "\n") { // a block that comes whole needs no blank line after it
		probe += "\n"
	}
	answer := p.caller.Quietly(p.ctx, "kernel_check", wire.KernelCheck{Code: probe, Language: p.language, Kernel: p.kernel.Kernel})
	p.block = ""
	if checked, err := wire.ResultOf[wire.Checked](answer); err != nil {
		p.line("sandhub: " + wire.ErrorOf(err).Message)
	} else if !checked.Complete && len(code) < wire.MaxMessage {
		p.block = code
	} else {
		asks := make(chan struct{}, 1)
		p.asks = asks
		p.tasks.Go(func() { p.run(code, asks) })
		p.awaitCell()
	}
}

// awaitCell returns when the running cell has ended, or wants the next line as its input.
func (p *prompt) awaitCell() {
	if p.asks != nil {
		if _, open := <-p.asks; !open {
			p.asks = nil
		}
	}
}

func (p *prompt) run(code string, asks chan<- struct{}) {
	defer close(asks)
	args := wire.KernelRun{Code: code, Language: p.language, Kernel: p.kernel.Kernel, AllowInput: true, OutputOptions: wire.OutputOptions{Stream: true}}
	answer := p.caller.Call(p.ctx, "kernel_run", args, &call.Sink{Emit: func(_ context.Context, event wire.Event, _ int) error {
		switch event := event.(type) {
		case wire.Output:
			p.send([]byte(strings.ToValidUTF8(string(event.Data), "\uFFFD")), false)
		case wire.Display:
			p.line(describeDisplay(event))
		case wire.InputRequest:
			p.send([]byte(event.Prompt), false)
			select {
			case asks <- struct{}{}:
			default:
			}
		}
		return nil
	}})
	if cell, err := wire.ResultOf[wire.Cell](answer); err == nil {
		p.line(describeCell(cell))
	} else if p.ctx.Err() == nil {
		p.line("sandhub: " + wire.ErrorOf(err).Message)
	}
}

func (p *prompt) line(text string) {
	if text != "" {
		p.send([]byte(strings.TrimSuffix(text, "\n")+"\n"), false)
	}
}

func describeDisplay(display wire.Display) string {
	if text := display.Text(); len(display.Data) == 1 && text != "" {
		return text
	}
	forms := slices.DeleteFunc(slices.Sorted(maps.Keys(display.Data)), func(form string) bool { return form == "text/plain" })
	return fmt.Sprintf("[rich output: %.200s]", strings.Join(forms, ", "))
}

func describeCell(cell wire.Cell) string {
	var lines []string
	if cell.Restarted {
		lines = append(lines, "["+cell.RestartNote()+"]")
	}
	switch {
	case cell.Value != nil:
		lines = append(lines, *cell.Value)
	case cell.Status == string(kernel.Died):
		lines = append(lines, fmt.Sprintf("[the kernel died, with exit code %d]", *cell.ExitCode))
	case cell.Status != string(kernel.Failed) && cell.Status != string(kernel.OK):
		lines = append(lines, "["+cell.Status+"]")
	case cell.ExitCode != nil && *cell.ExitCode != 0:
		lines = append(lines, fmt.Sprintf("[exit code %d]", *cell.ExitCode))
	case cell.Error != nil:
		lines = append(lines, cell.Error.Traceback)
	}
	return strings.Join(lines, "\n")
}
